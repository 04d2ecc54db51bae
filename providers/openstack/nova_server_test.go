package openstack

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

var worker = conformance.Node(0)

func (r rig) untilPhase(phase providers.Phase) providers.Object {
	return r.Until(func(v conformance.View) bool { return v.Object(worker).Phase == phase }).Object(worker)
}

func TestPhases(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.cloud.SetQuirks(sandbox.Quirks{BuildOutcome: func(string) sandbox.BuildOutcome { return sandbox.NoValidHost }})
		r.Step(r.Look())
		if vm := r.untilPhase(providers.Building); !slices.Contains(vm.Needs, portKey(worker.Name)) {
			t.Errorf("a server that is building needs only %v", vm.Needs)
		}
		failed := r.untilPhase(providers.Failed)
		contains(t, failed.Detail, "No valid host")
		r.cloud.SetQuirks(sandbox.Quirks{})
		_, err := r.Provider.Delete(t.Context(), failed)
		r.Must(err)
		r.Converge()
		r.Must(r.cloud.StopServer(worker.Name))
		r.untilPhase(providers.Stopped)
		r.Must(r.cloud.BreakServer(worker.Name, "the host is down"))
		broken := r.untilPhase(providers.Broken)
		if broken.Detail != "the host is down" || !broken.HoldsData {
			t.Errorf("got %+v", broken)
		}
		_, err = r.Provider.Delete(t.Context(), broken)
		r.Must(err)
		r.untilPhase(providers.Deleting)
	})
}

func TestPartialListings(t *testing.T) {
	simulate(t, fromVolume, 2, func(t *testing.T, r rig) {
		whole := r.Converge()
		for _, kinds := range [][]string{
			{"server"}, {"port"}, {"volume"}, {"subnet"}, {"network"},
			{"server", "volume"}, {"server", "port"}, {"port", "volume", "subnet", "network"},
		} {
			r.cloud.SetQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool { return slices.Contains(kinds, item.Kind) }})
			if view := r.Look(); len(view.Objects) != len(whole.Objects) || view.Object(worker).Phase != providers.Ready {
				t.Errorf("with no %s listed, there are %+v", kinds, view.Objects)
			}
		}
		r.cloud.SetQuirks(sandbox.Quirks{})
	})
}

// The lists are read at once, so one that watches another writer may get them from different times.
func TestASubnetNewerThanTheListOfNetworksIsAdmitted(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.Cluster.Firewall = true
		view := r.Converge()
		inv := view.Expander.(*inventory)
		intent := providers.Intent{Name: worker.Name, Set: r.Cluster.Sets[len(r.Cluster.Sets)-1], Serves: true}
		groups := func() []providers.Resource {
			all := inv.Expand(providers.Request{Fleet: r.Fleet, Cluster: r.Cluster, Objects: view.Objects, Intents: []providers.Intent{intent}})
			return slices.DeleteFunc(all.Resources, func(r providers.Resource) bool { return r.Kind != kindSecurityGroup })
		}
		want := groups()
		listed := listingOf[networkListing](inv).byID
		for id, n := range listed {
			n.Subnets = nil
			listed[id] = n
		}
		if got := groups(); len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("the groups are %+v, want %+v", got, want)
		}
	})
}

func TestSoftDeletedServer(t *testing.T) {
	simulate(t, fromVolume, 1, func(t *testing.T, r rig) {
		r.cloud.SetQuirks(sandbox.Quirks{SoftDelete: 24 * time.Hour})
		_, err := r.Provider.Delete(t.Context(), r.Converge().Object(worker))
		r.Must(err)
		contains(t, r.untilPhase(providers.Broken).Detail, "soft-deleted")
		r.Teardown()
		if left := r.cloud.Inventory(); len(left) > 0 {
			t.Errorf("teardown left %+v", left)
		}
	})
}

