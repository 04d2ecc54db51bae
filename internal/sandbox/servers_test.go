package sandbox_test

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

func TestServerOnVolumeLeavesNothingBehind(t *testing.T) {
	simulate(t, func(c *client) {
		ctx, port := c.Context(), c.port()
		volume := must(volumes.Create(ctx, c.cinder, volumes.CreateOpts{Size: 10, ImageID: c.image}, nil).Extract()).ID
		request := servers.CreateOpts{
			Name: "a", FlavorRef: c.flavor, Networks: []servers.Network{{Port: port}},
			BlockDevice: []servers.BlockDevice{{SourceType: "volume", DestinationType: "volume", UUID: volume, DeleteOnTermination: true}},
		}
		c.wantStatus(servers.Create(ctx, c.nova, request, nil).Err, 400) // the volume is not ready
		settle()
		id := must(servers.Create(ctx, c.nova, request, nil).Extract()).ID
		equal(c, "new", c.get(id).Status, "BUILD")
		settle()
		equal(c, "built", c.get(id).Status, "ACTIVE")
		equal(c, "device", must(ports.Get(ctx, c.neutron, port).Extract()).DeviceID, id)
		equal(c, "image", must(volumes.Get(ctx, c.cinder, volume).Extract()).VolumeImageMetadata["image_id"], c.image)
		c.wantStatus(volumes.Delete(ctx, c.cinder, volume, nil).Err, 400)

		equal(c, "delete", servers.Delete(ctx, c.nova, id).Err, nil)
		equal(c, "task", c.get(id).TaskState, "deleting")
		settle()
		c.wantStatus(networks.Delete(ctx, c.neutron, c.network).Err, 409)
		equal(c, "delete port", ports.Delete(ctx, c.neutron, port).Err, nil)
		equal(c, "delete network", networks.Delete(ctx, c.neutron, c.network).Err, nil)
		equal(c, "left", len(c.cloud.Inventory()), 0)
	})
}

func TestSeveralServersOnOnePort(t *testing.T) {
	simulate(t, func(c *client) {
		port := c.port()
		first, second := must(c.bootOn("a", port)).ID, must(c.bootOn("a", port)).ID
		settle()
		equal(c, "first", c.get(first).Status, "ACTIVE")
		equal(c, "second", c.get(second).Status, "ERROR")
		equal(c, "device", must(ports.Get(c.Context(), c.neutron, port).Extract()).DeviceID, "")

		port = c.port()
		must(c.bootOn("b", port))
		settle()
		_, err := c.bootOn("b", port)
		c.wantStatus(err, 409)
	})
}
