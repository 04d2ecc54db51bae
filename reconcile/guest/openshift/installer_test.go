package openshift

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/schema"
)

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

func TestTwoNodesWithFencingAreAcceptedInAndAfterThePreview(t *testing.T) {
	withoutKey := strings.Replace(header, `"ssh-ed25519 AAAA"`, "", 1)
	for _, version := range []string{"4.20", "4.22"} {
		fleet := loadFleet(t, withoutKey+fencers+fmt.Sprintf("\nopenshift: version: %q\n}", version))
		if problems := fleet.Errors(); len(problems) > 0 {
			t.Fatal(problems)
		}
		expectAccepted(t, fleet, "edge", "none")
	}
}

// manualsFleet returns a how-to, and the fleet of its first few plans.
func manualsFleet(t *testing.T, name string, plans int) (page []byte, fleet *schema.Fleet) {
	page, err := os.ReadFile("../../../docs/how-to/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var plan strings.Builder
	for _, block := range regexp.MustCompile("(?s)```cue\r?\n(.*?)```").FindAllSubmatch(page, plans) {
		plan.Write(block[1])
	}
	fleet = loadFleet(t, strings.ReplaceAll(plan.String(), "secret:pull-secret.json", "secret:pull"))
	if problems := fleet.Errors(); len(problems) > 0 {
		t.Fatal(problems)
	}
	return page, fleet
}

func TestTheManualsPlansGiveFilesThatTheInstallerAccepts(t *testing.T) {
	_, fleet := manualsFleet(t, "openshift.md", 1)
	expectAccepted(t, fleet, "edge", "none")

	page, fleet := manualsFleet(t, "openshift-assets.md", 2)
	expectAccepted(t, fleet, "edge", "none")
	expectAccepted(t, fleet, "pair", "baremetal")
	for _, pattern := range schema.MachineManifests {
		if !strings.Contains(string(page), pattern) {
			t.Errorf("the manual does not delete %s", pattern)
		}
	}
}

// expectAccepted runs the stand-in installer on a cluster's file, and checks what only a cloud or a boot would show.
func expectAccepted(t *testing.T, fleet *schema.Fleet, name, platform string) {
	t.Helper()
	cluster, dir := fleet.Cluster(name), t.TempDir()
	site := fleet.Sites[cluster.Site]
	text, _, err := InstallConfig(cluster, site)
	var file struct {
		Networking struct {
			MachineNetwork, ClusterNetwork []struct{ CIDR netip.Prefix }
			ServiceNetwork                 []netip.Prefix
		}
		Platform map[string]struct{ APIFloatingIP, IngressFloatingIP string }
	}
	clouds := filepath.Join(dir, "clouds.yaml")
	t.Setenv("OS_CLIENT_CONFIG_FILE", clouds)
	if err := cmp.Or(err, yaml.Unmarshal(text, &file), os.WriteFile(filepath.Join(dir, "install-config.yaml"), text, 0o600),
		os.WriteFile(clouds, fmt.Appendf(nil, "clouds: {%s: {auth: {}}}", site.OpenStack.Cloud), 0o600)); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	program := filepath.Join(dir, fmt.Sprintf("%s-4.%d.0", installertest.Name, cluster.OpenShift.Release.Minor))
	if installertest.Run(program, []string{"create", "manifests", "--dir", dir}, &log, &log) != 0 {
		t.Fatalf("%s\n%s", &log, text)
	}
	if p, ok := file.Platform[platform]; !ok || p.APIFloatingIP+p.IngressFloatingIP != "" {
		t.Errorf("want the platform %s, without a floating IP that planctl has attached, in\n%s", platform, text)
	}
	n := file.Networking
	for _, networks := range [][]struct{ CIDR netip.Prefix }{n.MachineNetwork, n.ClusterNetwork} {
		if !slices.EqualFunc(networks, n.ServiceNetwork, func(a struct{ CIDR netip.Prefix }, b netip.Prefix) bool { return a.CIDR.Addr().Is4() == b.Addr().Is4() }) {
			t.Errorf("the networks have other IP versions, or another order, in\n%s", text)
		}
	}
}
