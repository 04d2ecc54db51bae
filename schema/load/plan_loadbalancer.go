package load

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// endpointFields says to which kinds each field of loadBalancer applies.
var endpointFields = []struct {
	name  string
	kinds []schema.EndpointKind
	why   string
}{
	{"ingressAddress", []schema.EndpointKind{schema.EndpointVIP, schema.EndpointExternal}, "serves ingress on the API's address"},
	{"apiFloatingIP", []schema.EndpointKind{schema.EndpointOctavia, schema.EndpointVM, schema.EndpointVIP}, "makes no floating IPs"},
	{"ingressFloatingIP", []schema.EndpointKind{schema.EndpointVIP}, "has no floating IP for ingress alone"},
	{"image", []schema.EndpointKind{schema.EndpointVM}, "runs no HAProxy"},
	{"provider", []schema.EndpointKind{schema.EndpointOctavia}, "does not use Octavia"},
}

func decodeLoadBalancer(p *clusterPlan) {
	field := p.field.Get("loadBalancer")
	lb := &p.cluster.LoadBalancer
	lb.Kind = schema.EndpointKind(field.Get("kind").Text())
	if p.cluster.Kubeadm != nil && !field.Stated() {
		lb.Kind = schema.EndpointVIP
	}
	if lb.Kind == "" {
		return
	}
	if lb.Kind == schema.EndpointOctavia && p.lacks(p.can.Octavia) {
		field.Get("kind").Errorf(`"octavia" needs an OpenStack site; write "vm", "vip" or "external"`)
	}
	for _, known := range endpointFields {
		if stated := field.Get(known.name); stated.Stated() && !slices.Contains(known.kinds, lb.Kind) {
			stated.Errorf("the kind %q %s; remove the field", lb.Kind, known.why)
		}
	}
	lb.API = decodeFrontend(p, field, "api")
	switch lb.Kind {
	case schema.EndpointVIP:
		lb.Ingress = decodeIngressVIP(p, field)
	case schema.EndpointExternal:
		lb.Ingress = decodeFrontend(p, field, "ingress")
	case schema.EndpointVM:
		lb.Image = field.Get("image").Text()
	case schema.EndpointOctavia:
		lb.Provider = field.Get("provider").Text()
		if lb.Provider != "" && p.can.ManagesEndpoint {
			field.Get("provider").Errorf("is not for a %s site; use values.apiServer.loadBalancerProvider", p.can.Provider)
		}
	}
	if lb.Kind == schema.EndpointVIP && lb.API.Address.IsValid() && lb.API.Address == lb.Ingress.Address {
		field.Get("ingressAddress").Errorf("is the API's address too; give each its own")
	}
	if lb.API.Supplied.IsValid() && lb.API.Supplied == lb.Ingress.Supplied {
		field.Get("ingressFloatingIP").Errorf("is the API's floating IP too; give each its own")
	}
}

func decodeIngressVIP(p *clusterPlan, lb *fields.Field) schema.Frontend {
	distribution := p.cluster.Distribution()
	if distribution.IngressVIP {
		return decodeFrontend(p, lb, "ingress")
	}
	for _, name := range []string{"ingressAddress", "ingressFloatingIP"} {
		if field := lb.Get(name); field.Stated() {
			field.Errorf(`with %s the kind "vip" has an address only for the API; remove the field, and give ingress a Service or use another kind`, distribution.Name)
		}
	}
	return schema.Frontend{}
}

func decodeFrontend(p *clusterPlan, lb *fields.Field, name string) (frontend schema.Frontend) {
	address, floating := lb.Get(name+"Address"), lb.Get(name+"FloatingIP")
	if address.Stated() {
		frontend.Address = frontendAddress(address)
	}
	if p.cluster.LoadBalancer.Kind == schema.EndpointExternal {
		return frontend
	}
	own, err := netip.ParsePrefix(p.cluster.Network.CIDR)
	if err == nil && frontend.Address.IsValid() && !own.Contains(frontend.Address) {
		address.Errorf("is outside the cluster's network; write an address in %s", own)
	}
	external := p.site.ExternalNetwork() != ""
	switch {
	case !floating.Stated():
		frontend.Floating = p.can.ManagesEndpoint || external && own.Addr().Is4() && p.cluster.Network.Router
	case floating.Text() != "":
		frontend.Floating, frontend.Supplied = true, floatingAddressOf(floating)
	default:
		frontend.Floating = floating.Bool()
	}
	if frontend.Floating && floating.Stated() && p.mustBeComplete() {
		p.checkFloatingIP(floating, !frontend.Supplied.IsValid())
	}
	return frontend
}

func frontendAddress(field *fields.Field) netip.Addr {
	address, err := netip.ParseAddr(field.Text())
	if err != nil || address.Zone() != "" {
		field.Errorf(`is %q; write an IP address such as "10.0.0.5"`, field.Text())
		return netip.Addr{}
	}
	return address.Unmap()
}

