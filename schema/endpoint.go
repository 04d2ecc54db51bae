package schema

import (
	"net/netip"
	"slices"
)

// A LoadBalancer says how the cluster's API and ingress are reached.
type LoadBalancer struct {
	// Kind is empty when the plan states none.
	Kind EndpointKind
	// Ingress is set for the kinds vip and external. The others serve it on the API's address.
	API, Ingress Frontend
	// Image is the container image of HAProxy, for the kind vm.
	Image string
	// Provider is Octavia's. It is empty where the plan leaves the choice to planctl.
	Provider string
}

// An EndpointKind is a way to give the API one address.
type EndpointKind string

// The kinds of endpoint.
const (
	EndpointOctavia  EndpointKind = "octavia"
	EndpointVM       EndpointKind = "vm"
	EndpointVIP      EndpointKind = "vip"
	EndpointExternal EndpointKind = "external"
)

// A Frontend is an address at which clients arrive.
type Frontend struct {
	// Address is unset where the site may choose.
	Address netip.Addr
	// Floating asks for a floating IP: Supplied if that is set, or else a new one.
	Floating bool
	Supplied netip.Addr
}

// DNS says under which names the cluster is known.
type DNS struct {
	// Domain is in lower case, without a final dot. The names lie under CLUSTER.DOMAIN.
	Domain string
	// Zone, in the same form, is the Designate zone to write to, if any.
	Zone string
	TTL  int
}

// Fewest returns how many nodes of a role the cluster begins with.
func (c *Cluster) Fewest(role Role) (n int) {
	for _, set := range c.Sets {
		if set.Role == role {
			n += set.Fewest()
		}
	}
	return n
}

// Replicas returns how many nodes the plan gives a role, at most.
func (c *Cluster) Replicas(role Role) (n int) {
	for _, set := range c.Sets {
		if set.Role == role {
			n += set.Replicas
		}
	}
	return n
}

// EndpointSet returns the set whose node has the API's address: that of the lb node, or else
// of a lone ctlplane. It is nil where the endpoint is no node.
func (c *Cluster) EndpointSet() *NodeSet {
	if c.LoadBalancer.Kind != "" && c.LoadBalancer.Kind != EndpointVM {
		return nil
	}
	for _, set := range c.Sets {
		if set.Replicas > 0 && (set.Proxy || set.Role == RoleCtlplane && c.Replicas(RoleCtlplane) == 1) {
			return set
		}
	}
	return nil
}

// HasIngressAddress is false where the nodes hold a virtual IP for the API alone.
func (c *Cluster) HasIngressAddress() bool {
	return c.LoadBalancer.Kind != EndpointVIP || c.Distribution().IngressVIP
}

// A Pool is a group of nodes that share an endpoint's traffic.
type Pool string

// The pools.
const (
	PoolControl Pool = "control"
	PoolIngress Pool = "ingress"
)

// A Membership is what a plan says of a set's place in a pool.
type Membership string

// The memberships, as a plan writes them.
const (
	ByRole   Membership = ""
	Excluded Membership = "false"
)

// InPool reports whether the nodes of a set belong to a pool. Arbiters run no API server.
// Ctlplanes serve ingress even beside workers: a cluster that was installed without any has
// its routers on the ctlplanes, and they stay there. A balancer's checks find the routers.
func (c *Cluster) InPool(pool Pool, set *NodeSet) bool {
	if pool == PoolControl {
		return set.Role == RoleBootstrap || set.Role == RoleCtlplane
	}
	return (set.Role == RoleWorker || set.Role == RoleCtlplane) && set.Ingress != Excluded
}

// A Service is a TCP port that the endpoint passes on to the same port of a pool's nodes.
type Service struct {
	Name string
	Port int
	Pool Pool
	// ReadyPath is checked over HTTPS. Without one, a node that accepts a connection is up.
	ReadyPath string
	// From may connect, besides the machine network and Access.Internal.
	From []netip.Prefix
	// Internal marks a service that hands secrets to whoever asks.
	Internal bool
}

// Services returns what an endpoint of any kind has to serve.
func (c *Cluster) Services() []Service {
	api := Service{Name: "api", Port: c.Ports.API, Pool: PoolControl, ReadyPath: "/readyz", From: c.Access.API}
	ingress := []Service{
		{Name: "http", Port: httpPort, Pool: PoolIngress, From: c.Access.Ingress},
		{Name: "https", Port: httpsPort, Pool: PoolIngress, From: c.Access.Ingress},
	}
	services := slices.Concat([]Service{api}, c.Distribution().Services, ingress)
	if !slices.ContainsFunc(services, func(s Service) bool { return s.Port == c.Ports.Console }) {
		services = append(services, Service{Name: "console", Port: c.Ports.Console, Pool: PoolControl, From: c.Access.Console})
	}
	return services
}

// The ports that a plan cannot move.
const (
	httpPort  = 80
	httpsPort = 443
)
