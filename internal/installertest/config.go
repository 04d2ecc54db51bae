package installertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	configFile = "install-config.yaml"
	// installConfigError is in each error that gives the exit code 3.
	installConfigError = "failed to create install config"
)

// unchecked is a field that the installer knows, and that the stand-in takes as it comes.
type unchecked = json.RawMessage

// A config is install-config.yaml. As in the installer, the case of its keys does not matter.
type config struct {
	APIVersion string
	Metadata   struct {
		Name                                   string
		CreationTimestamp, Labels, Annotations unchecked
	}
	BaseDomain, PullSecret, SSHKey, AdditionalTrustBundle, FeatureSet string

	ControlPlane, Arbiter *pool
	Compute               []pool
	Networking            networking
	Platform              struct {
		None      *struct{}
		BareMetal *bareMetal
		OpenStack *openStack
	}
	Proxy        *struct{ HTTPProxy, HTTPSProxy, NoProxy string }
	Capabilities *struct {
		BaselineCapabilitySet         string
		AdditionalEnabledCapabilities []string
	}
	FIPS bool

	Kind, AdditionalTrustBundlePolicy, ImageContentSources, ImageDigestSources, Publish, OperatorPublishingStrategy unchecked
	CPUPartitioningMode, CredentialsMode, BootstrapInPlace, FeatureGates, OSImageStream                             unchecked
}

type pool struct {
	Name     string
	Replicas *int
	Platform struct {
		OpenStack *openStackPool
		BareMetal *struct{}
	}
	Fencing *struct {
		Credentials []struct{ HostName, Address, Username, Password, CertificateVerification string }
	}
	Architecture              string
	Hyperthreading, DiskSetup unchecked
}

type networking struct {
	NetworkType    string
	MachineNetwork []struct{ CIDR netip.Prefix }
	ClusterNetwork []clusterNetwork
	ServiceNetwork []netip.Prefix

	ClusterNetworkMTU, OVNKubernetesConfig unchecked
}

type clusterNetwork struct {
	CIDR       netip.Prefix
	HostPrefix int
}

// onPremises is what baremetal and openstack share.
type onPremises struct {
	APIVIPs, IngressVIPs []string
	LoadBalancer         struct{ Type string }
	DNSRecordsType       unchecked
}

type bareMetal struct {
	onPremises
	Hosts               []unchecked
	ProvisioningNetwork string

	LibvirtURI, ExternalBridge, ProvisioningBridge, ProvisioningNetworkCIDR, ProvisioningNetworkInterface, ProvisioningDHCPRange unchecked
	ClusterProvisioningIP, BootstrapProvisioningIP, BootstrapOSImage, ClusterOSImage, AdditionalNTPServers                       unchecked
}

type openStack struct {
	onPremises
	Cloud, ExternalNetwork, APIFloatingIP, IngressFloatingIP, ClusterOSImage string
	ExternalDNS                                                              []string
	DefaultMachinePlatform                                                   *openStackPool

	ClusterOSImageProperties, ControlPlanePort, MachinesSubnet, ComputeFlavor unchecked
}

type openStackPool struct {
	Type, ServerGroupPolicy                                 string
	Zones, AdditionalNetworkIDs, AdditionalSecurityGroupIDs []string
	RootVolume                                              *struct {
		Size         int
		Type         string
		Types, Zones []string
	}
}

// readConfig parses, completes and validates the file.
func readConfig(text []byte, r release) (*config, error) {
	c := new(config)
	if err := yaml.UnmarshalStrict(text, c); err != nil {
		err = fmt.Errorf("failed to unmarshal %s: %w", configFile, err)
		if strings.Contains(err.Error(), "unknown field") {
			err = fmt.Errorf("failed to parse first occurrence of unknown field: %w", err)
		}
		return nil, fmt.Errorf("%s: %w", installConfigError, err)
	}
	c.setDefaults()
	if err := c.validate(r).ToAggregate(); err != nil {
		return nil, fmt.Errorf("%s: invalid %q file: %w", installConfigError, configFile, err)
	}
	return c, nil
}

func (c *config) setDefaults() {
	c.ControlPlane = cmp.Or(c.ControlPlane, &pool{})
	c.ControlPlane.Name = "master"
	if len(c.Compute) == 0 {
		c.Compute = []pool{{Name: "worker"}}
	}
	for _, p := range c.pools() {
		p.Replicas = cmp.Or(p.Replicas, new(3))
	}
	n := &c.Networking
	if len(n.MachineNetwork) == 0 {
		n.MachineNetwork = []struct{ CIDR netip.Prefix }{{netip.MustParsePrefix("10.0.0.0/16")}}
	}
	if len(n.ClusterNetwork) == 0 {
		n.ClusterNetwork = []clusterNetwork{{netip.MustParsePrefix("10.128.0.0/14"), 23}}
	}
	if len(n.ServiceNetwork) == 0 {
		n.ServiceNetwork = []netip.Prefix{netip.MustParsePrefix("172.30.0.0/16")}
	}
	if p := c.Platform.OpenStack; p != nil && p.LoadBalancer.Type != "UserManaged" {
		host := func(number int) []string {
			address := n.MachineNetwork[0].CIDR.Addr()
			for range number {
				address = address.Next()
			}
			return []string{address.String()}
		}
		if len(p.APIVIPs) == 0 {
			p.APIVIPs = host(5)
		}
		if len(p.IngressVIPs) == 0 {
			p.IngressVIPs = host(7)
		}
	}
}

func (c *config) pools() []*pool {
	pools := []*pool{c.ControlPlane}
	if c.Arbiter != nil {
		pools = append(pools, c.Arbiter)
	}
	for i := range c.Compute {
		pools = append(pools, &c.Compute[i])
	}
	return pools
}

func (c *config) domain() string {
	return c.Metadata.Name + "." + strings.TrimSuffix(c.BaseDomain, ".")
}

// platform returns the platform's name, and its virtual IPs if it has any.
func (c *config) platform() (string, *onPremises) {
	switch p := c.Platform; {
	case p.BareMetal != nil:
		return "baremetal", &p.BareMetal.onPremises
	case p.None != nil:
		return "none", nil
	case p.OpenStack != nil:
		return "openstack", &p.OpenStack.onPremises
	}
	return "", nil
}

// has reports whether a capability is on. Each baseline but None counts as the current one.
func (c *config) has(capability string) bool {
	return c.Capabilities == nil || c.Capabilities.BaselineCapabilitySet != "None" ||
		slices.Contains(c.Capabilities.AdditionalEnabledCapabilities, capability)
}
