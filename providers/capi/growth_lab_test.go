//go:build lab

package capi

import (
	"net/http/httptest"
	"slices"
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

// TestLabGrowth has the real planner decide, and the real Helm take the replicas back.
func TestLabGrowth(t *testing.T) {
	management := kubetest.StartClusterAPI(t)
	// The teardown comes when a test has ended, and needs the server.
	t.Run("ahead of an upgrade", func(t *testing.T) { testGrowth(t, management) })
}

func testGrowth(t *testing.T, management *kubetest.ClusterAPI) {
	cloud := httptest.NewServer(sandbox.New(sandbox.Options{}))
	t.Cleanup(cloud.Close)
	connect := func(kubeconfig []byte) (providers.Provider, error) {
		return New(&schema.Site{Name: "mgmt", CAPI: &schema.CAPISite{
			Project:    schema.OpenStackSite{Cloud: "lab", ExternalNetwork: "public"},
			Kubeconfig: schema.NewFile("kubeconfig", kubeconfig), Chart: schema.Chart{Local: localChart(t)},
			NamespacePrefix: "magnum", CredentialInterface: "public",
		}}, Options{Env: clouds.FromYAML(sandbox.CloudsYAML(cloud.URL))})
	}
	login := management.Kubeconfig()
	machine := schema.Machine{Image: "rhcos", Flavor: "m1.medium", KubernetesVersion: "1.31.2"}
	ctlplanes := &schema.NodeSet{Name: ctlplaneSet, Role: schema.RoleCtlplane, Replicas: 1, Machine: machine}
	d := conformance.NewDriver(t, conformance.Site{
		Connect: func() (providers.Provider, error) { return connect(login) },
		Network: schema.Network{CIDR: "10.0.0.0/24"},
		Plan:    func(c *schema.Cluster) { c.Site, c.Sets = "mgmt", append(c.Sets, ctlplanes) },
	}, machine, 1)
	d.Remember()
	d.Converge()

	plan := func(approve, want string) planner.Plan {
		t.Helper()
		seen, fleet := d.Look(), &schema.Fleet{Name: d.Fleet, Budget: schema.Budget{Set: 9, Cluster: 9, Fleet: 9}}
		site := planner.SiteView{Name: "mgmt", Expander: seen.Expander, Objects: seen.Objects, Record: &seen.Records[0]}
		view := planner.View{Fleet: fleet, Name: "edge", Cluster: d.Cluster, Now: seen.Now, Sites: []planner.SiteView{site}}
		p := planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.FleetView{Fleet: fleet, Approve: approve})[0]
		if got := writesOf(p); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		return p
	}
	write := func(p planner.Plan) error {
		for _, a := range p.Actions {
			if a.Verb == planner.Update && a.Kind != planner.KindRecord && a.Hold == nil {
				if err := d.Provider.Update(t.Context(), *a.Object, *a.Resource, a.Changes, nil); err != nil {
					return err
				}
			}
		}
		return nil
	}
	// machines waits until there are so many, of which so many have the first image.
	const core = "/apis/cluster.x-k8s.io/v1beta1/namespaces/magnum-edge"
	first := management.List(core + "/machines")[0].Spec.InfrastructureRef
	machines := func(all, old int) {
		t.Helper()
		kubetest.Eventually(t, "the Machines are as they should be", func() bool {
			found := management.List(core + "/machines")
			return len(found) == all && len(slices.DeleteFunc(found, func(m kubetest.Object) bool { return m.Spec.InfrastructureRef != first })) == old
		})
	}
	ask := func(workers int, image string) {
		d.Set().Replicas = workers
		d.Edit(func(m *schema.Machine) { m.Image = image })
	}

	const held = "update release: replaces 3 workers: image rhcos -> rhcos-next [approval]"
	const both = held + "\nupdate replicas: ctlplane 1 -> 3" + ahead + "\nupdate replicas: worker 1 -> 3" + ahead
	ask(3, "rhcos-next")
	ctlplanes.Replicas = 3

	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	management.Create(t, rbac+"clusterroles", `{metadata: {name: ci}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}`)
	management.Create(t, rbac+"clusterrolebindings", `{metadata: {name: ci}, roleRef: {kind: ClusterRole, name: ci}, subjects: [{kind: User, name: ci}]}`)
	login = kubetest.Kubeconfig(management.URL, management.Authority.Cert, "as: ci, token: "+kubetest.AdminToken)
	d.Restart()
	read := plan("", both)
	err := write(read)
	login = management.Kubeconfig()
	d.Restart()
	if err == nil || !strings.Contains(err.Error(), `User "ci" cannot patch`) {
		t.Errorf("a reader's write gives %v", err)
	}

	growth := plan("", both)
	d.Must(write(growth))
	machines(6, 6)
	if err := write(growth); err == nil || !strings.Contains(err.Error(), "has changed since it was read") {
		t.Errorf("a write from an old observation gives %v", err)
	}
	if after := plan("", held); after.Digest != growth.Digest || writesOf(after) != held {
		t.Errorf("the digest %s has become %s, with %s", growth.Digest, after.Digest, writesOf(after))
	}

	t.Log("the image is reverted, and then the size, although Helm's values still have that")
	ask(3, "rhcos")
	plan("", "")
	ask(1, "rhcos")
	d.Must(write(plan("", "update release: worker 3 -> 1")))
	machines(4, 4)

	t.Log("the digest from before the growth releases the upgrade after it")
	ask(3, "rhcos-next")
	growth = plan("", held+"\nupdate replicas: worker 1 -> 3")
	d.Must(write(growth))
	machines(6, 6)
	d.Must(write(plan(growth.Digest, strings.TrimSuffix(held, " [approval]"))))
	machines(6, 3)
	plan("", "")

	t.Log("Helm now shares the field, and can still lower it")
	ask(2, "rhcos-next")
	d.Must(write(plan("", "update release: worker 3 -> 2")))
	machines(5, 3)
}
