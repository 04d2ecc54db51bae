package planner

import (
	"time"

	"github.com/planctl/planctl/providers"
)

// A directive is what lifecycle has settled about one key. It is all that the diff knows of
// nodes. The zero value, for what belongs to no node, leaves everything to the diff.
type directive struct {
	// decision is that of the node that the key belongs to.
	decision
	// built is true when that node has a VM, and intended when the provider should keep what it needs.
	built, intended bool
	// rewrite asks for an update although no field differs.
	rewrite bool

	// directed is true when the key is the node itself. Only the decision then replaces, updates or
	// deletes its object, and the fields below are set.
	directed bool
	object   *providers.Object
	changes  []providers.Change
	// duplicated is true when several objects have the key, be it on different sites.
	duplicated bool
	// unready is true when the object fails its check, for the reason in detail.
	unready bool
	detail  string
	// stall is why it is then not waited for, if that is so.
	stall *Hold
	// rebooting is true when its cluster explains that, so that it is waited for whatever its age.
	rebooting bool
	// buildLimit is how long it may take to be built, and readyLimit to pass its check.
	buildLimit, readyLimit time.Duration
	// createHold is why no object may be made for it.
	createHold *Hold
	// retired is true when its health no longer matters.
	retired bool
}

// directs reports whether lifecycle, and not the diff, says what becomes of a key's object.
func directs(key providers.Key) bool { return key.Kind == providers.KindNode }

func (p *nodePlan) directiveFor(key providers.Key, mark providers.Mark) directive {
	d := directive{rewrite: p.setUpdate.concerns(key)}
	n := p.byName[mark.Node]
	if n == nil {
		return d
	}
	d.decision, d.built, d.intended = n.decision, n.vm != nil, n.intended()
	if !directs(key) {
		return d
	}
	d.directed, d.object, d.changes, d.duplicated = true, n.vm, n.changes, n.duplicated
	d.unready, d.detail, d.stall, d.retired = !n.ready(), n.detail, p.stall(n), n.request.removes() || n.superseded
	d.createHold, d.rebooting = n.createHold, p.rebooting(n)
	if n.set != nil {
		d.buildLimit, d.readyLimit = n.set.Ready.Timeout, p.readyLimit(n)
	}
	return d
}
