package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	clusterName = "edge"

	poll     = 250 * time.Millisecond
	patience = 10 * time.Minute
)

// A Driver calls a provider as the executor does, for one cluster of workers and with no
// guard. Any error ends the test. A provider's own tests use it too.
type Driver struct {
	Provider providers.Provider
	Fleet    string
	Cluster  *schema.Cluster
	// Amend, if set, changes each node's intent.
	Amend func(*providers.Intent)

	t    *testing.T
	site Site
}

// NewDriver plans a cluster "edge" in a new fleet, and tears it down when the test ends.
func NewDriver(t *testing.T, site Site, machine schema.Machine, workers int) *Driver {
	d := &Driver{t: t, site: site, Fleet: "test-" + strings.ToLower(rand.Text()[:8])}
	d.Cluster = &schema.Cluster{Name: clusterName, Network: site.Network, Sets: []*schema.NodeSet{
		{Name: "worker", Role: schema.RoleWorker, Replicas: workers, Machine: machine},
	}}
	if site.Plan != nil {
		site.Plan(d.Cluster)
	}
	d.Edit(func(*schema.Machine) {})
	d.Restart()
	t.Cleanup(func() {
		d.Teardown()
		d.Must(d.Provider.Close())
	})
	return d
}

// Must ends the test on an error.
func (d *Driver) Must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// Restart replaces the provider, as a new process would.
func (d *Driver) Restart() {
	if d.Provider != nil {
		d.Must(d.Provider.Close())
	}
	provider, err := d.site.Connect()
	d.Must(err)
	d.Provider = provider
}

// Set returns the set of workers.
func (d *Driver) Set() *schema.NodeSet { return d.Cluster.Sets[0] }

// Edit changes the set's machine, and its inputs to match.
func (d *Driver) Edit(change func(*schema.Machine)) {
	m := &d.Set().Machine
	change(m)
	values := map[string]string{
		"image": m.Image, "flavor": m.Flavor,
		"cpus": strconv.Itoa(m.CPUs), "memoryMiB": strconv.Itoa(m.MemoryMiB), "diskGiB": strconv.Itoa(m.DiskGiB),
		"rootVolume": "",
	}
	if m.RootVolume != nil {
		values["rootVolume"] = fmt.Sprint(*m.RootVolume)
	}
	if len(m.Disks) > 0 {
		values["disks"] = fmt.Sprint(m.Disks)
	}
	m.Inputs = nil
	for _, field := range slices.Sorted(maps.Keys(values)) {
		m.Inputs = append(m.Inputs, schema.Input{Field: field, Value: cmp.Or(strings.TrimPrefix(values[field], "0"), schema.Undeclared)})
	}
}

// Node returns the key of a worker.
func Node(index int) providers.Key {
	return providers.Key{Kind: providers.KindNode, Name: clusterName + "-worker-" + strconv.Itoa(index)}
}

// Look observes the site and expands the cluster.
func (d *Driver) Look() View {
	d.t.Helper()
	snapshot, err := d.Provider.Observe(context.Background(), providers.Scope{Fleet: d.Fleet, Clusters: []*schema.Cluster{d.Cluster}})
	d.Must(err)
	request := providers.Request{Fleet: d.Fleet, Cluster: d.Cluster, Now: cmp.Or(snapshot.Now, time.Now())}
	request.Objects = slices.DeleteFunc(slices.Clone(snapshot.Objects), isKeys) // as the planner does
	for _, set := range d.Cluster.Sets {
		for _, name := range d.Cluster.FreeNames(set, set.Replicas, nil) {
			node := providers.Intent{Name: name, Set: set, Serves: true}
			if d.Amend != nil {
				d.Amend(&node)
			}
			request.Intents = append(request.Intents, node)
		}
	}
	view := View{Snapshot: snapshot}
	if manager, ok := snapshot.Expander.(providers.SetManager); ok {
		view.setsKey, view.sets = manager.Sets(d.Cluster)
		request.Intents = nil
	}
	view.Expansion = snapshot.Expander.Expand(request)
	return view
}

// Until looks again and again until done is true, and returns that view.
func (d *Driver) Until(done func(View) bool) View {
	d.t.Helper()
	for start := time.Now(); ; {
		began := time.Now()
		view := d.Look()
		// A lab shares its cores between answering and building.
		rest := max(poll, 2*time.Since(began))
		if done(view) {
			return view
		}
		time.Sleep(rest)
		if time.Since(start) > patience {
			d.t.Fatalf("still waiting after %v, with %+v", patience, view.Objects)
		}
	}
}

// Converge creates and deletes until all that the cluster needs is ready, and nothing else exists.
func (d *Driver) Converge() View {
	d.t.Helper()
	return d.Until(d.Step)
}

