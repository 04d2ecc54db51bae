//go:build lab

package libvirt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/test/e2e/harness"
)

// loseAnswer has the relay lose the answer to the nth write from now on.
func loseAnswer(relay *harness.Relay, n int) {
	relay.Trap(func(uint32) bool { n--; return n == 0 })
}

// settle converges as the planner does, which deletes what has failed.
func settle(t *testing.T, d *conformance.Driver) conformance.View {
	for _, object := range d.Look().Objects {
		if object.Phase == providers.Failed {
			_, err := d.Provider.Delete(t.Context(), object)
			d.Must(err)
		}
	}
	return d.Converge()
}

// The connection breaks after each write of a node's creation and deletion in turn.
func TestLabAnyWriteMayBeTheLast(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	relay := l.Relay()
	l.site.URI = relay.URI
	d := l.driver(t, blank, 1)
	d.Converge()
	expectVolumes := func(want int, after string) {
		t.Helper()
		if volumes := l.Volumes(); len(volumes) != want {
			t.Fatalf("after %s the pool has %q", after, volumes)
		}
	}

	for n, cut := 1, true; cut; n++ {
		loseAnswer(relay, n)
		_, deleteErr := d.Provider.Delete(t.Context(), d.Look().Object(conformance.Node(0)))
		relay.Trap(nil)
		d.Set().Replicas = 0
		settle(t, d)
		expectVolumes(1, fmt.Sprintf("a delete that broke at write %d", n))

		d.Set().Replicas = 1
		view := d.Look()
		needs := view.Needs()
		address, err := d.Provider.Create(t.Context(), view.Resource(addressKey("edge-worker-0")), needs)
		d.Must(err)
		needs[address.Key] = address
		loseAnswer(relay, n)
		_, createErr := d.Provider.Create(t.Context(), view.Resource(conformance.Node(0)), needs)
		relay.Trap(nil)
		if errors.Is(createErr, providers.ErrRefused) {
			t.Fatalf("a create that broke at write %d claims to have had no effect: %v", n, createErr)
		}
		if vm := settle(t, d).Object(conformance.Node(0)); vm.Phase != providers.Ready {
			t.Fatalf("after a create that broke at write %d the node is %+v", n, vm)
		}
		expectVolumes(3, fmt.Sprintf("a create that broke at write %d", n))
		cut = createErr != nil || deleteErr != nil
		if !cut && n < 8 {
			t.Fatalf("only %d writes were seen", n-1)
		}
	}
}

func TestLabRecordWithLostAnswers(t *testing.T) {
	l := newLab(t)
	relay := l.Relay()
	l.site.URI = relay.URI
	d := conformance.NewDriver(t, l.conformance(blank), blank, 0)
	stored := d.Remember()
	// The first write makes the new copy, and the second deletes the old.
	for n := 1; n <= 2; n++ {
		loseAnswer(relay, n)
		next, err := d.Provider.SwapRecord(t.Context(), &stored, stored.Record)
		d.Must(err)
		if records := d.Look().Records; len(records) != 1 || records[0].Token != next.Token {
			t.Fatalf("wrote %+v, and read %+v", next, records)
		}
		stored = next
	}

	// The record is deleted while a swap is under way, which must not bring it back.
	relay.Trap(func(uint32) bool {
		l.Virsh("secret-undefine", stored.Token)
		return true
	})
	if _, err := d.Provider.SwapRecord(t.Context(), &stored, stored.Record); !errors.Is(err, providers.ErrConflict) || len(l.Records()) > 0 {
		t.Fatalf("a swap of a record that was deleted meanwhile gave %v, and left %q", err, l.Records())
	}
}

