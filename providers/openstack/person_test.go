package openstack

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A person writes plans for the cluster "edge", runs the whole engine on them, and changes Neutron by hand.
type person struct {
	t      *testing.T
	site   conformance.Site
	fleet  string
	client *api.Client
	// plan is the body of the cluster.
	plan, fleetFields string
	// made is what the person has to delete at the end.
	made []api.URL
}

const absentPlan = `state: "absent"`

func newPerson(t *testing.T, site conformance.Site) *person {
	p := &person{t: t, site: site, fleet: "test-" + strings.ToLower(rand.Text()[:8])}
	connected, err := site.Connect()
	p.must(err)
	p.client = connected.(*provider).client
	t.Cleanup(func() {
		if p.plan != "" {
			p.plan = absentPlan
			p.converge()
		}
		for _, at := range slices.Backward(p.made) {
			p.remove(at)
		}
		p.must(connected.Close())
	})
	return p
}

func (p *person) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *person) edit(old, next string) {
	p.t.Helper()
	contains(p.t, p.plan, old)
	p.plan = strings.Replace(p.plan, old, next, 1)
}

// A tenant is the provider of a fleet that shares its project with other tests. Their clusters
// have the name of its own, which the planner would take for a rename of the fleet.
type tenant struct{ *provider }

func (t tenant) Observe(ctx context.Context, scope providers.Scope) (*providers.Snapshot, error) {
	snapshot, err := t.provider.Observe(ctx, scope)
	if snapshot != nil {
		snapshot.Namesakes = nil
	}
	return snapshot, err
}

func (p *person) open(*schema.Site) (providers.Provider, error) {
	connected, err := p.site.Connect()
	if err != nil {
		return nil, err
	}
	return tenant{connected.(*provider)}, nil
}

// run gives each command a new engine, as a new process would have.
func (p *person) run(command func(*reconcile.Engine, context.Context, reconcile.Revision) reconcile.Report) (report reconcile.ClusterReport) {
	p.t.Helper()
	text := fmt.Sprintf(`package plans
fleet: {name: %q, %s}
site: east: openstack: {cloud: "lab", externalNetwork: "public"}
cluster: edge: {site: "east", ready: "running", machine: {image: "rhcos", flavor: "m1.medium"}}
cluster: edge: {
%s
}`, p.fleet, p.fleetFields, p.plan)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	fleet := new(load.Loader).Load(ctx, load.Source{FS: fstest.MapFS{"plan.cue": {Data: []byte(text)}}, Dir: "."})
	if len(fleet.Errors()) > 0 {
		p.t.Fatal(fleet.Errors())
	}
	engine := reconcile.New(reconcile.Options{Open: p.open})
	whole := command(engine, ctx, reconcile.Revision{Fleet: fleet})
	p.must(whole.Sites[0].Err)
	return whole.Clusters[0]
}

func (p *person) sync() reconcile.ClusterReport { p.t.Helper(); return p.run((*reconcile.Engine).Sync) }
func (p *person) diff() reconcile.ClusterReport { p.t.Helper(); return p.run((*reconcile.Engine).Diff) }

// converge syncs, and demands an empty diff afterwards.
func (p *person) converge() reconcile.ClusterReport {
	p.t.Helper()
	if report := p.sync(); !report.Converged() {
		p.t.Fatalf("the sync left:\n%s", reportText(report))
	}
	report := p.diff()
	if !report.Converged() {
		p.t.Fatalf("the diff after a sync has:\n%s", reportText(report))
	}
	return report
}

// reportText returns a line for each action, error and note.
func reportText(report reconcile.ClusterReport) string {
	var lines []string
	for _, a := range report.Actions {
		line := fmt.Sprintf("%s %s: %s", a.Verb, a.Key, a.Reason)
		if a.Hold != nil {
			line += " HELD " + a.Hold.Message
		}
		lines = append(lines, line)
	}
	return strings.Join(slices.Concat(lines, report.Errors, report.Failures, report.Notes), "\n")
}

// expect demands a diff of so many actions, which tells of these things.
func (p *person) expect(actions int, parts ...string) {
	p.t.Helper()
	report := p.diff()
	if len(report.Actions) != actions {
		p.t.Errorf("want %d actions, got:\n%s", actions, reportText(report))
	}
	contains(p.t, reportText(report), parts...)
}

// byHand is the JSON of a request that a person sends, with fields that planctl never writes.
type byHand map[string]any

func (b byHand) body() (map[string]any, error) { return b, nil }

func collectionOf(item string) string { return strings.ReplaceAll(item, "_", "-") + "s" }

// make creates an item, such as a "security_group", that is not the fleet's.
func (p *person) make(item string, body byHand) (id string, at api.URL) {
	p.t.Helper()
	made, err := api.Create[neutronItem](p.t.Context(), p.client, api.Neutron.At(collectionOf(item)), item, byHand{item: body}.body)
	p.must(err)
	at = api.Neutron.At(collectionOf(item), made.ID)
	p.made = append(p.made, at)
	return made.ID, at
}

func (p *person) change(item, id string, body byHand) {
	p.t.Helper()
	p.must(p.client.Put(p.t.Context(), api.Neutron.At(collectionOf(item), id), byHand{item: body}.body))
}

func (p *person) remove(at api.URL) {
	p.t.Helper()
	_, err := p.client.Delete(context.Background(), at)
	p.must(err)
}

func (p *person) makeNetwork(cidr string, body byHand) (id string) {
	p.t.Helper()
	id, _ = p.make("network", body)
	p.make("subnet", byHand{"network_id": id, "cidr": cidr, "ip_version": 4})
	return id
}

func (p *person) makeFloatingIP(description string) floatingIP {
	p.t.Helper()
	nets, err := listTable[network](p.t.Context(), p.client, api.Neutron.At("networks").With("name", "public"), "networks")
	p.must(err)
	public, _ := networkListing{byID: nets}.external("public")
	id, _ := p.make("floatingip", byHand{"floating_network_id": public.ID, "description": description})
	return read[floatingIP](p, "floatingip", id)
}

// read returns an item that has to exist.
func read[T any](p *person, item, id string) T {
	p.t.Helper()
	result, found, err := api.Find[T](p.t.Context(), p.client, api.Neutron.At(collectionOf(item), id), item)
	if !found {
		p.t.Fatalf("%s %s is gone: %v", item, id, err)
	}
	return result
}

// objects returns the fleet's objects as they are now.
func (p *person) objects() providers.Needs {
	p.t.Helper()
	connected, err := p.site.Connect()
	p.must(err)
	snapshot, err := connected.Observe(p.t.Context(), providers.Scope{Fleet: p.fleet})
	p.must(err)
	p.must(connected.Close())
	return conformance.View{Snapshot: snapshot}.Needs()
}