func TestServerStates(t *testing.T) {
	at := func(minute int) api.Time { return api.Time{Time: time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC)} }
	mark := providers.Mark{Fleet: "acme", Cluster: "edge", Set: "worker", Node: worker.Name}
	marked := markMetadata(providers.Resource{Key: worker, Mark: mark})
	holder := server{ID: "holder", Status: statusActive, Created: at(30), Metadata: marked}
	for name, c := range map[string]struct {
		servers []server
		want    providers.Phase // of the last
	}{
		"loser of a race":   {[]server{holder, {ID: "b", Status: statusActive, Created: at(30), Metadata: marked}}, providers.Failed},
		"older twin":        {[]server{holder, {ID: "b", Status: statusActive, Created: at(1), Metadata: marked}}, providers.Broken},
		"cell down":         {[]server{{ID: "holder", Status: "UNKNOWN"}}, providers.Unknown},
		"a person's resize": {[]server{{ID: "holder", Status: statusVerifyResize, Metadata: marked}}, providers.Unknown},
	} {
		inv := newInventory("acme", nil, &api.Session{})
		p := port{neutronItem: neutronItem{ID: "p", Description: marked[markKey]}, DeviceID: "holder", DeviceOwner: "compute:nova"}
		vms := &serverListing{byID: table[server]{}}
		for _, vm := range c.servers {
			vms.byID[vm.ID] = vm
		}
		inv.listings[kindPort], inv.listings[providers.KindNode] = portListing{table[port]{"p": p}}, vms
		vms.index(inv, map[string]string{"holder": marked[markKey]})
		objects := inv.collect()
		i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.ID == c.servers[len(c.servers)-1].ID })
		if i < 0 || objects[i].Key != worker || objects[i].Phase != c.want || objects[i].Unfinished != "" {
			t.Errorf("%s: got %+v, want a node that is %s", name, objects, c.want)
		}
	}
}

func TestChangesInTheCloudReplaceNothing(t *testing.T) {
	for _, machine := range []schema.Machine{fromImage, fromVolume} {
		simulate(t, machine, 1, func(t *testing.T, r rig) {
			r.Converge()
			check := func(what string) conformance.View {
				view := r.Look()
				if changes, err := r.Drift(view, 0); len(changes) > 0 || err != nil {
					t.Errorf("after %s: %v, %v", what, changes, err)
				}
				return view
			}
			r.cloud.AddImage("rhcos")
			r.cloud.AddFlavor("m1.smaller", 2, 4096, 20)
			contains(t, check("a second image").Resource(worker).Fault, `2 images are named "rhcos": use one of the IDs`)
			r.Must(r.cloud.DeleteImage("rhcos"))
			check("a new upload")
			r.Must(r.cloud.DeleteImage("rhcos"))
			check("the image's deletion")
		})
	}
}

func TestImageTooLarge(t *testing.T) {
	inv := &inventory{
		images:  imageCatalog{"1": {ID: "1", Name: "big", Status: "active", VirtualSize: 16 << 30}},
		site:    &schema.OpenStackSite{},
		flavors: []flavor{{ID: "1", Name: "tiny", size: size{1, 512, 1}}, {ID: "2", Name: "large", size: size{4, 8192, 40}}},
	}
	contains(t, inv.resolve(schema.Machine{Image: "big", Flavor: "tiny"}).fault(), "16 GiB", "use one of large")
	contains(t, inv.resolve(schema.Machine{Image: "big", RootVolume: &schema.Volume{SizeGiB: 10}}).fault(), "raise rootVolume.sizeGiB")
	if m := inv.resolve(schema.Machine{Image: "big", CPUs: 1}); m.flavor.Name != "large" || m.fault() != "" {
		t.Errorf("the smallest flavor that holds the image is %+v", m)
	}
}

