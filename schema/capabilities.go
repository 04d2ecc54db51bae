package schema

import "slices"

// Capabilities say what a kind of site can do. Code that serves any provider asks them,
// and not which provider it is.
type Capabilities struct {
	// Provider is the name that messages use.
	Provider string

	// ManagesSets is true where the site takes whole sets, and itself makes, drains and
	// removes their nodes. planctl then needs no kubeconfig of the cluster.
	ManagesSets bool
	// ManagesEndpoint is true where the site gives the API its balancer and floating IP unasked.
	ManagesEndpoint bool
	// ChartValues and KubernetesVersion are true where those fields of a plan are passed on.
	ChartValues, KubernetesVersion bool

	// FloatingIPs is true where planctl gives them to nodes, and routes to an external network.
	FloatingIPs bool
	// Ports is true where a VM's interfaces are objects of their own, whose order does not count.
	Ports bool
	// AddressBeforeBoot is true where a node's address on an existing network is known before it boots.
	AddressBeforeBoot bool
	// SecurityGroups is true where firewall and access are enforced.
	SecurityGroups bool
	// Octavia allows that kind of endpoint, DNSZones records in Designate, and StorageClasses those for Cinder.
	Octavia, DNSZones, StorageClasses bool

	// BootVolumes is true where a root volume is another thing than the disk that comes with a size.
	BootVolumes bool
	// LimitsUserData is true where a config above MaxInlineIgnition has to be fetched through a pointer.
	LimitsUserData bool
	// BootOptions is true where a machine's uefi and autostart apply.
	BootOptions bool
	// Pins is true where a plan can fix a node's MAC and address.
	Pins bool
	// SharesClusters is true where a cluster's nodes may be spread over several such sites.
	SharesClusters bool
	// ProviderID begins that of each Kubernetes Node. The VM's ID follows it.
	ProviderID string
	// OpenShiftPlatform is the platform of install-config.yaml that integrates with the site, if any.
	OpenShiftPlatform string

	// These are the fields of a cluster, a machine and a volume that a plan may state to no effect.
	// A change of an ignored machine field replaces no node.
	IgnoredInCluster, IgnoredInMachine, IgnoredInVolume []IgnoredFields
}

// IgnoredFields are some paths in a plan, with the warning for a plan that states one.
type IgnoredFields struct {
	Paths   []string
	Warning string
}

// OpenStackProviderID is that of OpenStack's own cloud provider.
const OpenStackProviderID = "openstack:///"

var openStackCapabilities = Capabilities{
	Provider:    "OpenStack",
	FloatingIPs: true, Ports: true, AddressBeforeBoot: true, SecurityGroups: true,
	Octavia: true, DNSZones: true, StorageClasses: true,
	BootVolumes: true, LimitsUserData: true,
	OpenShiftPlatform: "openstack", ProviderID: OpenStackProviderID,
}

// LibvirtCapabilities are for that provider to read too.
var LibvirtCapabilities = Capabilities{
	Provider:    "libvirt",
	BootOptions: true, Pins: true, SharesClusters: true, ProviderID: "libvirt:///",
	IgnoredInCluster: []IgnoredFields{
		{[]string{"dns.ttl"}, "has no effect on libvirt, whose DNS lets nothing be cached"},
	},
	IgnoredInMachine: []IgnoredFields{
		{[]string{"zones", "serverGroup"}, "has no effect on libvirt; to spread nodes over hosts, give sets or pins a site"},
		{[]string{"securityGroups", "rules"}, "is not enforced on libvirt; filter on the host"},
	},
	IgnoredInVolume: []IgnoredFields{
		{[]string{"type", "types", "zone", "zones"}, "has no effect on libvirt, where all disks are in the site's pool"},
	},
}

var capiCapabilities = Capabilities{
	Provider:    "Cluster API",
	ManagesSets: true, ManagesEndpoint: true, ChartValues: true, KubernetesVersion: true,
	Ports: true, AddressBeforeBoot: true, SecurityGroups: true,
	Octavia: true, StorageClasses: true,
	BootVolumes: true,
}

func (*OpenStackSite) capabilities() Capabilities { return openStackCapabilities }
func (*LibvirtSite) capabilities() Capabilities   { return LibvirtCapabilities }
func (*CAPISite) capabilities() Capabilities      { return capiCapabilities }

// Capabilities returns those of the site's provider. A nil site has none.
func (s *Site) Capabilities() Capabilities {
	if settings := s.settings(); settings != nil {
		return settings.capabilities()
	}
	return Capabilities{}
}

// IgnoresInput reports whether a field of a machine, as Input.Field names it, has no effect.
func (c Capabilities) IgnoresInput(field string) bool {
	return slices.ContainsFunc(c.IgnoredInMachine, func(ignored IgnoredFields) bool { return slices.Contains(ignored.Paths, field) })
}
