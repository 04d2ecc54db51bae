package libvirt

import (
	"net/netip"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/providers/boot/haproxy"
)

// planFirstBoot gives a node that is not built yet its Ignition config.
func (x *expansion) planFirstBoot(r *providers.Resource, spec *nodeSpec, node providers.Intent, addresses *addressPlan) {
	spec.Ignition = boot.For(node).AsMember(x.Request, node)
	for _, peer := range spec.Ignition.AwaitedPeers() {
		if peer != node.Name && addresses != nil && addresses.nodes[peer].Address.IsValid() {
			r.Needs = append(r.Needs, addressKey(peer))
		}
	}
	var err error
	if node.Set.Proxy {
		spec.Ignition, err = x.proxy(addresses).AddTo(spec.Ignition)
	}
	verdict, judged := x.verdicts[node.Set]
	if !judged {
		verdict = spec.Ignition.Check(x.Now)
		x.verdicts[node.Set] = verdict
	}
	if err != nil {
		verdict.Fault = err.Error()
	}
	if r.Blocked = verdict.Blocked; r.Fault == "" {
		r.Fault = verdict.Fault
	}
}

// privateNetworks stand in for a machine network whose subnet only its own DHCP server knows.
var privateNetworks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
}

// proxy finds its members by name, so the network's DNS has to know the nodes.
func (x *expansion) proxy(addresses *addressPlan) haproxy.Proxy {
	var subnets []netip.Prefix
	if addresses != nil {
		subnets = append(subnets, addresses.subnet)
	}
	for _, n := range x.networks {
		if n.Name == x.Cluster.Network.Existing {
			subnets = subnetsOf(&n.Network)
		}
	}
	if len(subnets) == 0 && len(x.Cluster.Access.Internal) == 0 {
		subnets = privateNetworks
	}
	proxy := haproxy.For(x.Cluster, subnets)
	proxy.Members = haproxy.Names(x.Cluster)
	return proxy
}
