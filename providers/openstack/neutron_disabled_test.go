package openstack

import (
	"slices"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestWhatIsDisabledByHandIsToldAndLeft(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		p.plan = `nodes: ctlplane: {}`
		contains(t, reportText(p.diff()), "create network edge: the machine network", "create port edge-ctlplane-0: on 10.0.0.0/16")
		p.converge()
		objects := p.objects()
		for _, key := range []providers.Key{portKey("edge-ctlplane-0"), networkKey("edge"), routerKey("edge")} {
			p.change(string(key.Kind), objects[key].ID, byHand{"admin_state_up": false})
			p.expect(0, key.String()+" is disabled", "set --enable "+objects[key].ID)
		}
	})
}

func TestAFloatingIPWaitsForItsRoutersGateway(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		p.plan = `nodes: ctlplane: {}`
		p.converge()
		p.change("router", p.objects()[routerKey("edge")].ID, byHand{"external_gateway_info": nil})
		p.plan = `nodes: ctlplane: floatingIP: true`
		report := p.diff()
		at := func(kind providers.Kind) int {
			return slices.IndexFunc(report.Actions, func(a planner.Action) bool { return a.Kind == kind })
		}
		if !slices.Contains(report.Actions[at(kindFloatingIP)].After, at(kindRouter)) {
			t.Errorf("the address does not wait for the router:\n%s", reportText(report))
		}
		p.converge()
	})
}
