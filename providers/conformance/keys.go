package conformance

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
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
	d.checkListedKeys(key, want)
}

// checkListedKeys is checkKeys for the process at hand, which may have read some before.
func (d *Driver) checkListedKeys(key providers.Key, want map[string]string) {
	d.t.Helper()
	snapshot, err := d.Provider.Observe(d.t.Context(), providers.Scope{Fleet: d.Fleet})
	d.Must(err)
	got := map[string]string{}
	for _, o := range snapshot.Objects {
		got[o.ID] = brief(o.Sealed)
		if o.Key != key || o.Phase != providers.Ready || !cmp.Equal(o.Mark, providers.Mark{Fleet: d.Fleet, Cluster: d.Cluster.Name}) {
			d.t.Errorf("%s is %s, with the mark %+v", o.Key, o.Phase, o.Mark)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(snapshot.Records) > 0 {
		d.t.Errorf("the records are %+v, and the keys (-written +read):\n%s", snapshot.Records, diff)
	}
}

// brief stands for a text that may be too long to show.
func brief(text string) string {
	return fmt.Sprintf("%d bytes, %.40q, %x", len(text), text, sha256.Sum256([]byte(text)))
}

// SealedText returns so many bytes that look like sealed keys.
func SealedText(size int) string {
	return strings.Repeat(rand.Text()+strings.Repeat("k", 38)+"\n", size/64+1)[:size-1] + "\n"
}

// testKeys stores sets of keys under one name, from small ones to the largest.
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
	const awkward = "-----BEGIN-----\n a+/= <\"&'>\\\n-----END-----\n"
	for _, text := range []string{SealedText(providers.MaxSealed), awkward, SealedText(32 << 10), awkward + SealedText(600_000)} {
		r.Spec = sealedKeys{text: text}
		object := d.create(r, nil)
		made, want[object.ID] = append(made, object), brief(text)
	}
	d.checkKeys(r.Key, want)
	d.checkListedKeys(r.Key, want)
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
		d.checkListedKeys(r.Key, want)
		d.checkKeys(r.Key, want)
	}
}
