package load

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// kubeadmRefusals are the fields of a cluster that another way to make one needs.
var kubeadmRefusals = []refusal{
	{"assets openshift", "it is for OpenShift"},
	{"kubeconfig", "planctl signs its own credentials, and planctl kubeconfig prints one for you"},
	{"etcd", "planctl reaches its etcd through the API"},
	{"ports.console access.console", "it has no console"},
}

// kubeadmPorts are taken on a ctlplane: by SSH, etcd, the kubelet, kube-proxy and the controllers.
var kubeadmPorts = []int{22, 2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259}

// decodeKubeadm runs before the topics whose fields it refuses, and whose defaults it changes.
func decodeKubeadm(p *clusterPlan) {
	field := p.field.Get("kubeadm")
	if !field.IsStruct() || p.can.ManagesSets {
		return
	}
	for _, r := range kubeadmRefusals {
		for path := range strings.FieldsSeq(r.paths) {
			refuseWithKubeadm(p.at(path), r.why+"; remove it")
		}
	}
	if fencing := p.field.Get("fencing"); fencing.Bool() {
		refuseWithKubeadm(fencing, "nothing in it fences a node; remove it, and add an arbiter to 2 ctlplanes")
	}
	p.cluster.Kubeadm = &schema.Kubeadm{
		CertSANs:        decodeCertSANs(field.Get("certSANs")),
		ImageRepository: field.Get("imageRepository").Text(),
		ExternalCloud:   field.Get("cloudProvider").Stated(),
	}
	decodeRanges(p, field)
	decodeKubeadmConfig(p, field.Get("config"))
	decodeKubeadmPatches(p, field.Get("patches"))
}

func refuseWithKubeadm(field *fields.Field, why string) {
	if field.Stated() {
		field.Errorf("is not for a cluster with kubeadm: %s", why)
		field.Abandon()
	}
}

// decodeCertSANs returns the names in lower case and sorted, as neither counts in a certificate.
func decodeCertSANs(field *fields.Field) (names []string) {
	const longestName = 253
	bad := func(label string) bool { return len(label) > maxHostName || !hostName.MatchString(label) }
	for _, item := range field.Items() {
		name := strings.TrimSuffix(strings.ToLower(item.Text()), ".")
		if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
			name = address.Unmap().String()
		} else if len(name) > longestName || slices.ContainsFunc(strings.Split(strings.TrimPrefix(name, "*."), "."), bad) {
			item.Errorf(`is %s; write a DNS name or an IP address with no scheme or port, such as "api.example.com"`, item.Shown())
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// joiners returns the sets whose nodes become Nodes.
func (p *clusterPlan) joiners() []*setPlan {
	return slices.DeleteFunc(slices.Clone(p.sets), func(s *setPlan) bool { return !s.joinsByKubeadm() })
}

// joinsByKubeadm is false for a set whose role is in doubt.
func (p *setPlan) joinsByKubeadm() bool {
	return p.parent.cluster.Kubeadm != nil && p.set.Role != "" && p.set.Role.Joins()
}

// completeKubeadm checks a kubeadm cluster as a whole, and adds what follows from all of its sets.
func completeKubeadm(p *clusterPlan) {
	if p.cluster.Kubeadm == nil {
		return
	}
	for _, set := range p.sets {
		checkKubeadmSet(set)
	}
	checkKubeadmVersions(p)
	checkRanges(p)
	checkKubeadmEndpoint(p)
	addRoleTaints(p)
	fingerprintKubeadm(p)
}

func checkKubeadmSet(p *setPlan) {
	switch p.set.Role {
	case schema.RoleBootstrap:
		p.field.Errorf("is not for a cluster with kubeadm: its first ctlplane starts it; remove the set")
	case schema.RoleEtcd:
		p.field.Errorf("is not for a cluster with kubeadm: etcd runs on its ctlplanes and arbiters; remove the set")
	default:
	}
	warnOfSmallArbiter(p)
	refuseWithKubeadm(p.field.Get("adopt"), "planctl has the keys only of a cluster that it started; to adopt one, state its kubeconfig in place of kubeadm")
	requireKubernetesReadiness(p)
}

// warnOfSmallArbiter knows that kubeadm checks an arbiter as it does a ctlplane, unless a config turns that off.
func warnOfSmallArbiter(p *setPlan) {
	if p.set.Role != schema.RoleArbiter || p.set.Machine.Flavor != "" || p.parent.cluster.Kubeadm.Config != nil {
		return
	}
	for _, least := range []struct {
		field string
		value int
	}{{"cpus", schema.KubeadmMinimum.CPUs}, {"memoryMiB", schema.KubeadmMinimum.MemoryMiB}} {
		if size := p.inherit(least.field); size != nil && size.Int() < least.value {
			size.Warnf("is %d, and kubeadm refuses a control plane so small; write at least %d", size.Int(), least.value)
		}
	}
}

// checkKubeadmEndpoint makes sure that the API's address is known before the first node boots.
func checkKubeadmEndpoint(p *clusterPlan) {
	field, c := p.field.Get("loadBalancer"), p.cluster
	address := field.Get("apiAddress")
	unknowable := p.lacks(p.can.AddressBeforeBoot) && c.Network.Existing != ""
	switch kind, proxy := c.LoadBalancer.Kind, p.firstSet(schema.RoleLB); {
	case kind == schema.EndpointExternal && !address.Stated():
		address.Errorf("is missing, and the nodes join through it; state your balancer's address")
	case kind == schema.EndpointVIP && unknowable && !address.Stated():
		address.Errorf(`is missing, and on an existing %s network planctl cannot tell which address is free; write loadBalancer: {kind: "vip", apiAddress: "ADDRESS"} with one that its DHCP does not give out`, p.can.Provider)
	case kind == schema.EndpointVM && unknowable && proxy != nil:
		if node := c.FreeNames(proxy.set, 1, nil)[0]; !proxy.set.Pins[node].Address.IsValid() {
			field.Get("kind").Errorf(`is "vm", and on an existing %s network no address is known before a node boots; write nodes: %s: pins: %q: {mac: "MAC", address: "ADDRESS"} as its DHCP has them, or use "vip"`,
				p.can.Provider, proxy.set.Name, node)
		}
	}
	isNodePort := func(r schema.PortRange) bool { return r.First <= c.Ports.API && c.Ports.API <= r.Last }
	if slices.Contains(kubeadmPorts, c.Ports.API) || slices.ContainsFunc(c.Distribution().NodePorts, isNodePort) {
		p.at("ports.api").Errorf("is %d, which a ctlplane needs for something else; choose another port", c.Ports.API)
	}
}

// addRoleTaints keeps pods off the arbiters, and off the ctlplanes unless there is no other place for them.
func addRoleTaints(p *clusterPlan) {
	byRole := map[schema.Role][]schema.Taint{schema.RoleArbiter: {schema.CtlplaneTaint, schema.ArbiterTaint}}
	if p.cluster.Replicas(schema.RoleWorker) > 0 {
		byRole[schema.RoleCtlplane] = []schema.Taint{schema.CtlplaneTaint}
	}
	for _, set := range p.cluster.Sets {
		for _, taint := range byRole[set.Role] {
			if !hasTaintLike(set.Taints, taint) {
				set.Taints = append(set.Taints, taint)
			}
		}
	}
}
