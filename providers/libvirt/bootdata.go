package libvirt

import (
	"net/netip"

	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/providers/libvirt/internal/nocloud"
	"github.com/planctl/planctl/schema"
)

// privateNetworks stand in for a machine network whose subnet only its own DHCP server knows.
var privateNetworks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
}

// bootSite describes the cluster's network. addresses is nil unless that is the cluster's own.
func (x *expansion) bootSite(addresses *addressPlan) boot.Site {
	site := boot.Site{DNS: x.nodeDNS(x.Cluster), ProviderID: schema.LibvirtCapabilities.ProviderID}
	if addresses != nil {
		site.AddressKind, site.Subnets = kindAddress, []netip.Prefix{addresses.subnet}
	}
	for _, n := range x.networks {
		if n.Name == x.Cluster.Network.Existing {
			site.Subnets = subnetsOf(&n.Network)
		}
	}
	if len(site.Subnets) == 0 && len(x.Cluster.Access.Internal) == 0 {
		site.Subnets = privateNetworks
	}
	return site
}

// A delivery is how boot data of one format reaches a guest.
type delivery struct {
	// part is the volume that holds it.
	part string
	// content returns what that volume holds.
	content func(d *domain, bootData []byte) ([]byte, error)
	// attach lets a new domain read the volume. It comes after the plan's disks, which keep their names.
	attach func(d *libvirtxml.Domain, file string)
}

var deliveries = map[schema.BootFormat]delivery{
	schema.BootIgnition:  {ignitionPart, func(_ *domain, bootData []byte) ([]byte, error) { return bootData, nil }, attachIgnition},
	schema.BootCloudInit: {noCloudPart, noCloudDisk, attachNoCloud},
}

func attachIgnition(d *libvirtxml.Domain, file string) {
	entry := libvirtxml.DomainSysInfoEntry{Name: "opt/com.coreos/config", File: file}
	d.SysInfo = []libvirtxml.DomainSysInfo{{FWCfg: &libvirtxml.DomainSysInfoFWCfg{Entry: []libvirtxml.DomainSysInfoEntry{entry}}}}
}

// noCloudDisk has the VM's ID as the instance's, from which a Kubernetes Node makes its provider ID.
func noCloudDisk(d *domain, userData []byte) ([]byte, error) {
	return nocloud.Disk(nocloud.Metadata{InstanceID: d.id(), Hostname: d.mark.Node}, userData)
}

// attachNoCloud adds no CD-ROM, as the kernels of some cloud images have no driver for one.
func attachNoCloud(d *libvirtxml.Domain, file string) {
	disk := rawDisk(len(d.Devices.Disks), "", file)
	disk.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
	d.Devices.Disks = append(d.Devices.Disks, disk)
}
