package openstack

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// observeWith logs in with one entry of clouds.yaml, in flow style, and lists the project.
func observeWith(t *testing.T, options Options, entry string, args ...any) error {
	options.Env = clouds.FromYAML(fmt.Appendf(nil, "clouds: {only: {"+entry+"}}", args...))
	p, err := New(&schema.Site{OpenStack: &schema.OpenStackSite{}}, options)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	_, err = p.Observe(t.Context(), providers.Scope{Fleet: "acme"})
	return err
}

func TestWaysToReachACloud(t *testing.T) {
	server := httptest.NewUnstartedServer(sandbox.New(sandbox.Options{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ path, settings, fault string }{
		{"/v3", fmt.Sprintf("cacert: %q", ca), ""},
		{"/v3", "verify: true", "a private CA goes in cacert"},
		{"/", "verify: False, interface: internal, region_name: RegionOne", ""},
		{"/v2.0/", "verify: false", ""},
		{"/v3", "verify: false, interface: admin", "no admin endpoint"},
		{"/v3", "verify: false, region_name: Mars", `in region "Mars"`},
	} {
		err := observeWith(t, Options{}, "%s, auth: {auth_url: %q, username: lab, password: lab, project_name: lab}", c.settings, server.URL+"/identity"+c.path)
		if (err == nil) != (c.fault == "") {
			t.Errorf("%s with %s gave %v", c.path, c.settings, err)
		} else if err != nil {
			contains(t, err.Error(), c.fault)
		}
	}
}

// testApplicationCredential logs in with one that the cloud has issued.
func testApplicationCredential(t *testing.T, options Options) {
	cloud, err := clouds.Load(options.Env, "lab", "")
	d := conformance.NewDriver(t, testSite(options), fromImage, 0)
	d.Must(err)
	user := userOf(t, d)
	at := api.Keystone.At("users", user, "application_credentials")
	issued, err := api.Create[struct{ ID, Secret string }](t.Context(), clientOf(d), at, "application_credential", byHand{"application_credential": byHand{"name": d.Fleet}}.body)
	d.Must(err)
	const entry = "auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}"
	if err := observeWith(t, options, entry, cloud.Auth.IdentityEndpoint, issued.ID, issued.Secret); err != nil {
		t.Error(err)
	}
	_, err = clientOf(d).Delete(t.Context(), api.Keystone.At("users", user, "application_credentials", issued.ID))
	d.Must(err)
	contains(t, fmt.Sprint(observeWith(t, options, entry, cloud.Auth.IdentityEndpoint, issued.ID, issued.Secret)), `application credential of cloud "only" in clouds.yaml still exists`)
}

func userOf(t *testing.T, d *conformance.Driver) string {
	var reply struct {
		Token struct{ User struct{ ID string } }
	}
	d.Must(clientOf(d).Post(t.Context(), api.Keystone.At("auth", "tokens"), byHand{"auth": byHand{"identity": byHand{
		"methods":  []string{"password"},
		"password": byHand{"user": byHand{"name": "lab", "password": "lab", "domain": metadata{"name": "Default"}}},
	}}}.body, &reply))
	return reply.Token.User.ID
}

func TestApplicationCredential(t *testing.T) {
	testApplicationCredential(t, sandboxOptions(sandbox.New(sandbox.Options{})))
}
