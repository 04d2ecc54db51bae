package openstack

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A request is made with a node's token. Its path follows the service's entry in the catalog.
type request struct {
	service, method, path, body string
	want                        int
}

// send makes requests with the token of the first create.
func (g *guest) send(keystone string, requests []request) {
	g.t.Helper()
	header := http.Header{"X-Auth-Token": {g.token(0)}, "Content-Type": {"application/json"}}
	var reply struct {
		Catalog []struct {
			Type      string
			Endpoints []struct{ URL string }
		}
	}
	if status, body := g.get(keystone+"/auth/catalog", header); json.Unmarshal(body, &reply) != nil || status != http.StatusOK {
		g.t.Fatalf("the catalog is answered with %d", status)
	}
	endpoints := map[string]string{}
	for _, entry := range reply.Catalog {
		endpoints[entry.Type] = entry.Endpoints[0].URL
	}
	for _, r := range requests {
		sent, _ := http.NewRequest(r.method, endpoints[r.service]+r.path, strings.NewReader(r.body))
		sent.Header = header
		response, err := g.network.RoundTrip(sent)
		if err != nil {
			g.t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != r.want {
			g.t.Errorf("%s %s %s is answered with %d, want %d", r.service, r.method, r.path, response.StatusCode, r.want)
		}
	}
}

// leftOf names the credentials and access rules that there are for an image.
func leftOf(t *testing.T, d *conformance.Driver, imageID string) (left []string) {
	credentials, err := clientOf(d).Credentials(t.Context())
	d.Must(err)
	rules, err := clientOf(d).AccessRules(t.Context())
	d.Must(err)
	for _, c := range credentials {
		if strings.Contains(c.Name, imageID) {
			left = append(left, fmt.Sprintf("a credential with %d roles, of which the first is %s", len(c.Roles), c.Roles[0].Name))
		}
	}
	if slices.ContainsFunc(rules, func(r api.AccessRule) bool { return strings.Contains(r.Path, imageID) }) {
		left = append(left, "a rule")
	}
	return left
}

// testTokenReadsOneImage takes further requests, for what only a real cloud has.
func testTokenReadsOneImage(t *testing.T, options Options, more func(own *api.Session) []request) {
	g, d := newGuest(t, options, withConfig("3.2.0", "canary"))
	view := d.Converge()
	own, err := clientOf(d).Session(t.Context())
	d.Must(err)
	image, vm := view.Object(largeImage).ID, view.Object(conformance.Node(0))
	other := view.Resource(vm.Key).Spec.(*serverSpec).ImageID
	g.send(own.AuthURL, append(more(own), []request{
		{"image", "GET", "/v2/images/" + image + "/file", "", 200},
		{"image", "GET", "/v2/images/" + image, "", 401},
		{"image", "GET", "/v2/images/" + other + "/file", "", 401},
		{"image", "GET", "/v2/images", "", 401},
		{"image", "POST", "/v2/images", `{}`, 401},
		{"image", "PUT", "/v2/images/" + image + "/file", "", 401},
		{"image", "DELETE", "/v2/images/" + image, "", 401},
		{"network", "GET", "/v2.0/ports", "", 401},
		{"network", "POST", "/v2.0/networks", `{"network": {}}`, 401},
		{"network", "DELETE", "/v2.0/ports/" + view.Object(portKey(vm.Name)).ID, "", 401},
		{"compute", "GET", "/servers/detail", "", 401},
		{"compute", "DELETE", "/servers/" + vm.ID, "", 401},
		{"volumev3", "GET", "/volumes/detail", "", 401},
		{"volumev3", "POST", "/volumes", `{"volume": {"size": 1}}`, 401},
		{"identity", "POST", "/users/" + own.User + "/application_credentials", `{"application_credential": {"name": "more"}}`, 403},
		{"identity", "POST", "/auth/tokens", fmt.Sprintf(`{"auth": {"identity": {"methods": ["token"], "token": {"id": %q}}}}`, g.token(0)), 404},
		// Keystone does not apply access rules to itself.
		{"identity", "GET", "/users/" + own.User + "/application_credentials", "", 200},
	}...))
	if left, want := leftOf(t, d, image), []string{"a credential with 1 roles, of which the first is reader", "a rule"}; !slices.Equal(left, want) {
		t.Errorf("the image has %q, want %q", left, want)
	}
	started, err := firstStart(t.Context(), clientOf(d), vm.ID)
	if err != nil || started.Before(vm.Created) {
		t.Errorf("a server made at %v first started at %v: %v", vm.Created, started, err)
	}
	d.Must(tryImageToken(t.Context(), clientOf(d), vm.ID))

	d.Restart()
	d.Teardown()
	if left := append(leftOf(t, d, image), leftOf(t, d, vm.ID)...); len(left) > 0 {
		t.Errorf("teardown leaves %q", left)
	}
}

func TestTokenReadsOneImage(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		testTokenReadsOneImage(t, sandboxOptions(cloud), func(*api.Session) []request { return nil })
	})
}

