package guest

import (
	"cmp"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// RecordedState returns what the cluster's record holds, if it has one.
func RecordedState(view planner.View) providers.State {
	if record := view.Home().Record; record != nil {
		return record.State
	}
	return providers.State{}
}

// HostName returns the name that a VM goes by in Kubernetes and etcd. An adopted VM keeps its
// name, so that is another than its node's.
func HostName(vm providers.Object) string {
	return ShortName(strings.ToLower(cmp.Or(vm.Mark.Adopted, vm.Name)))
}

// ShortName returns a host's name without the domain that a cloud may add.
func ShortName(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return host
}
