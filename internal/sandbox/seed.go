package sandbox

import (
	"encoding/hex"
	"maps"
	"net/netip"

	"github.com/google/uuid"
)

const (
	region   = "RegionOne"
	password = "lab"
)

// seededID is the same in every sandbox, so that golden files can hold it.
func seededID(name string) uuid.UUID { return uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)) }

func seeded(kind, name string) header {
	return header{ID: seededID(kind + "/" + name).String(), Name: name, builtin: true}
}

func keystoneID(name string) string {
	id := seededID(name)
	return hex.EncodeToString(id[:])
}

func (c *Cloud) seed() {
	c.addProject(Project, usage{
		"instances": 5000, "cores": 40_000, "ram": 40_960_000, "key_pairs": 1000,
		"server_groups": 1000, "server_group_members": 5000,
		"network": 1000, "subnet": 1000, "router": 1000, "port": 20_000, "floatingip": 4000,
		"security_group": 1000, "security_group_rule": 20_000,
		"volumes": 5000, "snapshots": 5000, "gigabytes": 1_000_000,
	})
	c.addProject(SmallProject, usage{
		"instances": 5, "cores": 20, "ram": 51_200, "key_pairs": 100,
		"server_groups": 2, "server_group_members": 5,
		"network": 2, "subnet": 2, "router": 1, "port": 15, "floatingip": 2,
		"security_group": 4, "security_group_rule": 40,
		"volumes": 5, "snapshots": 5, "gigabytes": 200,
	})
	for _, name := range []string{"rhcos", "rhcos-next"} {
		c.addPublicImage(seeded("image", name)).properties["os_distro"] = "rhcos"
	}
	c.addFlavor(seeded("flavor", "m1.tiny"), 1, 512, 1)
	c.addFlavor(seeded("flavor", "m1.medium"), 2, 8192, 40)
	c.addFlavor(seeded("flavor", "m1.large"), 4, 16384, 80)
	c.addFlavor(seeded("flavor", "m1.xlarge"), 8, 16384, 160)
	for _, name := range volumeTypeNames {
		c.volumeTypes.add(&volumeType{header: seeded("volume type", name), Public: true, PublicAccess: true})
	}

	public, block := c.addOperatorNetwork(seeded("network", "public"), netip.MustParsePrefix("198.18.0.0/19"))
	public.External, block.DHCP = true, false
	// A member sees the network but not its subnet.
	block.owner = &project{id: operatorID}
}

func (c *Cloud) addOperatorNetwork(h header, prefix netip.Prefix) (*network, *subnet) {
	n, s := newNetwork(), newSubnet()
	n.header, s.header = h, h
	s.ID = seededID("subnet/" + n.ID).String()
	n.Status, n.MTU, s.IPVersion = "ACTIVE", 1500, ipVersion(prefix.Addr())
	c.initNeutron(&n.neutronHeader)
	c.initNeutron(&s.neutronHeader)
	s.layOut(n, prefix.Masked())
	c.networks.add(n)
	c.subnets.add(s)
	return n, s
}

var operatorID = keystoneID("project/admin")

func (c *Cloud) addProject(name string, limits usage) {
	maps.Copy(limits, usage{
		"load_balancer": 100, "listener": unlimited, "pool": unlimited, "member": unlimited,
		"health_monitor": unlimited, "zones": 10, "zone_recordsets": 500, "zone_records": 500,
	})
	for _, quota := range volumeQuotas() {
		if _, ok := limits[quota]; !ok {
			limits[quota] = unlimited
		}
	}
	c.projects = append(c.projects, &project{
		id: keystoneID("project/" + name), userID: keystoneID("user/" + name), name: name, limits: limits, used: usage{},
	})
}
