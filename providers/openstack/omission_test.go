package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// An omittingTransport can make the lists of servers, ports and volumes come back empty.
type omittingTransport struct {
	http.RoundTripper
	on atomic.Bool
}

var listOfParts = regexp.MustCompile(`/(servers/detail|ports|volumes/detail)$`)

func (b *omittingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.on.Load() && listOfParts.MatchString(r.URL.Path) {
		r = r.Clone(r.Context())
		r.URL.RawQuery = "name=nothing"
	}
	return b.RoundTripper.RoundTrip(r)
}

func TestARecordedServerOfADownCellHoldsItsClusterIfNothingNamesIt(t *testing.T) {
	obs := &observer{inventory: newInventory("acme", nil, &api.Session{}), stored: storedRecords{
		"edge": {Record: providers.Record{Cluster: "edge", Inventory: providers.Inventory{VMs: []string{"s1"}}}},
	}}
	vms := &serverListing{byID: table[server]{"s1": {ID: "s1", Status: "UNKNOWN"}}}
	if err := vms.complete(t.Context(), obs); err != nil {
		t.Fatal(err)
	}
	contains(t, fmt.Sprint(obs.records()[0].Unreadable), "server s1", "cell")
}

func TestOmittedNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { testOmittedNode(t, sandboxOptions(sandbox.New(sandbox.Options{}))) })
}

// testOmittedNode finds a node by the record alone, and then meets the volume that a writer without one would add.
func testOmittedNode(t *testing.T, options Options) {
	network := &omittingTransport{RoundTripper: cmp.Or(options.Transport, http.DefaultTransport)}
	options.Transport = network
	machine := fromImage
	machine.Disks = []schema.Disk{{Name: "data", Keep: true, Volume: schema.Volume{SizeGiB: 1}}}
	d := conformance.NewDriver(t, testSite(options), machine, 1)
	record, disk := d.Remember(), diskKey(worker.Name, "data")
	whole := d.Converge()
	blinkeredLook := func() conformance.View {
		network.on.Store(true)
		defer network.on.Store(false)
		return d.Look()
	}
	if vm := blinkeredLook().Object(worker); vm.ID != "" {
		t.Fatalf("the lists still show %+v", vm)
	}

	next := record.Record
	next.VMs = []string{uuid.NewString(), whole.Object(worker).ID}
	_, err := d.Provider.SwapRecord(t.Context(), &record, next)
	d.Must(err)
	view := blinkeredLook()
	for _, key := range []providers.Key{worker, portKey(worker.Name), disk} {
		if o := view.Object(key); o.ID != whole.Object(key).ID || o.Phase != providers.Ready {
			t.Errorf("%s is %+v", key, o)
		}
	}

	duplicate, err := d.Provider.Create(t.Context(), whole.Resource(disk), nil)
	d.Must(err)
	view = d.Until(func(v conformance.View) bool {
		return slices.ContainsFunc(v.Objects, func(o providers.Object) bool { return o.ID == duplicate.ID && o.Phase == providers.Failed })
	})
	request := providers.Request{Fleet: d.Fleet, Cluster: d.Cluster, Objects: view.Objects, Intents: []providers.Intent{{Name: worker.Name, Set: d.Set()}}}
	for range 2 {
		got := conformance.View{Expansion: view.Expander.Expand(request)}.Resource(disk)
		if want := whole.Resource(disk); !reflect.DeepEqual(got, want) {
			t.Errorf("beside its twin, the kept disk is to be %+v, not %+v", got, want)
		}
		slices.Reverse(request.Objects)
	}
}
