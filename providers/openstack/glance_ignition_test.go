package openstack

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

var largeImage = ignitionKey("edge-worker-0")

// withConfig returns a machine whose config is just too large for Nova.
func withConfig(version, word string) schema.Machine { return withSize(version, word, maxUserData) }

func withSize(version, word string, size int) schema.Machine {
	m := fromImage
	m.Ignition = schema.NewFile("bootstrap.ign", fmt.Appendf(nil,
		`{"ignition": {"version": %q}, "storage": {"files": [{"filesystem": "root", "path": "/opt/big", "contents": {"source": "data:,%s"}}]}}`,
		version, strings.Repeat(word+"-", size/(len(word)+1))))
	return m
}

// A guest reads the user data on its way to Nova, as no member can read it back, and does with it what Ignition does.
type guest struct {
	t        *testing.T
	network  http.RoundTripper
	userData [][]byte
}

func (g *guest) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/servers") {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var create struct {
			Server struct {
				UserData []byte `json:"user_data"`
			}
		}
		if err := json.Unmarshal(body, &create); err != nil {
			return nil, err
		}
		g.userData = append(g.userData, create.Server.UserData)
	}
	return g.network.RoundTrip(r)
}

// pointer returns what the user data of the nth create merges.
func (g *guest) pointer(n int) types.Resource {
	g.t.Helper()
	config, report, err := v3_2.Parse(g.userData[n])
	if err != nil || len(report.Entries) > 0 || len(config.Ignition.Config.Merge) != 1 {
		g.t.Fatalf("the user data is no pointer: %v %v", err, report)
	}
	return config.Ignition.Config.Merge[0]
}

func (g *guest) get(url string, header http.Header) (int, []byte) {
	g.t.Helper()
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	request.Header = header
	response, err := g.network.RoundTrip(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, body
}

func (g *guest) fetch(n int) (int, []byte) {
	g.t.Helper()
	pointer := g.pointer(n)
	header, _ := pointer.HTTPHeaders.Parse()
	return g.get(*pointer.Source, header)
}

func (g *guest) token(n int) string { return *g.pointer(n).HTTPHeaders[0].Value }

func newGuest(t *testing.T, options Options, machine schema.Machine) (*guest, *conformance.Driver) {
	g := &guest{t: t, network: options.Transport}
	options.Transport = g
	d := conformance.NewDriver(t, testSite(options), machine, 1)
	d.Remember()
	return g, d
}

func testLargeIgnition(t *testing.T, options Options) {
	g, d := newGuest(t, options, withSize("3.2.0", "canary", 300_000))
	want, err := d.Look().Resource(conformance.Node(0)).Spec.(*serverSpec).Boot.Render(nil)
	d.Must(err)
	image := d.Converge().Object(largeImage)

	status, got := g.fetch(0)
	t.Logf("a pointer of %d bytes fetches %d", len(g.userData[0]), len(got))
	if status != http.StatusOK || !bytes.Equal(got, want.Bytes) || len(got) < 300_000 {
		t.Fatalf("the pointer fetches %d bytes with status %d, want %d", len(got), status, len(want.Bytes))
	}
	if hash := *g.pointer(0).Verification.Hash; hash != fmt.Sprintf("sha512-%x", sha512.Sum512(got)) {
		t.Errorf("the pointer has the hash %s", hash)
	}
	if status, _ := g.get(*g.pointer(0).Source, http.Header{}); status != http.StatusUnauthorized {
		t.Errorf("without the token Glance answers %d", status)
	}
	shown, _, err := api.Find[map[string]any](t.Context(), clientOf(d), ignitionKind{}.url(image), "")
	d.Must(err)
	if shown["visibility"] != "private" || strings.Contains(fmt.Sprint(shown), g.token(0)) {
		t.Errorf("the image is %s, or shows its token", shown["visibility"])
	}

	d.Restart() // nothing but the cloud knows of the token now
	d.Set().Machine.Ignition = nil
	d.Teardown()
	if exists, err := d.Provider.Exists(t.Context(), image); exists || err != nil {
		t.Errorf("after teardown the image exists: %v, %v", exists, err)
	}
	keystone, _, _ := strings.Cut(authURL(t, options), "/v3")
	status, body := g.get(keystone+"/v3/auth/catalog", http.Header{"X-Auth-Token": {g.token(0)}})
	if status != http.StatusNotFound || !bytes.Contains(body, []byte("Could not find Application Credential")) {
		t.Errorf("after teardown Keystone answers the token with %d: %.200s", status, body)
	}
}

func authURL(t *testing.T, options Options) string {
	cloud, err := clouds.Load(options.Env, "lab", "")
	if err != nil {
		t.Fatal(err)
	}
	return cloud.Auth.IdentityEndpoint
}

func onSandbox(t *testing.T, test func(*testing.T, *sandbox.Cloud)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sandbox.New(sandbox.Options{})
		t.Cleanup(func() {
			if left := cloud.Inventory(); len(left) > 0 {
				t.Errorf("leaked: %+v", left)
			}
		})
		test(t, cloud)
	})
}

