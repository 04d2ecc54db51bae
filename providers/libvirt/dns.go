package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// kindDNS is the one entry for api and api-int in the DNS of the cluster's own network.
const kindDNS providers.Kind = "dns"

var apiNameKey = providers.Key{Kind: kindDNS, Name: "api"}

// clusterDomain falls back on the top-level domain that is set aside for private use.
func clusterDomain(cluster *schema.Cluster) string {
	return cluster.Name + "." + cmp.Or(cluster.DNS.Domain, "internal")
}

// apiName returns the network's entry for the API, or nil.
func (n *network) apiName() *libvirtxml.NetworkDNSHost {
	if n == nil || n.DNS == nil || n.Domain == nil {
		return nil
	}
	for i, entry := range n.DNS.Host {
		if slices.Contains(entry.Hostnames, libvirtxml.NetworkDNSHostHostname{Hostname: "api." + n.Domain.Name}) {
			return &n.DNS.Host[i]
		}
	}
	return nil
}

func (n *network) apiNameObjects() []providers.Object {
	entry := n.apiName()
	if entry == nil {
		return nil
	}
	return []providers.Object{{
		Key: apiNameKey, ID: n.UUID, Mark: n.mark.owner(), Phase: providers.Ready,
		Needs: []providers.Key{networkKey(n.mark.Cluster)}, Fields: []providers.Field{{Name: "address", Value: entry.IP}},
	}}
}

func (x *expansion) expandNames(own *network, plan *addressPlan) {
	x.addEndpoints(plan.api, plan.ingress)
	if !plan.api.IsValid() {
		return
	}
	x.add(providers.Resource{
		Key: apiNameKey, Mark: x.Mark(), Needs: []providers.Key{networkKey(x.Cluster.Name)},
		Summary: "api and api-int." + clusterDomain(x.Cluster) + " at " + plan.api.String(), Spec: apiNameSpec{plan.api},
		Fields:  []providers.Field{{Name: "address", Value: plan.api.String(), Effect: providers.InPlace}},
		Blocked: own.nameClash(),
	})
	if _, built := x.existing[apiNameKey]; built {
		x.Route.Redirecting = []providers.Key{apiNameKey}
	}
}

// nameClash tells of a person's entry for api-int, which would be served beside the cluster's.
func (n *network) nameClash() string {
	if n == nil || n.DNS == nil || n.Domain == nil {
		return ""
	}
	name := libvirtxml.NetworkDNSHostHostname{Hostname: "api-int." + n.Domain.Name}
	for i := range n.DNS.Host {
		if entry := &n.DNS.Host[i]; entry != n.apiName() && slices.Contains(entry.Hostnames, name) {
			return fmt.Sprintf("network %s has an entry for %s that is not the cluster's: delete it with virsh net-update", n.Name, name.Hostname)
		}
	}
	return ""
}

// installObstacle says why OpenShift's install cannot begin on the cluster's own network, or nothing.
// It cannot end unless *.apps leads to ingress, and a later restart of the network would cut off its nodes.
func (x *expansion) installObstacle(plan *addressPlan) string {
	own := x.clusterNetwork(x.Cluster.Name)
	begun := slices.ContainsFunc(x.Objects, func(o providers.Object) bool { return o.Mark.InfraID != "" })
	if plan == nil || own == nil || own.live == nil || begun || own.liveApps() == appsValue(plan.ingress) {
		return ""
	}
	return fmt.Sprintf("network %s runs with %s for *.apps, and the plan has %s: restart it with virsh net-destroy and net-start, and then any lb node",
		own.Name, own.liveApps(), appsValue(plan.ingress))
}

// liveApps returns where a network that runs leads *.apps.
func (n *network) liveApps() string {
	value, _ := providers.Object{Fields: settingsOf(n.live)}.Field(fieldApps)
	return value
}

func appsValue(ingress netip.Addr) string {
	if !ingress.IsValid() {
		return "none"
	}
	return ingress.String()
}

// staleIngress says why an lb node cannot go while the running network still gives its address for *.apps.
// One whose address becomes the API's virtual IP has to.
func (x *expansion) staleIngress(own *network, plan *addressPlan) string {
	if own == nil || own.live == nil {
		return ""
	}
	live := own.liveApps()
	for _, vm := range x.Objects {
		address, _ := x.existing[addressKey(vm.Name)].Field("address")
		if vm.Mark.Role == schema.RoleLB && address == live && live != plan.ingress.String() && live != plan.api.String() {
			return fmt.Sprintf("network %s leads *.apps to %s until it is restarted: restart it, or stop that node to do without ingress meanwhile", own.Name, vm.Name)
		}
	}
	return ""
}

// addExternalEndpoints is for an existing network, where only the plan knows the addresses.
func (x *expansion) addExternalEndpoints() {
	lb := x.Cluster.LoadBalancer
	api := lb.API.Address
	for _, vm := range x.Objects {
		if set := x.Cluster.Set(vm.Mark.Set); set != nil && set.Proxy && len(vm.Addresses) > 0 {
			x.addEndpoints(vm.Addresses[0], vm.Addresses[0])
		}
	}
	if lb.Kind != schema.EndpointVM && x.siteName == x.Cluster.Site {
		ingress := cmp.Or(lb.Ingress.Address, api)
		if !x.Cluster.HasIngressAddress() {
			ingress = netip.Addr{}
		}
		x.addEndpoints(api, ingress)
	}
	x.addMemberEndpoints()
}

// addEndpoints names the records that DNS outside the network needs.
func (x *expansion) addEndpoints(api, ingress netip.Addr) {
	add := func(name string, address netip.Addr) {
		if address.IsValid() {
			x.Endpoints = append(x.Endpoints, providers.Endpoint{Kind: "dns", Name: name + "." + clusterDomain(x.Cluster), Address: address.String()})
		}
	}
	add("api", api)
	add("api-int", api)
	add("*.apps", ingress)
}

type apiNameSpec struct{ Address netip.Addr }

func (apiNameSpec) Kind() providers.Kind { return kindDNS }

func (s apiNameSpec) create(ctx context.Context, p *provider, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	object := providers.Object{ID: uuidText(stableUUID(r.Mark)), Mark: r.Mark, Phase: providers.Ready}
	return object, refusedIfAnswered(s.update(ctx, p, object, r, nil))
}

// update deletes and adds, as libvirt cannot change a DNS entry.
func (s apiNameSpec) update(ctx context.Context, p *provider, o providers.Object, _ providers.Resource, _ []providers.Change) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		n, err := dropAPIName(l, o)
		if err != nil {
			return err
		}
		if n.Domain == nil {
			return refusef("network %s has lost its domain name", n.Name)
		}
		return n.edit(l, virt.NetworkUpdateCommandAddLast, virt.NetworkSectionDNSHost, &libvirtxml.NetworkDNSHost{
			IP:        s.Address.String(),
			Hostnames: []libvirtxml.NetworkDNSHostHostname{{Hostname: "api." + n.Domain.Name}, {Hostname: "api-int." + n.Domain.Name}},
		})
	})
}

func dropAPIName(l *virt.Libvirt, o providers.Object) (*network, error) {
	n, err := ownNetwork(l, o.Mark)
	if entry := n.apiName(); err == nil && entry != nil {
		err = n.edit(l, virt.NetworkUpdateCommandDelete, virt.NetworkSectionDNSHost, entry)
	}
	return n, err
}

func apiNameExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	n, err := ownNetwork(l, o.Mark)
	return n.apiName() != nil, err
}

func deleteAPIName(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		_, err := dropAPIName(l, o)
		return rpc.UnlessAbsent(err)
	})
}
