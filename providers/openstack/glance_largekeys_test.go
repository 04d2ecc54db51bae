package openstack

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

const keysUpload, keysDownload = `^PUT .*/file`, `^GET .*/file`

var largeKeys = sealedText(conformance.SealedText(100_000))

func withLargeKeys(t *testing.T, test func(*testing.T, *sandbox.Cloud, *conformance.Driver)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sandbox.New(sandbox.Options{})
		test(t, cloud, conformance.NewDriver(t, testSite(sandboxOptions(cloud)), fromImage, 0))
	})
}

// listedKeys observes without a plan, and returns the one object of keys, if there is one.
func listedKeys(t *testing.T, d *conformance.Driver, only ...string) providers.Object {
	t.Helper()
	seen, err := d.Provider.Observe(t.Context(), providers.Scope{Fleet: d.Fleet, Only: only})
	d.Must(err)
	return conformance.View{Snapshot: seen}.Object(keysOf(d.Fleet, "").Key)
}

func TestLargeKeysAreDownloadedOnce(t *testing.T) {
	withLargeKeys(t, func(t *testing.T, cloud *sandbox.Cloud, d *conformance.Driver) {
		made, err := d.Provider.Create(t.Context(), keysOf(d.Fleet, largeKeys), nil)
		d.Must(err)
		for _, step := range []struct {
			only      []string
			phase     providers.Phase
			downloads int
		}{{[]string{"other"}, providers.Unknown, 0}, {[]string{"edge"}, providers.Ready, 1}, {nil, providers.Ready, 0}} {
			cloud.ResetRequests()
			keys := listedKeys(t, d, step.only...)
			asked := slices.DeleteFunc(cloud.Requests(), func(r sandbox.Request) bool { return !strings.HasSuffix(r.Path, "/file") })
			if keys.Phase != step.phase || (keys.Sealed == string(largeKeys)) != (step.phase == providers.Ready) || len(asked) != step.downloads {
				t.Errorf("for %v the keys are %s with %d bytes, after %v", step.only, keys.Phase, len(keys.Sealed), asked)
			}
		}
		_, err = d.Provider.Delete(t.Context(), made)
		d.Must(err)
		if listedKeys(t, d).ID != "" || len(*d.Provider.(*provider).lastKeys.Load()) > 0 {
			t.Error("deleted keys are remembered")
		}
	})
}

func TestKeysThatCannotBeDownloadedAreUnknown(t *testing.T) {
	for detail, fault := range map[string]sandbox.Fault{
		"answered 503": {Status: http.StatusServiceUnavailable},
		"answered 404": {Status: http.StatusNotFound},
		"the 0 bytes":  {Status: http.StatusNoContent},
		"timed out":    {Delay: time.Hour},
	} {
		withLargeKeys(t, func(t *testing.T, cloud *sandbox.Cloud, d *conformance.Driver) {
			made, err := d.Provider.Create(t.Context(), keysOf(d.Fleet, largeKeys), nil)
			d.Must(err)
			mend, began := cloud.Intercept(sandbox.Always(keysDownload, fault)), time.Now()
			keys := listedKeys(t, d)
			if keys.ID != made.ID || keys.Phase != providers.Unknown || keys.Sealed != "" || time.Since(began) > keysPatience {
				t.Errorf("%s: after %v the keys are %.300v", detail, time.Since(began), keys)
			}
			if fault.Status != http.StatusNoContent { // The sandbox gives any fault a body.
				contains(t, keys.Detail, detail)
			}
			contains(t, keys.Detail, made.ID)
			mend()
			if keys := listedKeys(t, d); keys.Phase != providers.Ready || keys.Sealed != string(largeKeys) {
				t.Errorf("%s: once Glance is mended the keys are %s: %s", detail, keys.Phase, keys.Detail)
			}
		})
	}
}

func TestAFailedUploadOfKeys(t *testing.T) {
	for name, c := range map[string]struct {
		upload  sandbox.Fault
		deletes bool
		// left is the phase of what stays, if anything does.
		left providers.Phase
		says string
	}{
		"over the quota":         {sandbox.Fault{Status: http.StatusRequestEntityTooLarge}, true, "", "quota in Glance"},
		"its answer is lost":     {sandbox.Fault{Drop: true, AfterEffect: true}, true, "", "no answer"},
		"and no delete":          {sandbox.Fault{Status: http.StatusForbidden}, false, providers.Failed, "answered 403"},
		"unanswered and no more": {sandbox.Fault{Drop: true, AfterEffect: true}, false, providers.Ready, "no answer"},
	} {
		withLargeKeys(t, func(t *testing.T, cloud *sandbox.Cloud, d *conformance.Driver) {
			defer cloud.Intercept(sandbox.Always(keysUpload, c.upload))()
			if !c.deletes {
				defer cloud.Intercept(sandbox.Always(`^DELETE `, sandbox.Fault{Status: http.StatusForbidden}))()
			}
			_, err := d.Provider.Create(t.Context(), keysOf(d.Fleet, largeKeys), nil)
			if err == nil || errors.Is(err, providers.ErrRefused) != c.deletes || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: the create gave %v", name, err)
			}
			if keys := listedKeys(t, d); keys.Phase != c.left || (keys.Sealed != "") != (c.left == providers.Ready) {
				t.Errorf("%s: the keys are %q, with %d bytes", name, keys.Phase, len(keys.Sealed))
			}
		})
	}
}

// testKeysWithoutData has what a kill between the two writes leaves.
func testKeysWithoutData(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 0)
	image, err := api.Create[hiddenImage](t.Context(), clientOf(d), api.Glance.At("images"), "",
		byHand{"os_hidden": true, markKey: markText(keysOf(d.Fleet, "")), "planctl_keys_sha256": keysHash([]byte(largeKeys))}.body)
	d.Must(err)
	keys := listedKeys(t, d)
	if exists, err := d.Provider.Exists(t.Context(), keys); keys.ID != image.ID || keys.Phase != providers.Failed || !exists {
		t.Errorf("the keys are %+v, and exist: %v, %v", keys, exists, err)
	}
	d.Must(d.Provider.(providers.Adopter).Release(t.Context(), keys))
	if _, found, err := api.Find[hiddenImage](t.Context(), clientOf(d), keysKind{}.url(keys), ""); found || err != nil {
		t.Errorf("a release leaves the empty image: %v", err)
	}
}
