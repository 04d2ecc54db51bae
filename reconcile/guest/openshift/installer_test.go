package openshift

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/schema"
)

// An installerFile is an install-config.yaml as openshift-install reads it.
type installerFile struct {
	FeatureSet   string
	Capabilities *struct {
		BaselineCapabilitySet         string
		AdditionalEnabledCapabilities []string
	}
	Networking struct {
		MachineNetwork, ClusterNetwork []struct{ CIDR netip.Prefix }
		ServiceNetwork                 []netip.Prefix
	}
	Platform map[string]struct {
		APIVIPs, IngressVIPs             []netip.Addr
		LoadBalancer                     struct{ Type string }
		APIFloatingIP, IngressFloatingIP string
	}
	ControlPlane installerPool
	Compute      []installerPool
	Arbiter      *installerPool
}

type installerPool struct {
	Platform struct{ OpenStack struct{ Type string } }
}

// refusals stands in for the validation of openshift-install 4.minor, on a cloud where planctl
// has built the network and the endpoint.
func (f installerFile) refusals(minor int) (found []string) {
	refuse := func(when bool, why string) {
		if when {
			found = append(found, why)
		}
	}
	var enabled []string
	machineAPI := f.Capabilities == nil || f.Capabilities.BaselineCapabilitySet != "None"
	if !machineAPI {
		enabled = f.Capabilities.AdditionalEnabledCapabilities
		machineAPI = slices.Contains(enabled, "MachineAPI")
		refuse(!slices.Contains(enabled, "Ingress"), "no Ingress")
		refuse(minor < 18 && slices.Contains(enabled, "OperatorLifecycleManagerV1"), "an unknown capability")
	}
	for name, p := range f.Platform {
		refuse(f.Arbiter != nil && name != "baremetal" && (name != "none" || minor < 22), "an arbiter on "+name)
		refuse(name == "baremetal" && (machineAPI || !slices.Contains(enabled, "baremetal")), "no hosts")
		refuse(name != "none" && (len(p.APIVIPs) == 0 || len(p.IngressVIPs) == 0), "no VIPs")
		refuse(name != "none" && p.LoadBalancer.Type != "UserManaged" && slices.Equal(p.APIVIPs, p.IngressVIPs), "one VIP for both")
		refuse(p.APIFloatingIP+p.IngressFloatingIP != "", "a floating IP in use")
		for _, pool := range append(f.Compute, f.ControlPlane) {
			refuse(name == "openstack" && pool.Platform.OpenStack.Type == "", "no flavor")
		}
	}
	refuse(f.Arbiter != nil && minor < 20 && f.FeatureSet == "", "an arbiter without the preview")

	n := f.Networking
	refuse(len(n.MachineNetwork) != len(n.ServiceNetwork) || len(n.MachineNetwork) != len(n.ClusterNetwork), "networks of other IP versions")
	refuse(len(n.ServiceNetwork) == 2 && n.ServiceNetwork[0].Addr().Is6(), "IPv6 first")
	var all []netip.Prefix
	for i := range min(len(n.MachineNetwork), len(n.ServiceNetwork), len(n.ClusterNetwork)) {
		for _, network := range []netip.Prefix{n.MachineNetwork[i].CIDR, n.ServiceNetwork[i], n.ClusterNetwork[i].CIDR} {
			refuse(network.Addr().Is4() != n.MachineNetwork[i].CIDR.Addr().Is4(), "networks in another order")
			refuse(slices.ContainsFunc(all, network.Overlaps), "networks that overlap")
			all = append(all, network)
		}
	}
	return found
}

func TestEachTemplateGivesAFileThatItsReleaseAccepts(t *testing.T) {
	const (
		octavia = `loadBalancer: {kind: "octavia", apiAddress: "10.0.0.5", apiFloatingIP: "203.0.113.10"}`
		vip     = `loadBalancer: {kind: "vip", apiAddress: "10.0.0.5", ingressAddress: "10.0.0.7", ingressFloatingIP: "203.0.113.11"}`
	)
	type install struct {
		template string
		minor    int
		fields   string
		platform string
	}
	cases := []install{
		{"two-node-arbiter", 19, octavia, "baremetal"},
		{"two-node-arbiter", 21, vip, "baremetal"},
		{"two-node-arbiter", 22, vip, "baremetal"},
		{"two-node-arbiter", 22, octavia, "none"},
		{"compact", 17, vip + `, openshift: platform: "baremetal"`, "baremetal"},
		{"compact", 20, `loadBalancer: kind: "external", network: cidr6: "fd00:1::/64"`, "none"},
		{"compact", 20, `loadBalancer: kind: "external", network: cidr: "fd02::/64"`, "none"},
		{"compact", 20, `loadBalancer: kind: "external", network: {cidr: "10.130.0.0/24", cidr6: "fd01::/64"}`, "none"},
		{"compact", 20, `loadBalancer: kind: "external", network: {existing: "shared", subnet: ["2001:db8::/64", "192.0.2.0/24"]}`, "none"},
		{"compact", 20, `loadBalancer: kind: "external", network: cidr: "172.30.5.0/24"`, "none"},
	}
	for _, template := range []string{"single-node", "compact", "small", "ha"} {
		cases = append(cases,
			install{template, 20, octavia, "none"},
			install{template, 20, vip + `, openshift: platform: "openstack", machine: flavor: "m1.xlarge"`, "openstack"})
	}
	plan := "package plans\nfleet: name: \"acme\"\nsite: main: openstack: {cloud: \"east\", externalNetwork: \"public\"}\n"
	for i, c := range cases {
		// A floating IP serves one cluster.
		fields := strings.ReplaceAll(c.fields, "203.0.113.", fmt.Sprintf("198.18.%d.", i))
		plan += fmt.Sprintf(`cluster: c%d: {site: "main", template: %q, assets: "later", %s
			openshift: {version: "4.%d", baseDomain: "example.com", pullSecret: "secret:pull"}}`+"\n", i, c.template, fields, c.minor)
	}
	fleet := loadFleet(t, plan)
	if problems := fleet.Errors(); len(problems) > 0 {
		t.Fatal(problems)
	}
	for i, c := range cases {
		t.Run(c.template, func(t *testing.T) { expectAccepted(t, fleet, fmt.Sprint("c", i), c.platform) })
	}
}

func TestTheManualsPlansGiveFilesThatTheInstallerAccepts(t *testing.T) {
	page, err := os.ReadFile("../../../docs/how-to/openshift-assets.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```cue\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	fleet := loadFleet(t, strings.ReplaceAll(blocks[0][1]+blocks[1][1], "secret:pull-secret.json", "secret:pull"))
	if problems := fleet.Errors(); len(problems) > 0 {
		t.Fatal(problems)
	}
	expectAccepted(t, fleet, "edge", "none")
	expectAccepted(t, fleet, "pair", "baremetal")
	for _, pattern := range schema.MachineManifests {
		if !strings.Contains(string(page), pattern) {
			t.Errorf("the manual does not delete %s", pattern)
		}
	}
}

func expectAccepted(t *testing.T, fleet *schema.Fleet, name, platform string) {
	t.Helper()
	cluster := fleet.Cluster(name)
	text, _, err := InstallConfig(cluster, fleet.Sites[cluster.Site])
	var file installerFile
	if err := cmp.Or(err, yaml.Unmarshal(text, &file)); err != nil {
		t.Fatal(err)
	}
	refusals := file.refusals(cluster.OpenShift.Release.Minor)
	if _, ok := file.Platform[platform]; !ok || refusals != nil {
		t.Errorf("want the platform %s, and the installer finds %q in\n%s", platform, refusals, text)
	}
}
