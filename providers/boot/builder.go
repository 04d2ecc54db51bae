package boot

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/planctl/planctl/internal/kubeadmconfig"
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
	// checked lets one node stand for its like.
	checked map[likeNodes]Status
	// documents reads kubeadm.config once.
	documents func() (*kubeadmconfig.Documents, Status)
}

// likeNodes have boot data of one size. The node that starts a kubeadm cluster has more than the rest of its set.
type likeNodes struct {
	set  *schema.NodeSet
	init bool
}

// NewBuilder returns a builder for the nodes of a request.
func NewBuilder(request providers.Request, site Site) *Builder {
	return &Builder{
		request: request, site: site, checked: map[likeNodes]Status{},
		documents: sync.OnceValues(func() (*kubeadmconfig.Documents, Status) { return usersDocuments(request.Cluster) }),
	}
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
	if node.Join != nil {
		vm.Mark.Nonce = node.Join.Nonce
	}
	if node.Assets != nil {
		vm.Mark.InfraID = node.Assets.InfraID
	}
	config, status := b.withServices(config, node)
	if status == (Status{}) {
		status = b.check(config, node)
	}
	vm.Blocked, vm.Fault = cmp.Or(vm.Blocked, status.Blocked), cmp.Or(vm.Fault, status.Fault)
	if status.Blocked != "" || status.Fault != "" {
		return config, 0
	}
	return config, status.Size
}

// withServices adds what planctl runs on a node, or says why it cannot.
func (b *Builder) withServices(config Config, node providers.Intent) (Config, Status) {
	var files []schema.NodeFile
	var units []schema.Unit
	var err error
	switch cluster := b.request.Cluster; {
	case node.Set.Proxy:
		files, units, err = newProxy(cluster, b.site).filesAndUnits()
	case node.Join != nil:
		users, status := b.documents()
		if status != (Status{}) {
			return config, status
		}
		files, units, err = kubeadmNode{cluster, b.site, node.Name, node.Set, *node.Join, users}.filesAndUnits()
	}
	if err != nil {
		return config, Status{Fault: err.Error()}
	}
	return config.with(files, units), Status{}
}

func (b *Builder) check(config Config, node providers.Intent) Status {
	like := likeNodes{node.Set, node.Join != nil && node.Join.Init}
	if _, checked := b.checked[like]; !checked {
		b.checked[like] = config.check(b.request.Now)
	}
	return b.checked[like]
}

// provides reports whether an address is one of this site's resources. Render tells of any other.
func (b *Builder) provides(address providers.Key) bool {
	return address.Kind != "" && slices.ContainsFunc(b.request.Intents, func(node providers.Intent) bool { return node.Name == address.Name })
}
