package guest

import (
	"cmp"
	"strings"

	"github.com/planctl/planctl/providers"
)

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
