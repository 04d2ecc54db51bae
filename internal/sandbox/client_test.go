package sandbox_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/planctl/planctl/internal/sandbox"
)

// client is gophercloud, logged in to a sandbox, with a network to boot on.
type client struct {
	testing.TB
	cloud                         *sandbox.Cloud
	provider                      *gophercloud.ProviderClient
	nova, neutron, cinder, glance *gophercloud.ServiceClient
	flavor, image, network        string
}

// must turns an error that a test does not expect into a panic with its line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func logIn(t testing.TB, transport http.RoundTripper, baseURL, user, password string) (*gophercloud.ProviderClient, error) {
	provider := must(openstack.NewClient(baseURL + "/identity/v3"))
	provider.HTTPClient.Transport = transport
	return provider, openstack.Authenticate(t.Context(), provider, gophercloud.AuthOptions{
		Username: user, Password: password, DomainName: "Default", TenantName: user, AllowReauth: true,
	})
}

// simulate runs a test on a virtual clock.
func simulate(t *testing.T, test func(c *client)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sandbox.New(sandbox.Options{})
		test(connect(t, cloud, must(logIn(t, cloud.Transport(), sandbox.URL, sandbox.Project, "lab"))))
	})
}

func connect(t testing.TB, cloud *sandbox.Cloud, provider *gophercloud.ProviderClient) *client {
	ctx, where := t.Context(), gophercloud.EndpointOpts{Region: "RegionOne"}
	c := &client{
		TB: t, cloud: cloud, provider: provider,
		nova: must(openstack.NewComputeV2(provider, where)), neutron: must(openstack.NewNetworkV2(provider, where)),
		cinder: must(openstack.NewBlockStorageV3(provider, where)), glance: must(openstack.NewImageV2(provider, where)),
	}
	c.nova.Microversion = "2.79"
	c.flavor = must(flavors.ExtractFlavors(must(flavors.ListDetail(c.nova, nil).AllPages(ctx))))[0].ID
	c.image = must(images.ExtractImages(must(images.List(c.glance, images.ListOpts{Name: "rhcos"}).AllPages(ctx))))[0].ID
	c.network = must(networks.Create(ctx, c.neutron, networks.CreateOpts{Name: "net"}).Extract()).ID
	must(subnets.Create(ctx, c.neutron, subnets.CreateOpts{NetworkID: c.network, CIDR: "10.0.0.0/16", IPVersion: 4}).Extract())
	cloud.ResetRequests()
	return c
}

func (c *client) port() string {
	return must(ports.Create(c.Context(), c.neutron, ports.CreateOpts{NetworkID: c.network}).Extract()).ID
}

func (c *client) bootOn(name, port string) (*servers.Server, error) {
	return servers.Create(c.Context(), c.nova, servers.CreateOpts{
		Name: name, FlavorRef: c.flavor, ImageRef: c.image, Networks: []servers.Network{{Port: port}},
		Tags: []string{"ours"}, Metadata: map[string]string{"node": name}, UserData: []byte("{}"),
	}, nil).Extract()
}

func (c *client) boot(name string) string { return must(c.bootOn(name, c.port())).ID }

func (c *client) get(id string) *servers.Server {
	return must(servers.Get(c.Context(), c.nova, id).Extract())
}

func (c *client) list() ([]servers.Server, error) {
	pages, err := servers.List(c.nova, servers.ListOpts{Tags: "ours"}).AllPages(c.Context())
	if err != nil {
		return nil, err
	}
	return servers.ExtractServers(pages)
}

func (c *client) wantStatus(err error, status int) {
	c.Helper()
	if !gophercloud.ResponseCodeIs(err, status) {
		c.Fatalf("got %v, want status %d", err, status)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// settle lets every operation of default length end.
func settle() { time.Sleep(time.Second) }
