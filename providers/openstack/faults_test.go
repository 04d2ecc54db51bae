package openstack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

// A rig is a planned cluster on a sandbox of its own.
type rig struct {
	*conformance.Driver
	cloud *sandbox.Cloud
}

// simulate runs a test on a virtual clock.
func simulate(t *testing.T, machine schema.Machine, workers int, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sandbox.New(sandbox.Options{})
		d := conformance.NewDriver(t, testSite(sandboxOptions(cloud)), machine, workers)
		d.Remember()
		test(t, rig{d, cloud})
	})
}

func (r rig) observe(ctx context.Context) (*providers.Snapshot, error) {
	return r.Provider.Observe(ctx, providers.Scope{Fleet: r.Fleet, Clusters: []*schema.Cluster{r.Cluster}})
}

// during counts the requests that contain a text while a hook is in place.
func (r rig) during(hook sandbox.Hook, text string, do func()) (count int) {
	r.cloud.ResetRequests()
	defer r.cloud.Intercept(hook)()
	do()
	for _, request := range r.cloud.Requests() {
		if strings.Contains(request.String(), text) {
			count++
		}
	}
	return count
}

func noFault(sandbox.Request) sandbox.Fault { return sandbox.Fault{} }

func TestRequestsDoNotGrow(t *testing.T) {
	simulate(t, fromVolume, 0, func(t *testing.T, r rig) {
		const want = 14
		for _, size := range []struct{ workers, clusters int }{{10, 1}, {100, 1}, {100, 50}} {
			r.Set().Replicas = size.workers
			r.Converge()
			r.Restart()
			scope := providers.Scope{Fleet: r.Fleet}
			for i := range size.clusters {
				other := *r.Cluster
				other.Name = fmt.Sprint("edge", i)
				scope.Clusters = append(scope.Clusters, &other)
			}
			got := r.during(noFault, "", func() {
				_, err := r.Provider.Observe(t.Context(), scope)
				r.Must(err)
			})
			if got != want || len(r.cloud.Writes()) > 0 {
				t.Errorf("%+v took %d requests, want %d: %v", size, got, want, r.cloud.Requests())
			}
		}
	})
}

func TestAnyFailedPageFailsAll(t *testing.T) {
	simulate(t, fromVolume, 3, func(t *testing.T, r rig) {
		r.Converge()
		r.Set().Replicas++ // types and quotas are read only for a create
		r.cloud.SetQuirks(sandbox.Quirks{PageSize: 2})
		for _, page := range []string{"servers/detail.*marker", "ports.*marker", "volumes/detail.*marker", "flavors/detail.*marker",
			`/networks\?`, `/subnets\?`, "/types", "server-groups", "images.*os_hidden", "images.*rhcos"} {
			r.during(sandbox.Always(page, sandbox.Fault{Status: 500}), "", func() {
				if snapshot, err := r.observe(t.Context()); err == nil || snapshot != nil {
					t.Errorf("with %s failing, the observation succeeded", page)
				}
			})
		}
		r.during(sandbox.Always("quota", sandbox.Fault{Status: 403}), "", func() {
			if view := r.Look(); len(view.Warnings) != 3 || len(view.Free) > 0 {
				t.Errorf("unreadable quotas gave %q and %v", view.Warnings, view.Free)
			}
		})
	})
}

func TestTokens(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.cloud.ExpireTokens()
		if logins := r.during(noFault, "auth/tokens", func() { r.Look() }); logins != 1 {
			t.Errorf("an expired token took %d logins", logins)
		}
		var err error
		logins := r.during(sandbox.Always("/compute/", sandbox.Fault{Status: 401}), "auth/tokens", func() { _, err = r.observe(t.Context()) })
		if err == nil || logins > 3 {
			t.Errorf("a permanent 401 took %d logins and gave %v", logins, err)
		}
	})
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		name    string
		fault   sandbox.Fault
		posts   int
		refused bool
	}{
		{"503", sandbox.Fault{Status: 503, AfterEffect: true}, 1, false},
		{"dropped", sandbox.Fault{Drop: true, AfterEffect: true}, 1, false},
		{"silent", sandbox.Fault{Delay: time.Hour, AfterEffect: true}, 1, false},
		{"409", sandbox.Fault{Status: 409}, 1, true},
		{"429", sandbox.Fault{Status: 429, RetryAfter: 7 * time.Second}, 5, true},
		{"429 for long", sandbox.Fault{Status: 429, RetryAfter: time.Hour}, 1, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulate(t, fromImage, 0, func(t *testing.T, r rig) {
				network, start := r.Look().Resource(networkKey("edge")), time.Now()
				var err error
				posts := r.during(sandbox.Always("POST .*/networks", c.fault), "POST", func() { _, err = r.Provider.Create(t.Context(), network, nil) })
				if err == nil || posts != c.posts || errors.Is(err, providers.ErrRefused) != c.refused {
					t.Errorf("%d posts gave %v", posts, err)
				}
				// The clock is virtual, so this is exact. Only silence is waited for longer than a minute.
				longest := max(time.Minute, min(c.fault.Delay, 5*time.Minute))
				if waited := time.Since(start); waited < time.Duration(posts-1)*c.fault.RetryAfter || waited > longest {
					t.Errorf("it waited %v", waited)
				}
			})
		})
	}
	simulate(t, fromImage, 0, func(t *testing.T, r rig) {
		if reads := r.during(sandbox.Times(2, "servers/detail", sandbox.Fault{Status: 502}), "servers/detail", func() { r.Look() }); reads != 3 {
			t.Errorf("a listing was tried %d times", reads)
		}
	})
}

