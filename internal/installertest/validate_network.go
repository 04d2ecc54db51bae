package installertest

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (n *networking) machines() (networks []netip.Prefix) {
	for _, entry := range n.MachineNetwork {
		networks = append(networks, entry.CIDR)
	}
	return networks
}

func (c *config) validateNetworking(f *findings) {
	n := c.Networking
	f.oneOf("networking.networkType", n.NetworkType, "OVNKubernetes")
	machines := n.machines()
	var pods []netip.Prefix
	for i, entry := range n.ClusterNetwork {
		pods = append(pods, entry.CIDR)
		path, cidr := fmt.Sprintf("networking.clusterNetwork[%d]", i), entry.CIDR
		f.invalid(slices.ContainsFunc(machines, cidr.Overlaps), path+".cidr", cidr.String(), "cluster network must not overlap with any of the machine networks")
		at := slices.IndexFunc(n.ServiceNetwork, cidr.Overlaps)
		f.invalid(at >= 0, path+".cidr", cidr.String(), fmt.Sprint("cluster network must not overlap with service network ", at))
		f.invalid(entry.HostPrefix < cidr.Bits(), path+".hostPrefix", entry.HostPrefix, "cluster network host subnetwork prefix must not be larger size than CIDR "+cidr.String())
		f.invalid(cidr.Addr().Is6() && entry.HostPrefix != 64, path+".hostPrefix", entry.HostPrefix, "cluster network host subnetwork prefix must be 64 for IPv6 networks")
	}
	for i, cidr := range n.ServiceNetwork {
		f.invalid(slices.ContainsFunc(machines, cidr.Overlaps), fmt.Sprintf("networking.serviceNetwork[%d]", i), cidr.String(),
			"service network must not overlap with any of the machine networks")
	}

	dualStack := func(networks []netip.Prefix) bool {
		return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Addr().Is4() != networks[0].Addr().Is4() })
	}
	dual := dualStack(n.ServiceNetwork)
	f.invalid(!dual && len(n.ServiceNetwork) > 1, "networking.serviceNetwork", fmt.Sprint(n.ServiceNetwork), "only one service network can be specified")
	lists := [][]netip.Prefix{machines, pods, n.ServiceNetwork}
	for i, path := range []string{"networking.machineNetwork", "networking.clusterNetwork", "networking.serviceNetwork"} {
		f.invalid(dual && !dualStack(lists[i]), path, fmt.Sprint(lists[i]), "dual-stack IPv4/IPv6 requires an IPv4 and an IPv6 network in this list")
		f.invalid(dual && c.Platform.None != nil && lists[i][0].Addr().Is6(), path, fmt.Sprint(lists[i]), "IPv4 addresses must be listed before IPv6 addresses")
		for _, cidr := range lists[i] {
			f.invalid(cidr != cidr.Masked(), path, cidr.String(), fmt.Sprintf("invalid network address. got %s, expecting %s", cidr, cidr.Masked()))
		}
	}
}

func (c *config) validatePlatform(f *findings) {
	name, vips := c.platform()
	f.invalid(name == "", "platform", name, "must specify one of the platforms (baremetal, none, openstack)")
	p := c.Platform
	f.invalid(p.None != nil && name != "none" || p.OpenStack != nil && name != "openstack", "platform", name, "must only specify a single type of platform")
	if vips == nil {
		return
	}
	path := "platform." + name
	f.invalid(strings.Contains(c.Metadata.Name, "."), "metadata.name", c.Metadata.Name, "cluster name must not contain '.'")
	f.oneOf(path+".loadBalancer.type", vips.LoadBalancer.Type, "OpenShiftManagedDefault", "UserManaged")
	managed := vips.LoadBalancer.Type != "UserManaged"
	for i, list := range [][]string{vips.APIVIPs, vips.IngressVIPs} {
		path := path + []string{".apiVIPs", ".ingressVIPs"}[i]
		f.add(len(list) == 0, field.Required(field.NewPath(path), "must specify at least one VIP"))
		for _, text := range list {
			address, err := netip.ParseAddr(text)
			inside := slices.ContainsFunc(c.Networking.machines(), func(p netip.Prefix) bool { return p.Contains(address) })
			f.invalid(err != nil, path, text, fmt.Sprintf("%q is not a valid IP", text))
			f.invalid(err == nil && managed && !inside, path, text, "IP expected to be in one of the machine networks")
			f.invalid(managed && i == 0 && slices.Contains(vips.IngressVIPs, text), path, text, "VIP for API must not be one of the Ingress VIPs")
		}
	}
	if p.BareMetal != nil {
		f.oneOf(path+".provisioningNetwork", p.BareMetal.ProvisioningNetwork, "Disabled", "Managed", "Unmanaged")
		f.invalid(c.has("MachineAPI") && len(p.BareMetal.Hosts) == 0, path+".hosts", p.BareMetal.Hosts, "bare metal hosts are missing")
		return
	}
	for _, pool := range c.pools() {
		c.openStackPool(pool).validate(f, pool.Name+".platform.openstack")
	}
}

// openStackPool returns a pool's own settings, or else the platform's.
func (c *config) openStackPool(p *pool) (merged openStackPool) {
	if shared := c.Platform.OpenStack.DefaultMachinePlatform; shared != nil {
		merged = *shared
	}
	if own := p.Platform.OpenStack; own != nil {
		flavor := merged.Type
		if merged = *own; merged.Type == "" {
			merged.Type = flavor
		}
	}
	return merged
}

func (p openStackPool) validate(f *findings, path string) {
	f.add(p.Type == "", field.Required(field.NewPath(path, "type"), "Flavor name must be provided"))
	f.oneOf(path+".serverGroupPolicy", p.ServerGroupPolicy, "affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
	for _, id := range slices.Concat(p.AdditionalNetworkIDs, p.AdditionalSecurityGroupIDs) {
		f.invalid(uuid.Validate(id) != nil, path, id, "valid UUID v4 must be specified")
	}
	if root := p.RootVolume; root != nil {
		f.invalid(root.Type == "" && len(root.Types) == 0, path+".rootVolume.types", root.Types, "Volume type must be specified to use root volumes")
		f.add(len(p.Zones) > 0 && len(root.Zones) == 0, field.Required(field.NewPath(path, "rootVolume", "zones"),
			"root volume availability zones must be specified when compute availability zones are specified"))
	}
}