func TestLabRefusalsLeaveNothing(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	d := l.driver(t, blank, 1)
	d.Cluster.Network = schema.Network{Existing: "bridge:nosuchbridge"}
	_, err := d.Provider.Create(t.Context(), d.Look().Resource(conformance.Node(0)), nil)
	if !errors.Is(err, providers.ErrRefused) || !strings.Contains(err.Error(), "nosuchbridge") || len(l.Domains()) > 0 || len(l.Volumes()) != 1 {
		t.Errorf("a node that cannot start gave %v, and left %q", err, l.Inventory())
	}

	d.Cluster.Network = l.conformance(blank).Network
	before := d.Converge()
	_, err = d.Provider.Create(t.Context(), before.Resource(conformance.Node(0)), before.Needs())
	if vm := d.Look().Object(conformance.Node(0)); !errors.Is(err, providers.ErrRefused) || vm.ID != before.Object(vm.Key).ID || len(l.Volumes()) != 3 {
		t.Errorf("a repeated create gave %v, and left %q", err, l.Inventory())
	}
}

func TestLabChangesByHand(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	machine := blank
	machine.Disks = []schema.Disk{{Name: "data", Keep: true, Volume: schema.Volume{SizeGiB: 1}}}
	d := l.driver(t, machine, 1)
	first := d.Converge()
	node, disk := conformance.Node(0), providers.Key{Kind: kindVolume, Name: "edge-worker-0.data"}
	update := func(key providers.Key, field, want string) {
		t.Helper()
		view := d.Look()
		d.Must(d.Provider.Update(t.Context(), view.Object(key), view.Resource(key), []providers.Change{{Field: field, Effect: providers.InPlace}}, nil))
		if got, _ := d.Look().Object(key).Field(field); got != want {
			t.Errorf("after an update %s has %s %s, want %s", key, field, got, want)
		}
	}

	l.Virsh("autostart", "--disable", node.Name)
	update(node, fieldAutostart, "true")
	d.Set().Machine.Disks[0].SizeGiB = 2
	update(disk, fieldSize, "2")

	l.Virsh("destroy", node.Name)
	if vm := d.Look().Object(node); vm.Phase != providers.Stopped || vm.Unfinished != "" {
		t.Errorf("a node that a person stopped is %+v", vm)
	}
	l.Virsh("setmaxmem", node.Name, "256M", "--config")
	want := []providers.Change{{Field: "memoryMiB", From: "256", To: "128", Effect: providers.Resize}}
	if changes, err := d.Drift(d.Look(), 0); !slices.Equal(changes, want) || err != nil {
		t.Errorf("a resize by hand gave %v, %v", changes, err)
	}

	l.Virsh("undefine", node.Name)
	view := d.Look()
	for key := range maps.Keys(view.Needs()) {
		if view.Resource(key).Name == "" {
			t.Errorf("%s would be deleted before the node has a new VM", key)
		}
	}
	second := d.Converge()
	if second.Object(disk).ID != first.Object(disk).ID || second.Object(node).ID == first.Object(node).ID || len(l.Volumes()) != 4 {
		t.Errorf("after the node came back the pool has %q", l.Volumes())
	}
	if gone, err := d.Provider.Delete(t.Context(), first.Object(node)); !gone || err != nil || len(l.Domains()) != 1 {
		t.Errorf("deleting the old VM gave %v, %v, and left %q", gone, err, l.Domains())
	}
}

func TestLabAPoolThatAnotherHostUsesIsRefused(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	d := l.driver(t, blank, 1)
	theirs := part{nodeMark(d.Fleet, "edge", "edge-worker-1"), rootPart, host{Name: "another"}.newInstanceID()}.volume()
	l.Virsh("vol-create-as", l.site.Pool, theirs, "1M")
	_, err := d.Provider.Observe(t.Context(), providers.Scope{Fleet: d.Fleet})
	l.Virsh("vol-delete", theirs, l.site.Pool)
	if err == nil || !strings.Contains(err.Error(), theirs+", which was made on another host") {
		t.Errorf("a pool with another host's disk gave %v", err)
	}
}

func TestLabAStartOutlastsAShutdownUnderWay(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	d := l.driver(t, blank, 1)
	node, power := conformance.Node(0), d.Provider.(providers.PowerSwitch)
	vm := d.Converge().Object(node)
	d.Must(power.ShutDown(t.Context(), vm))
	d.Must(power.Start(t.Context(), vm))
	l.Virsh("destroy", node.Name) // The guest has finished what it was asked.
	if after := d.Converge().Object(node); after.ID != vm.ID || after.Phase != providers.Ready {
		t.Errorf("the start has left %+v", after)
	}
}