func TestLargeIgnition(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) { testLargeIgnition(t, sandboxOptions(cloud)) })
}

func TestIgnitionImageGoesWhenOfNoUse(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		_, d := newGuest(t, sandboxOptions(cloud), withConfig("3.2.0", "canary"))
		view := d.Converge()
		if view.Resource(largeImage).Name == "" {
			t.Error("the image goes before the node is known to have fetched it")
		}
		booted := providers.Intent{Name: "edge-worker-0", Set: d.Set(), Booted: true}
		view.Expansion = view.Expander.Expand(providers.Request{Fleet: d.Fleet, Cluster: d.Cluster, Objects: view.Objects, Intents: []providers.Intent{booted}})
		if view.Resource(largeImage).Name != "" {
			t.Error("the image stays though the node has booted")
		}
		time.Sleep(25 * time.Hour)
		if after := d.Converge(); after.Object(largeImage).ID != "" || after.Object(conformance.Node(0)).ID != view.Object(conformance.Node(0)).ID {
			t.Errorf("once the token has expired there are %+v", after.Objects)
		}
	})
}

// Each step of a server's create may fail, with or without an effect, and the config may change before the next.
func TestLargeIgnitionAfterAFailedCreate(t *testing.T) {
	steps := []string{"PUT .*/file", "POST .*/application_credentials", "GET .*/file", "POST .*/auth/tokens", "PATCH .*/images/", "POST .*/servers$"}
	for _, step := range steps {
		for _, word := range []string{"canary", "changed"} {
			t.Run(step+" "+word, func(t *testing.T) {
				onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
					g, d := newGuest(t, sandboxOptions(cloud), withConfig("3.2.0", "canary"))
					create := func() error { return createServer(t, d) }
					remove := cloud.Intercept(sandbox.Always(step, sandbox.Fault{Status: 409, AfterEffect: step != steps[len(steps)-1]}))
					if err := create(); !errors.Is(err, providers.ErrRefused) {
						t.Fatalf("the create gave %v", err)
					}
					remove()
					d.Restart()
					d.Set().Machine.Ignition = withConfig("3.2.0", word).Ignition
					if create() != nil {
						d.Must(create())
					}
					last := len(g.userData) - 1
					if status, got := g.fetch(last); status != http.StatusOK || !bytes.Contains(got, []byte(word)) {
						t.Errorf("the pointer fetches %.80s with status %d", got, status)
					}
					for n := range last {
						if status, _ := g.fetch(n); status != http.StatusUnauthorized {
							t.Errorf("the token of the failed try gets %d", status)
						}
					}
				})
			})
		}
	}
}

func TestLargeIgnitionIsRefusedBeforeAnyWrite(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		d := conformance.NewDriver(t, testSite(sandboxOptions(cloud)), withConfig("2.2.0", "canary"), 1)
		contains(t, d.Look().Resource(conformance.Node(0)).Fault, "too large for Nova", "spec 2.2.0")

		d.Set().Machine = withConfig("3.0.0", "canary")
		session, err := clientOf(d).Session(t.Context())
		d.Must(err)
		session.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: make([]byte, 40_000)})
		contains(t, d.Look().Resource(conformance.Node(0)).Fault, "too large for Nova", "cacert")
	})
}

// A failed server that is gone by the time of its delete is made again in the same pass.
func TestFailedLBNodeIsMadeAgainWithHAProxy(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		r.Cluster.Ports, r.Cluster.LoadBalancer = schema.Ports{API: 6443, Console: 6443}, schema.LoadBalancer{Kind: schema.EndpointVM, Image: "haproxy"}
		lb := providers.Intent{Name: "edge-lb-0", Set: &schema.NodeSet{Name: "lb", Role: schema.RoleLB, Proxy: true, Machine: fromImage}}
		failed := providers.Object{Key: nodeKey(lb.Name), ID: "failed", Phase: providers.Failed}
		view := r.Look()
		view.Expansion = view.Expander.Expand(providers.Request{
			Fleet: r.Fleet, Cluster: r.Cluster, Objects: []providers.Object{failed}, Intents: []providers.Intent{lb},
		})
		data, err := view.Resource(failed.Key).Spec.(*serverSpec).Boot.Render(nil)
		r.Must(err)
		contains(t, string(data.Bytes), "haproxy.service")
	})
}
