package openshift

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/planctl/planctl/schema"
)

// describeCloud names no floating IP. planctl has attached those by the time the installer runs,
// which refuses one that is in use.
func (r *rendering) describeCloud(platform mapping) {
	c, site := r.cluster, r.site.OpenStack
	set(platform, "cloud", site.Cloud)
	set(platform, "externalNetwork", site.ExternalNetwork)
	set(platform, "externalDNS", addresses(c.Network.DNSServers...))
	set(platform, "clusterOSImage", c.Set("ctlplane").Machine.Image)
	if c.InstallsOpenShift() {
		return // planctl sees to the rest.
	}
	if site.Region != "" {
		r.notef("the installer takes its region from clouds.yaml; make sure that it is the site's, %s", site.Region)
	}
	r.notef("run openshift-install create manifests first and delete these, or the cluster builds VMs of its own: %s", strings.Join(schema.MachineManifests, " "))
}

// machine returns a pool's platform.openstack.
func (r *rendering) machine(nodes *schema.NodeSet) mapping {
	m, pool := nodes.Machine, mapping{}
	set(pool, "type", m.Flavor)
	set(pool, "zones", []string(m.Zones))
	if m.ServerGroup != "none" {
		set(pool, "serverGroupPolicy", m.ServerGroup)
	}
	set(pool, "additionalNetworkIDs", r.ids(m.Networks))
	set(pool, "additionalSecurityGroupIDs", r.ids(nodes.SecurityGroups))
	if volume := m.RootVolume; volume != nil {
		root := mapping{"size": volume.SizeGiB}
		set(root, "types", []string(volume.Types))
		set(root, "zones", []string(volume.Zones))
		pool["rootVolume"] = root
	}
	return pool
}

// ids leaves out the names in a list, as the installer takes only IDs.
func (r *rendering) ids(names []string) (ids []string) {
	for _, name := range names {
		if uuid.Validate(name) == nil {
			ids = append(ids, name)
		} else {
			r.notef("%s is left out, as the installer takes only an ID there; planctl still attaches it", name)
		}
	}
	return ids
}

// checkPools wants what the installer demands of each pool, although it is to build no machine.
func checkPools(file *draft) error {
	shared := file.Platform.OpenStack.DefaultMachinePlatform
	for _, pool := range append([]draftPool{file.ControlPlane}, file.Compute...) {
		own := pool.Platform.OpenStack
		var lacks string
		switch root := own.RootVolume; {
		case cmp.Or(own.Type, shared.Type) == "":
			lacks = "a flavor, and takes no sizes"
		case root == nil:
		case root.Type == "" && len(root.Types) == 0:
			lacks = "a rootVolume.type"
		case len(own.Zones) > 0 && len(root.Zones) == 0:
			lacks = "a rootVolume.zone, as it has zones"
		}
		if lacks != "" {
			return fmt.Errorf("on the platform openstack, the installer's pool %s needs %s; state one for the nodes of that role", pool.Name, lacks)
		}
	}
	return nil
}
