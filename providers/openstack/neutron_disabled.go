package openstack

import (
	"fmt"

	"github.com/planctl/planctl/providers"
)

// noteDisabled tells of the cluster's objects in a listing that someone has switched off. That
// is how a node is quarantined, so planctl does not undo it.
func noteDisabled[T interface {
	item
	disabled() bool
}](x *expansion, kind providers.Kind, listed table[T]) {
	for _, o := range x.Objects {
		if o.Kind == kind && listed[o.ID].disabled() {
			x.noteOnce(fmt.Sprintf("%s is disabled and passes no traffic, and planctl leaves it so; to undo that: openstack %s set --enable %s", o.Key, kind, o.ID))
		}
	}
}

func (n neutronItem) disabled() bool { return n.Enabled != nil && !*n.Enabled }
