package schema

// A Distribution is the kind of Kubernetes that a cluster runs. Here is what sites have to
// know of it. What planctl does within it is the guest.Distribution of the same name.
type Distribution struct {
	Name string
	// Services are those that the endpoint serves beside the API and the ingress.
	Services []Service
	// BetweenNodes are open on every node, ToCtlplanes on those, and ToIngress on the
	// nodes of that pool. All are open to the machine network only.
	BetweenNodes, ToCtlplanes, ToIngress []PortRange
	// NodePorts are open on every node too. The balancers of Services use them, and those are no nodes.
	NodePorts []PortRange
	// OpenAmongNodes is true where the user chooses the pod network, so that the cluster's own nodes
	// may send each other anything.
	OpenAmongNodes bool
	// IngressVIP is true where the nodes hold a second virtual IP, for ingress, with the endpoint kind vip.
	IngressVIP bool
	// BootstrapCAFile is where its bootstrap node looks for the cloud's CA, if it has such a node.
	BootstrapCAFile string
}

// A PortRange is some ports of a protocol, or all of a protocol that has none.
type PortRange struct {
	Protocol    string
	First, Last int
}

// OpenShiftDistribution also stands for a cluster whose plan does not say what it runs.
var OpenShiftDistribution = &Distribution{
	Name:     "OpenShift",
	Services: []Service{{Name: "machine-config", Port: 22623, Pool: PoolControl, Internal: true}},
	// The kubelet, IPsec, VXLAN, Geneve, host services and keepalived.
	BetweenNodes: []PortRange{
		{"tcp", 10250, 10250}, {"udp", 500, 500}, {"udp", 4500, 4500}, {Protocol: "esp"}, {"udp", 4789, 4789}, {"udp", 6081, 6081},
		{"tcp", 9000, 9999}, {"udp", 9000, 9999}, {Protocol: "vrrp"},
	},
	// OVN's databases, the controller manager, the scheduler and DNS.
	ToCtlplanes: []PortRange{{"tcp", 6641, 6642}, {"tcp", 10257, 10257}, {"tcp", 10259, 10259}, {"tcp", 53, 53}, {"udp", 53, 53}},
	// The router's statistics, and the health check that balancers use.
	ToIngress: []PortRange{{"tcp", 1936, 1936}},
	NodePorts: []PortRange{{"tcp", 30000, 32767}, {"udp", 30000, 32767}},

	IngressVIP:      true,
	BootstrapCAFile: "/opt/openshift/tls/cloud-ca-cert.pem",
}

// KubeadmDistribution is that of a plan with a kubeadm block.
var KubeadmDistribution = &Distribution{Name: "kubeadm", OpenAmongNodes: true, NodePorts: OpenShiftDistribution.NodePorts}

// Distribution returns what the cluster runs.
func (c *Cluster) Distribution() *Distribution {
	if c.Kubeadm != nil {
		return KubeadmDistribution
	}
	return OpenShiftDistribution
}
