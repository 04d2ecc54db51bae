package boot

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Site is all that boot data takes from the place where a cluster runs.
type Site struct {
	// AddressKind is the kind of resource that has a node's name and holds its address. It is
	// empty where no address is known before the node runs.
	AddressKind providers.Kind
	// Subnets are those of the machine network. They may use an lb node's internal services.
	Subnets []netip.Prefix
	// FeedURL is where an lb node polls for a JSON document that holds FeedItems. Without one,
	// it finds its members in DNS.
	FeedURL string
	DNS     NodeDNS
	// ProviderID begins that of each Kubernetes Node, as "openstack:///" does. The VM's ID follows it.
	ProviderID string
}

// NodeDNS says where DNS knows the nodes. With neither field, that is under the search domain of the node that asks.
type NodeDNS struct {
	// Domain follows a node's name.
	Domain string
	// Server is asked in place of the node's own resolvers. Without Domain, it knows the nodes by their bare names.
	Server netip.Addr
}

// A Builder prepares the nodes of one call of Expand.
type Builder struct {
	request providers.Request
	site    Site
	// checked lets the first node of a set stand for the others.
	checked map[*schema.NodeSet]Status
}

// NewBuilder returns a builder for the nodes of a request.
func NewBuilder(request providers.Request, site Site) *Builder {
	return &Builder{request: request, site: site, checked: map[*schema.NodeSet]Status{}}
}

// Prepare returns the config of a node that is to be created. It adds to the node's resource
// what the config needs, and any reason why it cannot be made. With such a reason, size is zero.
// Else it is that of the set's boot data, give or take the length of a name.
func (b *Builder) Prepare(vm *providers.Resource, node providers.Intent) (config Config, size int) {
	config = plannedConfig(node)
	if node.Set.Role == schema.RoleBootstrap {
		config.caFile = b.request.Cluster.Distribution().BootstrapCAFile
	}
	config.member = newEtcdMember(b.request, node, b.site.AddressKind)
	for _, key := range config.member.addressKeys() {
		if b.provides(key) && !slices.Contains(vm.Needs, key) {
			vm.Needs = append(vm.Needs, key)
		}
	}
	if node.Set.Proxy {
		files, units, err := newProxy(b.request.Cluster, b.site).filesAndUnits()
		if err != nil {
			vm.Fault = cmp.Or(vm.Fault, err.Error())
			return config, 0
		}
		config = config.with(files, units)
	}

	status, checked := b.checked[node.Set]
	if !checked {
		status = config.check(b.request.Now)
		b.checked[node.Set] = status
	}
	vm.Blocked, vm.Fault = cmp.Or(vm.Blocked, status.Blocked), cmp.Or(vm.Fault, status.Fault)
	if status.Blocked != "" || status.Fault != "" {
		return config, 0
	}
	return config, status.Size
}

// provides reports whether an address is one of this site's resources. Render tells of any other.
func (b *Builder) provides(address providers.Key) bool {
	return address.Kind != "" && slices.ContainsFunc(b.request.Intents, func(node providers.Intent) bool { return node.Name == address.Name })
}
