//go:build lab

package capi

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// core is the path of the rig's Machines and MachineDeployments.
const core = "/apis/cluster.x-k8s.io/v1beta1/namespaces/magnum-edge"

// A rig is a cluster of one ctlplane and one worker, for which the real planner decides and the real Helm writes.
type rig struct {
	*conformance.Driver
	t *testing.T
	// login is the kubeconfig from the next Restart on.
	login []byte
	// counts are those that the record would have by now.
	counts map[string]int
}

func newRig(t *testing.T, management *kubetest.ClusterAPI, zones ...string) *rig {
	cloud := httptest.NewServer(sandbox.New(sandbox.Options{}))
	t.Cleanup(cloud.Close)
	r := &rig{t: t, login: management.Kubeconfig()}
	connect := func() (providers.Provider, error) {
		return New(&schema.Site{Name: "mgmt", CAPI: &schema.CAPISite{
			Project:    schema.OpenStackSite{Cloud: "lab", ExternalNetwork: "public"},
			Kubeconfig: schema.NewFile("kubeconfig", r.login), Chart: schema.Chart{Local: localChart(t)},
			NamespacePrefix: "magnum", CredentialInterface: "public",
		}}, Options{Env: clouds.FromYAML(sandbox.CloudsYAML(cloud.URL))})
	}
	machine := schema.Machine{Image: "rhcos", Flavor: "m1.medium", KubernetesVersion: "1.31.2"}
	ctlplanes := &schema.NodeSet{Name: ctlplaneSet, Role: schema.RoleCtlplane, Replicas: 1, Machine: machine}
	machine.Zones = zones
	r.Driver = conformance.NewDriver(t, conformance.Site{
		Connect: connect,
		Network: schema.Network{CIDR: "10.0.0.0/24"},
		Plan:    func(c *schema.Cluster) { c.Site, c.Sets = "mgmt", append(c.Sets, ctlplanes) },
	}, machine, 1)
	r.Remember()
	r.Converge()
	return r
}

// plan returns a plan whose writes begin with want, or that has none if that is empty.
func (r *rig) plan(approve, want string) planner.Plan {
	r.t.Helper()
	seen, fleet := r.Look(), &schema.Fleet{Name: r.Fleet, Budget: schema.Budget{Set: 9, Cluster: 9, Fleet: 9}}
	seen.Records[0].Counts = r.counts
	site := planner.SiteView{Name: "mgmt", Expander: seen.Expander, Objects: seen.Objects, Record: &seen.Records[0]}
	view := planner.View{Fleet: fleet, Name: "edge", Cluster: r.Cluster, Now: seen.Now, Sites: []planner.SiteView{site}}
	p := planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.FleetView{Fleet: fleet, Approve: approve})[0]
	if got := writesOf(p); !strings.HasPrefix(got, want) || want == "" && got != "" {
		r.t.Fatalf("got  %s\nwant %s", got, want)
	}
	return p
}

// write makes a plan's updates that nothing holds.
func (r *rig) write(p planner.Plan) error {
	for _, a := range p.Actions {
		if a.State != nil {
			r.counts = a.State.Counts
		}
		if a.Verb == planner.Update && a.Kind != planner.KindRecord && a.Hold == nil {
			if err := r.Provider.Update(r.t.Context(), *a.Object, *a.Resource, a.Changes, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
