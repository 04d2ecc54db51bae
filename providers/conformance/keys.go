package conformance

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
)

// sealedKeys stands in for the planner's spec.
type sealedKeys struct {
	text string
	err  error
}

func (sealedKeys) Kind() providers.Kind    { return providers.KindKeys }
func (s sealedKeys) Seal() (string, error) { return s.text, s.err }

func isKeys(o providers.Object) bool { return o.Kind == providers.KindKeys }

// checkKeys fails unless a new process lists just these keys, by their IDs, with or without a plan.
func (d *Driver) checkKeys(key providers.Key, want map[string]string) {
	d.t.Helper()
	d.Restart()
	snapshot, err := d.Provider.Observe(d.t.Context(), providers.Scope{Fleet: d.Fleet})
	d.Must(err)
	got := map[string]string{}
	for _, o := range snapshot.Objects {
		got[o.ID] = o.Sealed
		if o.Key != key || o.Phase != providers.Ready || !cmp.Equal(o.Mark, providers.Mark{Fleet: d.Fleet, Cluster: d.Cluster.Name}) {
			d.t.Errorf("%s is %s, with the mark %+v", o.Key, o.Phase, o.Mark)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(snapshot.Records) > 0 {
		d.t.Errorf("the records are %+v, and the keys (-written +read):\n%s", snapshot.Records, diff)
	}
}

// testKeys stores two sets of keys under one name, of which one is as large as they get.
func testKeys(t *testing.T, site Site) {
	d, other := NewDriver(t, site, anyMachine(site), 0), NewDriver(t, site, anyMachine(site), 0)
	d.Look()
	r := providers.Resource{
		Key:  providers.Key{Kind: providers.KindKeys, Name: clusterName},
		Mark: providers.Mark{Fleet: d.Fleet, Cluster: clusterName}, Spec: sealedKeys{err: errors.New("no recipient")},
	}
	if _, err := d.Provider.Create(t.Context(), r, nil); !errors.Is(err, providers.ErrRefused) {
		t.Errorf("keys that cannot be sealed gave %v, want a refusal", err)
	}

	var made []providers.Object
	want := map[string]string{}
	for _, text := range []string{"-----BEGIN-----\n a+/= <\"&'>\\\n-----END-----\n", strings.Repeat(strings.Repeat("k", 63)+"\n", 512)} {
		r.Spec = sealedKeys{text: text}
		object := d.create(r, nil)
		made, want[object.ID] = append(made, object), text
	}
	d.checkKeys(r.Key, want)
	if slices.ContainsFunc(other.Look().Objects, isKeys) {
		t.Error("another fleet's keys show as ours")
	}

	for _, object := range made {
		if found, err := d.Provider.Exists(t.Context(), object); !found || err != nil {
			t.Errorf("asking for %s gave %v, %v", object.ID, found, err)
		}
		for range 2 { // repeating it is harmless
			_, err := d.Provider.Delete(t.Context(), object)
			d.Must(err)
		}
		if found, err := d.Provider.Exists(t.Context(), object); found || err != nil {
			t.Errorf("after a delete, asking for %s gave %v, %v", object.ID, found, err)
		}
		delete(want, object.ID)
		d.checkKeys(r.Key, want)
	}
}
