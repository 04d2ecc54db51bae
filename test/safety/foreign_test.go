package safety

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
)

// A person changes the cloud by hand.
type person struct {
	cloud *sandbox.Cloud
	token string
}

func (w *world) person() person {
	p := person{cloud: w.cloud}
	cloud, err := clouds.Load(sandboxCredentials(), "lab", "")
	if err != nil {
		panic(err)
	}
	login := fmt.Sprintf(`{"auth": {"identity": {"methods": ["password"], "password": {"user":
		{"name": %[1]q, "domain": {"name": "Default"}, "password": %[2]q}}},
		"scope": {"project": {"name": %[1]q, "domain": {"name": "Default"}}}}}`, sandbox.Project, cloud.Auth.Password)
	p.token = p.send(http.MethodPost, "/identity/v3/auth/tokens", login).Header().Get("X-Subject-Token")
	return p
}

func (p person) send(method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, sandbox.URL+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/openstack-images-v2.1-json-patch")
	}
	request.Header.Set("X-Auth-Token", p.token)
	request.Header.Set("OpenStack-API-Version", "compute 2.79")
	reply := httptest.NewRecorder()
	p.cloud.ServeHTTP(reply, request)
	if reply.Code >= http.StatusBadRequest {
		panic(fmt.Sprintf("%s %s: %d %s", method, path, reply.Code, reply.Body))
	}
	return reply
}

// create makes one thing, and returns its ID.
func (p person) create(collection, kind, fields string, args ...any) string {
	reply := p.send(http.MethodPost, collection, fmt.Sprintf(`{%q: {%s}}`, kind, fmt.Sprintf(fields, args...)))
	var created map[string]struct{ ID string }
	if err := json.Unmarshal(reply.Body.Bytes(), &created); err != nil {
		panic(err)
	}
	return created[kind].ID
}

// clone makes a second server with the mark of one, and returns its ID.
func (p person) clone(cloud *sandbox.Cloud, id string) string {
	servers := cloud.Servers()
	s := servers[slices.IndexFunc(servers, func(s sandbox.Server) bool { return s.ID == id })]
	tags, _ := json.Marshal(s.Tags)
	metadata, _ := json.Marshal(s.Metadata)
	return p.create("/compute/v2.1/servers", "server", `"name": %q, "flavorRef": %q, "imageRef": %q, "networks": "none", "tags": %s, "metadata": %s`,
		s.Name, cloud.AddFlavor("clone", 1, 512, 200), s.ImageID, tags, metadata)
}

// seedForeign makes what a careless teardown would take: things with the cluster's names
// and no mark, a port without a server, and a floating IP.
func (w *world) seedForeign() {
	p := w.person()
	network := p.create("/network/v2.0/networks", "network", `"name": "edge"`)
	p.create("/network/v2.0/subnets", "subnet", `"name": "edge", "network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/24"`, network)
	p.create("/network/v2.0/ports", "port", `"name": "edge-worker-1", "network_id": %q`, network)
	external := uuidPattern.FindString(p.send(http.MethodGet, "/network/v2.0/networks?name=public&fields=id", "").Body.String())
	p.create("/network/v2.0/floatingips", "floatingip", `"floating_network_id": %q`, external)
	p.create("/compute/v2.1/servers", "server", `"name": "edge-worker-0", "flavorRef": %q, "imageRef": %q, "networks": [{"uuid": %q}]`,
		w.cloud.AddFlavor("foreign", 1, 512, 1), w.cloud.AddImage("foreign"), network)
	p.send(http.MethodPost, "/dns/v2/zones", `{"name": "example.com.", "email": "ops@example.com"}`)
	time.Sleep(time.Second) // Nova makes the server's port
	for _, item := range w.cloud.Inventory() {
		w.foreign[item.ID] = item.Kind + " " + item.Name
	}
}
