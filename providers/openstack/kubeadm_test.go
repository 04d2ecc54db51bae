package openstack

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

// A kubeadmDriver builds a kubeadm cluster in the planner's order, though no node ever joins.
type kubeadmDriver struct {
	*conformance.Driver
	// person reads and changes the cloud by hand.
	person *person
	// api is set once the nodes may be created.
	api       providers.API
	addresses providers.KnownAddresses
}

var podRange = netip.MustParsePrefix("10.244.0.0/16")

// newKubeadmDriver plans one worker, and one node of each further role.
func newKubeadmDriver(p *person, endpoint schema.LoadBalancer, roles ...schema.Role) *kubeadmDriver {
	machine := schema.Machine{Image: "rhcos", Flavor: "m1.medium", Boot: schema.BootCloudInit, KubernetesVersion: "1.34.3"}
	d := &kubeadmDriver{Driver: conformance.NewDriver(p.t, p.site, machine, 1), person: p}
	d.Fleet = p.fleet
	c := d.Cluster
	c.Kubeadm = &schema.Kubeadm{PodCIDRs: []netip.Prefix{podRange}, ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")}}
	c.LoadBalancer, c.Ports, c.Firewall = endpoint, schema.Ports{API: 6443, Console: 6443}, true
	c.Network.Router, c.Access.API = endpoint.API.Floating, []netip.Prefix{anyIPv4}
	for _, role := range roles {
		c.Sets = append(c.Sets, &schema.NodeSet{Name: string(role), Role: role, Replicas: 1, Proxy: role == schema.RoleLB, Machine: machine})
	}
	return d
}

// expand is what the site asks for.
func (d *kubeadmDriver) expand(seen *providers.Snapshot) conformance.View {
	request := providers.Request{Fleet: d.Fleet, Cluster: d.Cluster, Now: time.Now(), Objects: seen.Objects, Addresses: d.addresses}
	standIn := netip.MustParseAddrPort("192.0.2.1:6443")
	for _, set := range d.Cluster.Sets {
		node := providers.Intent{Name: d.Cluster.FreeNames(set, 1, nil)[0], Set: set, Serves: d.api.Known() || !set.Role.Joins()}
		if set.Role.Joins() {
			node.Join = &providers.Join{
				Init: set.Role == schema.RoleCtlplane, Nonce: "nonce-" + set.Name, Token: "abcdef.0123456789abcdef",
				CertificateKey: strings.Repeat("0", 64), API: providers.API{Internal: standIn, Public: standIn},
			}
		}
		request.Intents = append(request.Intents, node)
	}
	return conformance.View{Snapshot: seen, Expansion: seen.Expander.Expand(request)}
}

func (d *kubeadmDriver) look() conformance.View { return d.expand(d.Look().Snapshot) }

// converge builds all but the nodes that join, and those too once the API is known.
func (d *kubeadmDriver) converge() (view conformance.View) {
	if len(d.Look().Records) == 0 {
		d.Remember()
	}
	d.Until(func(plain conformance.View) bool {
		view = d.expand(plain.Snapshot)
		d.addresses = view.Addresses
		view.Resources = slices.DeleteFunc(view.Resources, func(r providers.Resource) bool {
			return !d.api.Known() && r.Mark.Node != "" && d.Cluster.Set(r.Mark.Set).Role.Joins()
		})
		return d.Step(view)
	})
	return view
}

func (d *kubeadmDriver) build() conformance.View {
	d.api = d.converge().API
	return d.converge()
}

func (d *kubeadmDriver) pairsOf(node string) (addresses []string) {
	for _, pair := range read[port](d.person, "port", d.person.objects()[portKey("edge-"+node)].ID).Pairs {
		addresses = append(addresses, pair.IPAddress)
	}
	slices.Sort(addresses)
	return addresses
}

func testNonce(t *testing.T, site conformance.Site) {
	d := newKubeadmDriver(newPerson(t, site), schema.LoadBalancer{Kind: schema.EndpointVIP})
	d.Cluster.Firewall = false
	vm := d.build().Object(conformance.Node(0))
	if vm.Mark.Nonce != "nonce-worker" {
		t.Errorf("the mark is %+v", vm.Mark)
	}
}
