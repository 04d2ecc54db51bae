package openstack

import (
	"errors"
	"slices"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// sealedText is keys that are sealed already. Empty ones cannot be.
type sealedText string

func (sealedText) Kind() providers.Kind { return providers.KindKeys }

func (s sealedText) Seal() (string, error) {
	if s == "" {
		return "", errors.New("no recipient")
	}
	return string(s), nil
}

func keysOf(fleet string, text sealedText) providers.Resource {
	return providers.Resource{Key: providers.Key{Kind: providers.KindKeys, Name: "edge"}, Mark: providers.Mark{Fleet: fleet, Cluster: "edge"}, Spec: text}
}

func testKeysImage(t *testing.T, site conformance.Site) {
	for _, size := range []int{maxKeysProperty, maxKeysProperty + 1} {
		testKeysOfSize(t, site, size)
	}
}

func testKeysOfSize(t *testing.T, site conformance.Site, size int) {
	d := conformance.NewDriver(t, site, fromImage, 0)
	observe := func(fleet string) *providers.Snapshot {
		seen, err := d.Provider.Observe(t.Context(), providers.Scope{Fleet: fleet})
		d.Must(err)
		return seen
	}
	observe(d.Fleet)
	text := conformance.SealedText(size)
	made, err := d.Provider.Create(t.Context(), keysOf(d.Fleet, sealedText(text)), nil)
	d.Must(err)
	if seen := observe(d.Fleet); len(seen.Records) > 0 || len(seen.Objects) != 1 || seen.Objects[0].Sealed != text {
		t.Errorf("with no plan and no record there are %.200v and the records %v", seen.Objects, seen.Records)
	}
	if seen := observe(d.Fleet + "-other"); len(seen.Objects) > 0 {
		t.Errorf("another fleet has %.200v", seen.Objects)
	}
	// This is how earlier releases list the records.
	taken, err := api.List[image](t.Context(), clientOf(d), api.Glance.At("images").With("os_hidden", "true").With("planctl_fleet", d.Fleet), "images")
	if err != nil || len(taken) > 0 {
		t.Errorf("an earlier release takes %v for records: %v", taken, err)
	}

	for range 2 {
		d.Must(d.Provider.(providers.Adopter).Release(t.Context(), made))
	}
	left, _, err := api.Find[hiddenImage](t.Context(), clientOf(d), keysKind{}.url(made), "")
	d.Must(err)
	if size > maxKeysProperty {
		left.Sealed, err = downloadKeys(t.Context(), clientOf(d), left)
		d.Must(err)
	}
	if exists, err := d.Provider.Exists(t.Context(), made); exists || err != nil || left.Sealed != text {
		t.Errorf("released keys have %d bytes, and count as the cluster's: %v, %v", len(left.Sealed), exists, err)
	}
	_, err = clientOf(d).Delete(t.Context(), keysKind{}.url(made))
	d.Must(err)
}

func TestKeysCostNoRequest(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		d := conformance.NewDriver(t, p.site, fromImage, 0)
		if _, err := d.Provider.Create(t.Context(), keysOf(p.fleet, ""), nil); !errors.Is(err, providers.ErrRefused) || len(cloud.Writes()) > 0 {
			t.Errorf("keys that cannot be sealed gave %v, and %v", err, cloud.Writes())
		}
		made, err := d.Provider.Create(t.Context(), keysOf(p.fleet, "sealed"), nil)
		d.Must(err)
		cloud.ResetRequests()
		listed := p.objects()[made.Key]
		if asked := slices.DeleteFunc(cloud.Requests(), func(r sandbox.Request) bool { return r.Service != sandbox.Image }); len(asked) != 1 || listed.ID != made.ID {
			t.Errorf("finding %+v took %v", listed, asked)
		}
		_, err = d.Provider.Delete(t.Context(), listed)
		d.Must(err)
	})
}