// Step makes the writes that a view allows, and reports whether the cluster was at rest.
// It neither resizes nor replaces a node itself.
func (d *Driver) Step(view View) (atRest bool) {
	d.t.Helper()
	ctx, objects := context.Background(), view.Needs()
	atRest = view.setsSettled()
	for _, object := range view.writable() {
		wanted := view.Resource(object.Key).Name != "" && view.Resource(object.Key).Unusable == ""
		needed := slices.ContainsFunc(view.Objects, func(o providers.Object) bool { return slices.Contains(o.Needs, object.Key) })
		switch {
		case !wanted && !needed && object.Phase != providers.Deleting && object.Phase != providers.Building:
			_, err := d.Provider.Delete(ctx, object)
			d.Must(err)
		case wanted && object.Unfinished != "":
			d.Must(d.Provider.Update(ctx, object, view.Resource(object.Key), nil, objects))
		case wanted && object.Phase == providers.Ready && d.update(view, object, objects):
			atRest = false
		}
		atRest = atRest && wanted && object.Phase == providers.Ready && object.Unfinished == ""
	}
	// What is ready when created is used at once, so go round until nothing more can be made.
	for made := true; made; {
		made = false
		for _, resource := range view.Resources {
			if objects[resource.Key].ID != "" {
				continue
			}
			atRest = false
			if !slices.ContainsFunc(resource.Needs, func(k providers.Key) bool {
				return objects[k].Phase != providers.Ready || view.Resource(k).Unusable != ""
			}) {
				objects[resource.Key], made = d.create(resource, objects), true
			}
		}
	}
	return atRest
}

// update reports whether an object differs in what changes in place, or in the sets that it manages.
// It writes if the needs are ready.
func (d *Driver) update(view View, object providers.Object, objects providers.Needs) bool {
	d.t.Helper()
	resource := view.Resource(object.Key)
	var changes []providers.Change
	for _, field := range resource.Fields {
		if value, told := object.Field(field.Name); told && value != field.Value && field.Effect == providers.InPlace {
			changes = append(changes, field.ChangeFrom(value))
		}
	}
	differs := len(changes) > 0 || object.Key == view.setsKey && len(d.differingSets(view)) > 0
	if differs && !slices.ContainsFunc(resource.Needs, func(k providers.Key) bool { return objects[k].Phase != providers.Ready }) {
		d.Must(d.Provider.Update(context.Background(), object, resource, changes, objects))
	}
	return differs
}

// differingSets returns the managed sets that a write would change.
func (d *Driver) differingSets(view View) []providers.ManagedSet {
	return slices.DeleteFunc(slices.Clone(view.sets), func(set providers.ManagedSet) bool {
		planned := 0
		if plan := d.Cluster.Set(set.Name); plan != nil {
			planned = plan.Replicas
		}
		return set.Replicas == planned && set.Moves == 0 && len(set.Changes) == 0
	})
}

func (d *Driver) create(resource providers.Resource, objects providers.Needs) providers.Object {
	d.t.Helper()
	needs := providers.Needs{}
	for _, key := range resource.Needs {
		needs[key] = objects[key]
	}
	object, err := d.Provider.Create(context.Background(), resource, needs)
	d.Must(err)
	if object.Key != resource.Key || object.ID == "" || object.Phase == "" || object.Mark.Cluster != resource.Mark.Cluster {
		d.t.Fatalf("creating %s returned %+v", resource.Key, object)
	}
	return object
}

// drift returns how a worker differs from the set's machine.
func (d *Driver) drift(view View, worker providers.Object) ([]providers.Change, error) {
	return view.Expander.Drift(d.Cluster, d.Set(), worker)
}

// Drift is drift for the worker with an index.
func (d *Driver) Drift(view View, index int) ([]providers.Change, error) {
	return d.drift(view, view.Object(Node(index)))
}

// Teardown deletes the cluster's objects and its record.
func (d *Driver) Teardown() {
	d.t.Helper()
	d.Cluster.Absent, d.Set().Replicas = true, 0
	for _, record := range d.Converge().Records {
		if record.Unreadable == nil {
			d.Must(d.Provider.DeleteRecord(context.Background(), record))
		}
	}
	d.purge()
}

func (d *Driver) purge() {
	if d.site.Purge != nil {
		d.site.Purge()
	}
}

// Remember writes the kinds that the cluster needs into a first record, as the planner
// does before it creates any. Without that, a provider may not list them at teardown.
func (d *Driver) Remember() providers.StoredRecord {
	d.t.Helper()
	record := providers.Record{Fleet: d.Fleet, Cluster: d.Cluster.Name}
	for _, resource := range d.Look().Resources {
		if !slices.Contains(record.Kinds, resource.Kind) {
			record.Kinds = append(record.Kinds, resource.Kind)
		}
	}
	stored, err := d.Provider.SwapRecord(context.Background(), nil, record)
	d.Must(err)
	return stored
}
