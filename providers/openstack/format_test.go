package openstack

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// inFormat2 returns a mark of format 1 as it is written now. Only the number differs.
func inFormat2(text string) string { return strings.Replace(text, "planctl/1 ", "planctl/2 ", 1) }

// TestFormat1 reads what the first release wrote into people's clouds. The fixture never changes.
func TestFormat1(t *testing.T) {
	var fixture struct {
		Network, Port, Volume, Named, FirstRecordID string
		Server                                      metadata
		Record                                      recordCopy
	}
	data, err := os.ReadFile("testdata/format1.json")
	if err == nil {
		err = json.Unmarshal(data, &fixture)
	}
	if err != nil {
		t.Fatal(err)
	}
	cluster := providers.Mark{Fleet: "acme", Cluster: "edge"}
	node := providers.Mark{Fleet: "acme", Cluster: "edge", Set: "worker", Node: worker.Name}
	for text, resource := range map[string]providers.Resource{
		fixture.Network: {Key: networkKey("edge"), Mark: cluster},
		fixture.Port:    {Key: portKey(worker.Name), Mark: node},
		fixture.Volume:  {Key: rootVolumeKey(worker.Name), Mark: node},
		fixture.Named:   {Key: providers.Key{Name: "tcp 22 from 10.0.0.0/8"}, Mark: cluster},
	} {
		m, ok := parseMark(text + " (a person's note)")
		if !ok || !m.readable() || m.name != resource.Name || !cmp.Equal(m.Mark, resource.Mark) || markText(resource) != inFormat2(text) {
			t.Errorf("%q reads as %+v, and is written as %q", text, m, markText(resource))
		}
	}
	node.Role, node.Inputs = schema.RoleWorker, fixture.Server.inputs()
	fixture.Server[markKey] = inFormat2(fixture.Server[markKey])
	if diff := cmp.Diff(fixture.Server, markMetadata(providers.Resource{Key: worker, Mark: node})); diff != "" {
		t.Errorf("a server's metadata (-fixture +written):\n%s", diff)
	}
	if r := fixture.Record.stored(); r.Unreadable != nil || r.Generation != 7 || !r.BootstrapEnded || len(r.Kinds) != 1 ||
		!slices.Equal(r.Shared, []providers.Reference{{Kind: kindRouter, Name: "edge", ID: "r1"}}) || r.Written.IsZero() {
		t.Errorf("the record reads as %+v", r)
	}
	if id := firstRecordID("project", "acme", "edge", 0); id != fixture.FirstRecordID {
		t.Errorf("the first record's ID is %s", id)
	}
}

func TestNewerMark(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		vm := r.Converge().Object(worker)
		text := r.cloud.Servers()[0].Metadata[markKey]
		r.Must(setMetadata(t.Context(), clientOf(r.Driver), vm, metadata{markKey: strings.Replace(text, "planctl/2", "planctl/3", 1)}))
		view := r.Look()
		if len(view.Objects) > 0 || view.Records[0].Unreadable == nil {
			t.Errorf("the cluster is not left alone: %+v, %+v", view.Objects, view.Records)
		}
		for _, resource := range view.Resources {
			contains(t, resource.Fault, "upgrade planctl")
		}
		r.Must(setMetadata(t.Context(), clientOf(r.Driver), vm, metadata{markKey: text}))
	})
}

func TestNewerRecord(t *testing.T) {
	simulate(t, fromImage, 0, func(t *testing.T, r rig) {
		_, next := imagesOf(r.Look().Records[0])
		r.Must(clientOf(r.Driver).Post(t.Context(), api.Glance.At("images"), recordImage{
			ID: next, Name: recordName(r.Fleet, "edge"), Fleet: r.Fleet, Cluster: "edge", Generation: "2", Record: `{"version":3}`,
		}.createOptions().ToImageCreateMap, nil))
		view := r.Look()
		record := view.Records[0]
		if record.Unreadable == nil || len(view.Objects) > 0 {
			t.Fatalf("the cluster is not left alone: %+v, %+v", record, view.Objects)
		}
		contains(t, record.Unreadable.Error(), "upgrade planctl")
		r.cloud.ResetRequests()
		_, swapErr := r.Provider.SwapRecord(t.Context(), &record, record.Record)
		_, firstErr := r.Provider.SwapRecord(t.Context(), nil, record.Record)
		if deleteErr := r.Provider.DeleteRecord(t.Context(), record); swapErr == nil || firstErr == nil || deleteErr == nil || len(r.cloud.Writes()) > 0 {
			t.Errorf("got %v, %v and %v after %v", swapErr, firstErr, deleteErr, r.cloud.Writes())
		}
	})
}

func TestMarkOfAnotherProject(t *testing.T) {
	inv := newInventory("acme", nil, &api.Session{Project: "ours"})
	shared := neutronItem{ID: "n", ProjectID: "theirs", Description: "planctl/1 fleet=acme cluster=edge"}
	if _, ours := shared.claim(inv, kindNetwork); ours {
		t.Error("a network that another project shares counts as ours")
	}
}
