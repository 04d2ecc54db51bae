package openstack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
)

func countOf(cloud *sandbox.Cloud, kind string) (n int) {
	for _, item := range cloud.Inventory() {
		if item.Kind == kind {
			n++
		}
	}
	return n
}

func TestBootstrapTakesItsAddressAlong(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		p.plan = `nodes: {bootstrap: {replicas: 1, floatingIP: true, rootVolume: sizeGiB: 10, rules: [{port: 19531}]}, ctlplane: {}}`
		p.converge()
		// A person's address on a node is no drift, and does not hold up the teardown.
		theirs := p.makeFloatingIP("")
		p.change("floatingip", theirs.ID, byHand{"port_id": p.objects()[portKey("edge-ctlplane-0")].ID})
		if n := countOf(cloud, "floating-ip"); n != 2 {
			t.Errorf("there are %d floating IPs", n)
		}
		p.edit("replicas: 1", "replicas: 0")
		p.converge()
		for key := range p.objects() {
			if strings.Contains(key.Name, "bootstrap") {
				t.Errorf("%s is left", key)
			}
		}
		p.edit("ctlplane: {}", "ctlplane: floatingIP: true")
		p.expect(1, "which planctl did not attach")
		p.edit("ctlplane: floatingIP: true", fmt.Sprintf("ctlplane: floatingIP: %q", theirs.Address))
		p.converge()
		p.plan = absentPlan
		p.converge()
		if read[floatingIP](p, "floatingip", theirs.ID); countOf(cloud, "floating-ip") != 1 {
			t.Errorf("left are %v", cloud.Inventory())
		}
	})
}

func TestForbiddenRelease(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		p.plan = `nodes: ctlplane: floatingIP: true`
		address := p.converge().Nodes[0].Floating
		defer cloud.Intercept(sandbox.Always("DELETE .*/floatingips", sandbox.Fault{Status: 403}))()
		p.plan = absentPlan
		contains(t, reportText(p.sync()), address.String()+" is left over")
		if left := p.objects(); len(left) != 1 || left[floatingIPKey("edge-ctlplane-0")].Floating != address {
			t.Errorf("left are %v", left)
		}
	})
}

func TestSuppliedAddressesStayWithTheirNodes(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		a, b := p.makeFloatingIP("").Address, p.makeFloatingIP("").Address
		p.plan = fmt.Sprintf(`nodes: {ctlplane: {}, worker: {replicas: 2, update: "rolling", image: "rhcos", floatingIP: [%q, %q]}}`, a, b)
		p.converge()
		p.edit(fmt.Sprintf("%q, %q", a, b), fmt.Sprintf("%q, %q", b, a))
		p.expect(0)
		p.edit(`"rhcos"`, `"rhcos-next"`)
		nodes := p.converge().Nodes
		if x, y := nodes[1].Floating, nodes[2].Floating; (x != a || y != b) && (x != b || y != a) {
			t.Errorf("after a rollout the nodes are %+v", nodes)
		}
		p.edit(fmt.Sprintf(", floatingIP: [%q, %q]", b, a), ", floatingIP: true")
		if got := p.converge().Nodes[1].Floating; !got.IsValid() || got == a || got == b {
			t.Errorf("the node has %v", got)
		}
	})
}

func TestHeldNodeKeepsItsAddress(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		p.plan = fmt.Sprintf(`nodes: {ctlplane: floatingIP: true, worker: {replicas: 1, floatingIP: %q}}`, p.makeFloatingIP("").Address)
		p.converge()
		p.edit("replicas: 1", "replicas: 0")
		p.fleetFields = "budget: set: 0"
		defer func() { p.fleetFields = "" }()
		if report := p.sync(); len(report.Nodes) != 2 || !report.Nodes[1].Floating.IsValid() {
			t.Errorf("the nodes are %+v, after:\n%s", report.Nodes, reportText(report))
		}
	})
}

func TestNamingAnAllocatedAddressKeepsIt(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		p.plan = `nodes: ctlplane: floatingIP: true`
		address := p.converge().Nodes[0].Floating
		object := p.objects()[floatingIPKey("edge-ctlplane-0")]
		p.edit("true", fmt.Sprintf("%q", address))
		p.expect(1, "owner planctl -> you")
		p.converge()
		p.plan = absentPlan
		p.converge()
		read[floatingIP](p, "floatingip", object.ID)
		p.remove(floatingIPKind{}.url(object))
	})
}

func TestUnusableAddresses(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		neighbour := newPerson(t, p.site)
		busy := p.makeFloatingIP("")
		neighbour.plan = fmt.Sprintf(`nodes: {ctlplane: floatingIP: true, worker: floatingIP: %q}`, busy.Address)
		allocated := neighbour.converge().Nodes[0].Floating
		for address, want := range map[string]string{
			"203.0.113.5":         "the project has no floating IP 203.0.113.5",
			allocated.String():    "would be released with cluster edge of fleet " + neighbour.fleet,
			busy.Address.String(): "is in use by cluster edge of fleet " + neighbour.fleet,
			p.makeFloatingIP(strings.Repeat("x", 200)).Address.String(): "has no room",
		} {
			p.plan = fmt.Sprintf(`nodes: ctlplane: floatingIP: %q`, address)
			contains(t, reportText(p.sync()), want)
		}
		neighbour.expect(0)
	})
}