func TestTokenGetsTheRoleThatGlanceAsksFor(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		cloud.SetQuirks(sandbox.Quirks{MembersDownload: true})
		g, d := newGuest(t, sandboxOptions(cloud), withConfig("3.2.0", "canary"))
		contains(t, fmt.Sprint(leftOf(t, d, d.Converge().Object(largeImage).ID)), "with 2 roles")
		if status, _ := g.fetch(0); status != http.StatusOK {
			t.Errorf("the pointer is answered with %d", status)
		}
	})
}

// withLogins returns options whose clouds.yaml has the password of "lab", and application credentials: "restricted"
// with all its roles, "reader" with that one, "images" with a rule for all images, and "outsider", a reader in another project.
func withLogins(t *testing.T, options Options) Options {
	text := fmt.Appendf(nil, "clouds:\n  lab: {auth: {auth_url: %q, username: lab, password: lab, project_name: lab}}\n", authURL(t, options))
	add := func(name, cloud string, roles int, rules ...api.AccessRule) {
		p, err := New(&schema.Site{OpenStack: &schema.OpenStackSite{Cloud: cloud}}, options)
		if err != nil {
			t.Fatal(err)
		}
		c := p.(*provider).client
		own, err := c.Session(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		made, err := c.CreateCredential(t.Context(), api.Credential{Name: rand.Text(), Roles: weakestFirst(own.Roles)[:roles], Rules: rules})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			err := c.DeleteCredential(context.Background(), made.ID)
			for _, rule := range made.Rules {
				err = errors.Join(err, c.DeleteAccessRule(context.Background(), rule.ID))
			}
			if err != nil {
				t.Error(err)
			}
		})
		text = fmt.Appendf(text, "  %s: {auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}}\n", name, own.AuthURL, made.ID, made.Secret)
	}
	add("restricted", "lab", 3)
	add("reader", "lab", 1)
	add("images", "lab", 2, api.AccessRule{ID: rand.Text(), Service: "image", Method: "GET", Path: "/v2/images/*/file"})
	add("outsider", "lab-small", 1)
	options.Env = clouds.FromYAML(text)
	return options
}

// guestOn has a site that the test may edit before it restarts the driver.
func guestOn(t *testing.T, options Options, plan *schema.OpenStackSite) (*guest, *conformance.Driver) {
	g := &guest{t: t, network: options.Transport}
	options.Transport = g
	site := testSite(options)
	site.Connect = func() (providers.Provider, error) { return New(&schema.Site{Name: "east", OpenStack: plan}, options) }
	d := conformance.NewDriver(t, site, withConfig("3.2.0", "canary"), 1)
	d.Remember()
	return g, d
}

func testLoginThatCannotMakeACredential(t *testing.T, options Options) {
	options = withLogins(t, options)
	for name, c := range map[string]struct {
		site schema.OpenStackSite
		held []string
	}{
		"no remedy":          {held: []string{"restricted application credential", "ignitionCloud", "acceptFullIgnitionToken: true"}},
		"a reader":           {site: schema.OpenStackSite{IgnitionCloud: "reader"}},
		"a rule":             {site: schema.OpenStackSite{IgnitionCloud: "images"}},
		"another project":    {site: schema.OpenStackSite{IgnitionCloud: "outsider"}},
		"the risk accepted":  {site: schema.OpenStackSite{AcceptFullIgnitionToken: true}},
		"a writer as reader": {schema.OpenStackSite{IgnitionCloud: "restricted"}, []string{"has a role that can write"}},
		"a password":         {schema.OpenStackSite{IgnitionCloud: "lab"}, []string{"could make lasting credentials"}},
		"a misspelt entry":   {schema.OpenStackSite{IgnitionCloud: "raeder"}, []string{"ignitionCloud gives none", "raeder"}},
	} {
		c.site.Cloud = "restricted"
		g, d := guestOn(t, options, &c.site)
		if c.held == nil {
			d.Converge()
			if status, got := g.fetch(0); status != http.StatusOK || !bytes.Contains(got, []byte("canary")) {
				t.Errorf("%s: the pointer is answered with %d", name, status)
			}
			continue
		}
		view := d.Look()
		contains(t, view.Expander.(providers.BootDataLimiter).RefusesBootData(new(schema.NodeSet), maxUserData), c.held...)
		contains(t, view.Resource(conformance.Node(0)).Blocked, c.held...)
		for _, r := range view.Resources {
			if r.Mark.Node != "" && r.Blocked == "" {
				t.Errorf("%s: %s is made for a node that is held", name, r.Key)
			}
		}
	}
}