func TestSizeDrift(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		vm := r.Converge().Object(worker)
		check := func(machine schema.Machine, want ...providers.Change) {
			t.Helper()
			r.Edit(func(m *schema.Machine) { *m = machine })
			if got, err := r.Drift(r.Look(), 0); !slices.Equal(got, want) || err != nil {
				t.Errorf("%+v gave %v, %v; want %v", machine, got, err, want)
			}
		}
		check(schema.Machine{Image: "rhcos", CPUs: 2, MemoryMiB: 8000})
		check(schema.Machine{Image: "rhcos", Flavor: "m1.tiny"}, providers.Change{Field: "flavor", From: "m1.medium", To: "m1.tiny", Effect: providers.Recreate})

		large := schema.Machine{Image: "rhcos", Flavor: "m1.large"}
		check(large, providers.Change{Field: "flavor", From: "m1.medium", To: "m1.large", Effect: providers.Resize})
		r.Must(postAction(t.Context(), clientOf(r.Driver), vm, resizeAction(r.Look().Resource(worker).Spec.(*serverSpec).Flavor.ID)))
		time.Sleep(time.Minute)
		r.Must(postAction(t.Context(), clientOf(r.Driver), vm, confirmResizeAction))
		r.untilPhase(providers.Ready)
		check(large)
		check(fromImage, providers.Change{Field: "flavor", From: "m1.large", To: "m1.medium", Effect: providers.Recreate})
	})
}

// resizeStep makes the next write of a resize in a new process, and reports whether none was left.
func (r rig) resizeStep(t *testing.T) (done bool, err error) {
	time.Sleep(time.Second)
	r.Restart()
	view := r.Look()
	changes, err := r.Drift(view, 0)
	vm := view.Object(worker)
	if err != nil || len(changes) == 0 && vm.Unfinished == "" {
		return err == nil, err
	}
	return false, r.Provider.Update(t.Context(), vm, view.Resource(worker), changes, view.Needs())
}

func TestResizeSurvivesAnyLostWrite(t *testing.T) {
	const writes = 4
	for step := range 2 * writes {
		simulate(t, fromImage, 1, func(t *testing.T, r rig) {
			r.Converge()
			r.Edit(func(m *schema.Machine) { m.Flavor = "m1.large" })
			seen := 0
			r.during(func(request sandbox.Request) sandbox.Fault {
				if !request.IsWrite() {
					return sandbox.Fault{}
				}
				seen++
				return sandbox.Fault{Drop: seen == 1+step/2, AfterEffect: step%2 == 1}
			}, "", func() {
				for range 2 * writes {
					_, _ = r.resizeStep(t)
				}
			})
			vm := r.cloud.Servers()[0]
			if vm.Status != statusActive || vm.Flavor != "m1.large" || vm.Metadata[inputPrefix+"flavor"] != "m1.large" || vm.Metadata[resizeKey] != "" {
				t.Errorf("step %d left %+v", step, vm)
			}
		})
	}
}

func TestFailedResizeStops(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.Converge()
		r.Edit(func(m *schema.Machine) { m.Flavor = "m1.large" })
		var err error
		try := func() {
			for range 10 {
				_, err = r.resizeStep(t)
			}
		}
		r.during(sandbox.Always("/action", sandbox.Fault{Status: 403, Message: "Quota exceeded"}), "", try)
		if !errors.Is(err, providers.ErrRefused) {
			t.Fatalf("a refused resize gave %v", err)
		}
		contains(t, err.Error(), "Quota exceeded")

		if tries := r.during(sandbox.Always("/action", sandbox.Fault{Drop: true}), "/action", try); tries != maxResizes || err == nil {
			t.Fatalf("a resize without effect was tried %d times, and gave %v", tries, err)
		}
		contains(t, err.Error(), "did not resize edge-worker-0 to m1.large in 3 tries")

		r.Cluster.PublicHash = "changed"
		try()
		if done, err := r.resizeStep(t); !done {
			t.Errorf("under a changed plan the resize is not done: %v", err)
		}
	})
}