// addProxySet gives the kind vm its node, once there is more than one ctlplane to choose from.
// A cluster that planctl installs always has one, as no node could follow the API to another address.
func addProxySet(p *clusterPlan) {
	if p.cluster.LoadBalancer.Kind != schema.EndpointVM || !p.mustBeComplete() || p.can.ManagesEndpoint {
		return
	}
	ctlplanes := 0
	for _, s := range p.sets {
		if s.set.Role == schema.RoleCtlplane {
			ctlplanes += s.set.Replicas
		}
	}
	proxy, always := p.firstSet(schema.RoleLB), p.cluster.HasKeys()
	if proxy == nil && (always || ctlplanes > 1) {
		proxy = &setPlan{parent: p, field: p.field.Get("nodes").Get("lb"), set: &schema.NodeSet{Name: "lb", Role: schema.RoleLB, Replicas: 1}}
		p.sets = append(p.sets, proxy)
	}
	if proxy == nil {
		return
	}
	proxy.set.Proxy = true
	if replicas := proxy.field.Get("replicas"); proxy.set.Replicas > 1 {
		replicas.Errorf(`is %d, and the kind "vm" has one address and one lb node; write 1, or use "octavia" or "vip"`, proxy.set.Replicas)
	} else if always && proxy.set.Replicas == 0 {
		replicas.Errorf("is 0, and the nodes of a cluster with %s reach the API through the lb node; write 1", p.installedBy())
	} else if !always && !replicas.Stated() && ctlplanes <= 1 {
		proxy.set.Replicas = 0
	}
}

// addProxyInputs makes a change of what the lb node is created with replace it. Its
// backends are not among them.
func addProxyInputs(p *setPlan) {
	if !p.set.Proxy {
		return
	}
	plan, c := p.parent.field, p.parent.cluster
	add := func(name string, field *fields.Field, value string) {
		input := schema.Input{Field: name, Value: schema.Undeclared}
		if field.Stated() {
			input.Value = p.shown(value)
		}
		p.set.Machine.Inputs = append(p.set.Machine.Inputs, input)
	}
	add("loadBalancer.image", plan.Get("loadBalancer").Get("image"), c.LoadBalancer.Image)
	add("ports.api", plan.Get("ports").Get("api"), strconv.Itoa(c.Ports.API))
	add("ports.console", plan.Get("ports").Get("console"), strconv.Itoa(c.Ports.Console))
	internal := slices.SortedFunc(slices.Values(c.Access.Internal), netip.Prefix.Compare)
	add("access.internal", plan.Get("access").Get("internal"), strings.Trim(fmt.Sprint(internal), "[]"))
}

func checkEndpoint(p *clusterPlan) {
	field, c := p.field.Get("loadBalancer"), p.cluster
	if n := c.Replicas(schema.RoleCtlplane); n > 1 && !field.Stated() && c.Kubeadm == nil && !p.can.ManagesEndpoint && !p.installs() {
		field.Warnf(`is missing, so the %d ctlplanes share no address for the API; state its kind: "octavia", "vm", "vip" or "external"`, n)
	}
	kind := c.LoadBalancer.Kind
	clashes := func(s schema.Service) bool { return s.Port == c.Ports.API && s.Name != "api" }
	if (kind == schema.EndpointVM || kind == schema.EndpointOctavia) && slices.ContainsFunc(c.Services(), clashes) {
		p.field.Get("ports").Get("api").Errorf("is %d, on which the kind %q serves something else; choose another port", c.Ports.API, kind)
	}
	if kind == schema.EndpointExternal && c.Kubeadm == nil && c.DNS.Zone != "" && !c.LoadBalancer.API.Address.IsValid() {
		field.Get("apiAddress").Errorf("is missing, and the records in %s need it; state your balancer's address", c.DNS.Zone)
	}
	for _, s := range p.sets {
		floating := s.set.Floating
		for _, supplied := range []netip.Addr{c.LoadBalancer.API.Supplied, c.LoadBalancer.Ingress.Supplied} {
			if supplied.IsValid() && slices.Contains(floating.Supplied, supplied) {
				s.field.Get("floatingIP").Errorf("has %s, which loadBalancer has too; an address serves one port", supplied)
			}
		}
		if kind == schema.EndpointVM && c.LoadBalancer.API.Floating && floating.Wanted() && s.set == c.EndpointSet() {
			s.field.Get("floatingIP").Errorf("is a second one for the node that has the API's; remove it, and use loadBalancer.apiFloatingIP")
		}
	}
	if kind != schema.EndpointVM {
		return
	}
	for _, s := range p.sets {
		if s.set.Role == schema.RoleLB && !s.set.Proxy {
			s.field.Errorf(`is a second lb set, and the kind "vm" has one lb node; remove it`)
		}
	}
	if address := field.Get("apiAddress"); address.Stated() && c.Replicas(schema.RoleLB) == 0 {
		address.Errorf("is the lb node's address, and there is none; write nodes: lb: replicas: 1, or remove the field")
	}
}