func TestLoginThatCannotMakeACredential(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) { testLoginThatCannotMakeACredential(t, sandboxOptions(cloud)) })
}

// createServer makes all that a server needs, and returns the error of its own create.
func createServer(t *testing.T, d *conformance.Driver) error {
	view := d.Until(func(v conformance.View) bool {
		v.Resources = slices.DeleteFunc(v.Resources, func(r providers.Resource) bool { return r.Kind == providers.KindNode })
		return d.Step(v)
	})
	_, err := d.Provider.Create(t.Context(), d.Look().Resource(conformance.Node(0)), view.Needs())
	return err
}

func TestCloudThatRefusesAccessRules(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		cloud.SetQuirks(sandbox.Quirks{NoAccessRules: true})
		site := &schema.OpenStackSite{Cloud: "lab"}
		g, d := guestOn(t, sandboxOptions(cloud), site)
		contains(t, fmt.Sprint(createServer(t, d)), "service_type", "ignitionCloud", "acceptFullIgnitionToken")
		if left := leftOf(t, d, d.Look().Object(largeImage).ID); len(left) > 0 || len(g.userData) > 0 {
			t.Errorf("there are %q and %d servers", left, len(g.userData))
		}

		site.AcceptFullIgnitionToken = true
		d.Converge()
		if status, _ := g.fetch(0); status != http.StatusOK {
			t.Errorf("with the risk accepted, the pointer is answered with %d", status)
		}

		site.AcceptFullIgnitionToken = false
		d.Edit(func(m *schema.Machine) { m.Image = "rhcos-next" })
		if _, err := d.Provider.Delete(t.Context(), d.Look().Object(conformance.Node(0))); !errors.Is(err, providers.ErrRefused) {
			t.Errorf("deleting a VM that can have no successor gave %v", err)
		}
		d.Teardown()
		if status, _ := g.fetch(0); status != http.StatusUnauthorized {
			t.Errorf("after teardown the full token is answered with %d", status)
		}
	})
}

func TestExpiredCredentialOfADeletedImageIsSwept(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		_, d := newGuest(t, sandboxOptions(cloud), withConfig("3.2.0", "canary"))
		lost := d.Converge().Object(largeImage)
		_, err := clientOf(d).Delete(t.Context(), ignitionKind{}.url(lost))
		d.Must(err)
		time.Sleep(2 * time.Hour)
		d.Set().Replicas = 2
		d.Converge() // onSandbox looks for leaks after the teardown
	})
}

func TestNodeThatStartsAfterItsTokenHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, d := newGuest(t, sandboxOptions(sandbox.New(sandbox.Options{BuildTime: 3 * time.Hour})), withConfig("3.2.0", "canary"))
		d.Must(createServer(t, d))
		for _, want := range []providers.Phase{providers.Building, providers.Broken, providers.Broken} {
			time.Sleep(2 * time.Hour)
			view := d.Look()
			if vm := view.Object(conformance.Node(0)); vm.Phase != want {
				t.Fatalf("the node is %s (%s), want %s", vm.Phase, vm.Detail, want)
			}
			d.Step(view)
		}
	})
}

func TestResizeIsNoLateStart(t *testing.T) {
	onSandbox(t, func(t *testing.T, cloud *sandbox.Cloud) {
		_, d := newGuest(t, sandboxOptions(cloud), withConfig("3.2.0", "canary"))
		view := d.Converge()
		vm := view.Object(conformance.Node(0))
		large, _ := choose("flavor", "m1.large", view.Expander.(*inventory).flavors)
		time.Sleep(2 * time.Hour)
		d.Must(postAction(t.Context(), clientOf(d), vm, resizeAction(large.ID)))
		time.Sleep(time.Minute)
		d.Must(postAction(t.Context(), clientOf(d), vm, confirmResizeAction))
		time.Sleep(time.Minute)
		if vm := d.Look().Object(vm.Key); vm.Phase != providers.Ready {
			t.Errorf("the node is %s: %s", vm.Phase, vm.Detail)
		}
	})
}