type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
}

func TestConnectionErrors(t *testing.T) {
	yaml := sandbox.CloudsYAML(sandbox.URL)
	for name, c := range map[string]struct {
		change func(*sandbox.Cloud, *schema.OpenStackSite, *Options)
		want   []string
	}{
		"password": {func(_ *sandbox.Cloud, _ *schema.OpenStackSite, o *Options) {
			o.Env = clouds.FromYAML(bytes.ReplaceAll(yaml, []byte("password: "), []byte("password: canary")))
		}, []string{"rejected the credentials", `cloud "lab" in clouds.yaml`}},
		"unreachable": {func(_ *sandbox.Cloud, _ *schema.OpenStackSite, o *Options) { o.Transport = unreachable{} },
			[]string{"cannot reach Keystone at sandbox.invalid (connection refused): check the network"}},
		"project": {func(_ *sandbox.Cloud, s *schema.OpenStackSite, _ *Options) { s.ProjectID = "another" },
			[]string{"is for project ", "projectID is another"}},
		"old Nova": {func(c *sandbox.Cloud, _ *schema.OpenStackSite, _ *Options) {
			c.SetQuirks(sandbox.Quirks{MaxMicroversion: 60})
		},
			[]string{"needs microversion 2.69"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, site := sandbox.New(sandbox.Options{}), &schema.OpenStackSite{Cloud: "lab"}
				options := sandboxOptions(cloud)
				var reported atomic.Int32
				options.OnRequest = func(string, int, time.Duration) { reported.Add(1) }
				c.change(cloud, site, &options)
				p, err := New(&schema.Site{OpenStack: site}, options)
				if err != nil {
					t.Fatal(err)
				}
				_, err = p.Observe(t.Context(), providers.Scope{Fleet: "acme"})
				if err == nil || strings.Contains(err.Error(), "canary") || reported.Load() == 0 {
					t.Fatalf("got %v after %d requests", err, reported.Load())
				}
				contains(t, err.Error(), c.want...)
			})
		})
	}
}

func TestCloudWithoutCinder(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.Restart()
		if requests := r.during(noFault, "", func() { r.Look() }); requests != 11 {
			t.Errorf("a plan without volumes took %d requests: %v", requests, r.cloud.Requests())
		}
		r.cloud.SetQuirks(sandbox.Quirks{MissingServices: []string{sandbox.Volume}})
		r.Restart()
		r.Converge()
		r.Edit(func(m *schema.Machine) { *m = fromVolume })
		view := r.Look()
		contains(t, view.Resource(rootVolumeKey("edge-worker-0")).Fault, "needs volumes", "Cinder")
		if _, err := r.Drift(view, 0); err == nil {
			t.Error("the node would be replaced by one that cannot be made")
		}
	})
}

func TestLostRecordReplies(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{
		"after the write":  {Drop: true, AfterEffect: true},
		"before the write": {Status: 503},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fromImage, 0, func(t *testing.T, r rig) {
				first := r.Look().Records[0]
				r.Must(r.Provider.DeleteRecord(t.Context(), first))
				var old *providers.StoredRecord
				for generation := 1; generation <= 2; generation++ {
					r.during(sandbox.Times(2, "POST .*/images", fault), "", func() {
						stored, err := r.Provider.SwapRecord(t.Context(), old, first.Record)
						old = &stored
						if err != nil || stored.Generation != generation {
							t.Fatalf("got generation %d, %v", stored.Generation, err)
						}
					})
				}
			})
		})
	}
}

func TestOldRecords(t *testing.T) {
	simulate(t, fromImage, 0, func(t *testing.T, r rig) {
		first := r.Look().Records[0]
		newest := first
		r.during(sandbox.Always("DELETE", sandbox.Fault{Drop: true}), "", func() {
			for range 2 {
				var err error
				newest, err = r.Provider.SwapRecord(t.Context(), &newest, first.Record)
				r.Must(err)
			}
		})
		view := r.Look()
		if len(view.Objects) != 2 || view.Objects[0].Kind != providers.KindStaleRecord || view.Resource(view.Objects[0].Key).Name != "" {
			t.Errorf("the old copies show as %+v", view.Objects)
		}
		if _, err := r.Provider.SwapRecord(t.Context(), &first, first.Record); !errors.Is(err, providers.ErrConflict) {
			t.Errorf("swapping an old copy gave %v", err)
		}
		if err := r.Provider.DeleteRecord(t.Context(), first); !errors.Is(err, providers.ErrConflict) {
			t.Errorf("deleting by an old copy gave %v", err)
		}
		r.during(noFault, "", func() { r.Must(r.Provider.DeleteRecord(t.Context(), newest)) })
		id, _ := imagesOf(newest)
		if at := slices.IndexFunc(r.cloud.Writes(), func(w sandbox.Request) bool { return strings.HasSuffix(w.Path, id) }); at != 2 {
			t.Errorf("the newest copy did not go last: %v", r.cloud.Writes())
		}
	})
}
