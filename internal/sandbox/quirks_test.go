package sandbox_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/planctl/planctl/internal/sandbox"
)

func (c *client) names() string {
	var names []string
	for _, s := range must(c.list()) {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func TestSmallPagesShowEverythingOnce(t *testing.T) {
	simulate(t, func(c *client) {
		ctx := c.Context()
		for i := range 5 {
			c.boot(fmt.Sprint(i))
			must(volumes.Create(ctx, c.cinder, volumes.CreateOpts{Size: 1}, nil).Extract())
			c.cloud.AddImage("duplicate")
		}
		c.cloud.SetQuirks(sandbox.Quirks{PageSize: 2})
		c.cloud.ResetRequests()
		equal(c, "servers", c.names(), "4 3 2 1 0")
		equal(c, "ports", len(must(ports.ExtractPorts(must(ports.List(c.neutron, nil).AllPages(ctx))))), 5)
		equal(c, "volumes", len(must(volumes.ExtractVolumes(must(volumes.List(c.cinder, nil).AllPages(ctx))))), 5)
		equal(c, "images", len(must(images.ExtractImages(must(images.List(c.glance, images.ListOpts{Name: "duplicate"}).AllPages(ctx))))), 5)
		equal(c, "pages", len(c.cloud.Requests()), 4*3)

		c.cloud.Intercept(sandbox.Always(`marker=`, sandbox.Fault{Status: 500}))
		_, err := c.list()
		c.wantStatus(err, 500)
	})
}

func TestListsThatMislead(t *testing.T) {
	simulate(t, func(c *client) {
		c.cloud.SetQuirks(sandbox.Quirks{ListDelay: time.Minute})
		equal(c, "by ID", c.get(c.boot("a")).Name, "a")
		equal(c, "late", c.names(), "")
		time.Sleep(time.Minute)
		equal(c, "in the end", c.names(), "a")

		c.cloud.SetQuirks(sandbox.Quirks{StaleLists: time.Minute})
		equal(c, "fresh", c.names(), "a")
		c.boot("b")
		equal(c, "stale", c.names(), "a")
		time.Sleep(time.Minute)
		equal(c, "fresh again", c.names(), "b a")

		c.cloud.SetQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool { return item.Name == "a" }})
		equal(c, "partial", c.names(), "b")

		c.cloud.SetQuirks(sandbox.Quirks{Shuffle: true})
		orders := map[string]bool{}
		for range 64 {
			orders[c.names()] = true
		}
		equal(c, "orders", len(orders), 2)
	})
}

func TestNoiseIsShownButNotStored(t *testing.T) {
	simulate(t, func(c *client) {
		id := c.boot("a")
		c.cloud.SetQuirks(sandbox.Quirks{ExtraMetadata: true, BlankImage: true, Latency: time.Minute})
		start := time.Now()
		noisy := c.get(id)
		equal(c, "virtual latency", time.Since(start), time.Minute)
		equal(c, "metadata", len(noisy.Metadata), 3)
		equal(c, "image", len(noisy.Image), 0)
		stored := c.cloud.Servers()[0]
		equal(c, "stored metadata", len(stored.Metadata), 1)
		equal(c, "stored image", stored.ImageID, c.image)
		equal(c, "user data", string(stored.UserData), "{}")
	})
}

func TestFates(t *testing.T) {
	simulate(t, func(c *client) {
		outcomes := map[string]sandbox.BuildOutcome{"error": sandbox.NoValidHost, "stuck": sandbox.StuckInBuild, "ghost": sandbox.Undeletable}
		c.cloud.SetQuirks(sandbox.Quirks{BuildOutcome: func(name string) sandbox.BuildOutcome { return outcomes[name] }, SoftDelete: time.Hour})
		failed, stuck, ghost, soft := c.boot("error"), c.boot("stuck"), c.boot("ghost"), c.boot("soft")
		time.Sleep(time.Minute)
		equal(c, "failed", c.get(failed).Status, "ERROR")
		equal(c, "fault", strings.HasPrefix(c.get(failed).Fault.Message, "No valid host"), true)
		equal(c, "stuck", c.get(stuck).Status, "BUILD")

		c.wantStatus(servers.Delete(c.Context(), c.nova, ghost).Err, 404)
		for _, id := range []string{failed, stuck, soft} {
			equal(c, "delete", servers.Delete(c.Context(), c.nova, id).Err, nil)
		}
		settle()
		equal(c, "listed", c.names(), "ghost")
		equal(c, "soft", c.get(soft).Status, "SOFT_DELETED")
		equal(c, "keeps its port", len(c.cloud.Servers()[1].Ports), 1)
		time.Sleep(time.Hour)
		equal(c, "left", len(c.cloud.Servers()), 1)
	})
}

func TestSmallerCloud(t *testing.T) {
	simulate(t, func(c *client) {
		c.cloud.SetQuirks(sandbox.Quirks{MaxMicroversion: 60, MissingServices: []string{sandbox.Volume}})
		equal(c, "highest", must(utils.GetSupportedMicroversions(c.Context(), c.nova)).MaxMinor, 60)
		_, err := c.list()
		c.wantStatus(err, 406)
		provider := must(logIn(c, c.cloud.Transport(), sandbox.URL, sandbox.Project, "lab"))
		_, err = openstack.NewBlockStorageV3(provider, gophercloud.EndpointOpts{})
		equal(c, "Cinder", fmt.Sprint(err), gophercloud.ErrEndpointNotFound{}.Error())
	})
}

func TestQuotaIsPerProjectAndComesBack(t *testing.T) {
	simulate(t, func(c *client) {
		c.cloud.SetQuota(sandbox.Project, "instances", 1)
		c.boot("a")
		_, err := c.bootOn("b", c.port())
		c.wantStatus(err, 403)
		equal(c, "message", strings.Contains(err.Error(), "Quota exceeded for instances: Requested 1, but already used 1 of 1 instances"), true)

		small := connect(c.TB, c.cloud, must(logIn(c, c.cloud.Transport(), sandbox.URL, sandbox.SmallProject, "lab")))
		small.boot("c")
		equal(c, "other project", small.names(), "c")
		c.wantStatus(volumes.Create(c.Context(), small.cinder, volumes.CreateOpts{Size: 201}, nil).Err, 413)

		equal(c, "drift", c.cloud.DeleteServer("a"), nil)
		c.boot("b")
	})
}

func TestDriftLeavesNoRequests(t *testing.T) {
	simulate(t, func(c *client) {
		c.boot("a")
		c.boot("duplicate")
		c.boot("duplicate")
		c.cloud.ResetRequests()
		equal(c, "stop", c.cloud.StopServer("a"), nil)
		equal(c, "ambiguous", fmt.Sprint(c.cloud.DeleteServer("duplicate")), `sandbox: 2 servers are called "duplicate"`)
		settle()
		equal(c, "stopped", slices.ContainsFunc(c.cloud.Inventory(), func(item sandbox.Item) bool { return item.Status == "SHUTOFF" }), true)
		equal(c, "requests", len(c.cloud.Requests()), 0)
	})
}

func TestSharedNetworkTakesPortsButIsNotOurs(t *testing.T) {
	simulate(t, func(c *client) {
		c.network = c.cloud.AddSharedNetwork("provider", netip.MustParsePrefix("192.0.2.0/24"))
		port := must(ports.Get(c.Context(), c.neutron, c.port()).Extract())
		equal(c, "address", port.FixedIPs[0].IPAddress, "192.0.2.2")
		c.wantStatus(networks.Delete(c.Context(), c.neutron, c.network).Err, 403)
	})
}
