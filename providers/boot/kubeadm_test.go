package boot

import (
	"bytes"
	"flag"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var update = flag.Bool("update", false, "rewrite testdata")

const (
	testToken = "abcdef.0123456789abcdef"
	testKey   = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
)

// joining returns a node of a new cluster with the endpoint kind vip. The role init is the first ctlplane.
func joining(role schema.Role) (*schema.Cluster, providers.Intent) {
	join := &providers.Join{Init: role == "init", Nonce: "n0nce", Token: testToken, API: providers.API{
		Internal: netip.MustParseAddrPort("192.0.2.2:8443"), Public: netip.MustParseAddrPort("203.0.113.7:8443"),
	}}
	if join.Init {
		role = schema.RoleCtlplane
	}
	set := &schema.NodeSet{Name: string(role), Role: role, Machine: schema.Machine{KubernetesVersion: "1.34.3"}}
	if role != schema.RoleWorker {
		join.CertificateKey, set.Taints = testKey, []schema.Taint{schema.CtlplaneTaint}
	}
	cluster := &schema.Cluster{
		Name: "shop", Ports: schema.Ports{API: 8443}, LoadBalancer: schema.LoadBalancer{Kind: schema.EndpointVIP}, Kubeadm: &schema.Kubeadm{},
	}
	return cluster, providers.Intent{Name: "shop-" + set.Name + "-0", Set: set, Join: join}
}

// joinFiles returns the contents of a node's files, by path.
func joinFiles(t *testing.T, cluster *schema.Cluster, node providers.Intent) map[string]string {
	t.Helper()
	var vm providers.Resource
	config, size := NewBuilder(providers.Request{Cluster: cluster}, Site{ProviderID: "libvirt://"}).Prepare(&vm, node)
	if size == 0 || vm.Mark.Nonce != node.Join.Nonce {
		t.Fatalf("the node has the nonce %q, and is held by %q", vm.Mark.Nonce, vm.Blocked+vm.Fault)
	}
	files := map[string]string{}
	for _, file := range config.files {
		content, _ := file.Content.Bytes()
		files[file.Path] = string(content)
		if strings.HasPrefix(file.Path, kubeadmFolder) && file.Mode != 0o600 {
			t.Errorf("%s has the mode %o", file.Path, file.Mode)
		}
	}
	return files
}

func TestKubeadmDocuments(t *testing.T) {
	for _, version := range []string{"1.30.14", "1.34.3"} {
		path := "testdata/kubeadm/" + version + ".txtar"
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want := txtar.Format(archive)
		archive.Files = archive.Files[:1]
		for _, role := range []schema.Role{"init", schema.RoleArbiter, schema.RoleWorker} {
			cluster, node := joining(role)
			cluster.DNS.Domain, node.Set.Machine.KubernetesVersion = "example.com", version
			cluster.Kubeadm = &schema.Kubeadm{
				PodCIDRs:     []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:1::/56")},
				ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00:2::/112")},
				CertSANs:     []string{"k8s.example.com", "203.0.113.7"}, ImageRepository: "registry.example.com/k8s", ExternalCloud: true,
				Config: schema.NewFile("config.yaml", archive.Files[0].Data),
			}
			switch role {
			case "init":
				node.Set.Taints, node.Set.Labels = nil, map[string]string{"tier": "a", "topology.kubernetes.io/zone": "b"}
			case schema.RoleArbiter:
				node.Join.CAHash = "sha256:0123"
			default:
				node.Set.Taints = []schema.Taint{{Key: "gpu", Value: "true", Effect: "NoSchedule"}}
				node.Set.Labels = map[string]string{"tier": "a", "node-role.kubernetes.io/gpu": ""}
			}
			archive.Files = append(archive.Files, txtar.File{Name: string(role), Data: []byte(joinFiles(t, cluster, node)[kubeadmFolder+"/template.yaml"])})
		}
		if got := txtar.Format(archive); !*update {
			equal(t, path, string(got), string(want))
		} else if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEachRoleGetsOnlyItsFiles(t *testing.T) {
	const kubelet, etcd = "patches/kubeletconfiguration.yaml", "patches/etcd.yaml"
	for _, c := range []struct {
		role schema.Role
		kind schema.EndpointKind
		want []string
	}{
		{schema.RoleCtlplane, schema.EndpointVIP, []string{installerPath, "healthy.sh", "keepalived.conf", etcd, kubelet}},
		{schema.RoleCtlplane, schema.EndpointOctavia, []string{etcd, kubelet}},
		{schema.RoleArbiter, schema.EndpointVIP, []string{etcd, "patches/" + arbiterPatchName, kubelet}},
		{schema.RoleWorker, schema.EndpointVIP, []string{kubelet}},
	} {
		cluster, node := joining(c.role)
		patch := schema.NewFile("patch", []byte("{}"))
		cluster.LoadBalancer.Kind, cluster.Kubeadm.Patches = c.kind, map[string]*schema.File{"etcd.yaml": patch, "kubeletconfiguration.yaml": patch}
		var got []string
		for _, path := range slices.Sorted(maps.Keys(joinFiles(t, cluster, node))) {
			if name := strings.TrimPrefix(path, kubeadmFolder+"/"); !slices.Contains([]string{"join.sh", "node.env", "secrets.env", "template.yaml"}, name) {
				got = append(got, name)
			}
		}
		equal(t, string(c.role)+" with "+string(c.kind), got, c.want)
	}
}

func TestKeepalivedFollowsTheAddress(t *testing.T) {
	for vip, want := range map[string][]string{
		"192.0.2.7":     {"virtual_router_id 7\n", " 127.0.0.1 8443 2381", " 192.0.2.7\n"},
		"2001:db8::100": {"virtual_router_id 255\n", " ::1 8443 2381", " 2001:db8::100\n"},
	} {
		config, _ := keepalivedFiles(netip.MustParseAddr(vip), 8443)[0].Content.Bytes()
		for _, part := range want {
			if !bytes.Contains(config, []byte(part)) {
				t.Errorf("%q is not in %s", part, config)
			}
		}
	}
}

func TestAJoinIsHeldByThePlansFiles(t *testing.T) {
	sealed := &schema.File{Unavailable: "no key"}
	for name, c := range map[string]struct {
		plan schema.Kubeadm
		want Status
	}{
		"a sealed config": {schema.Kubeadm{Config: sealed}, Status{Blocked: "no key"}},
		"a sealed patch":  {schema.Kubeadm{Patches: map[string]*schema.File{"etcd.yaml": sealed}}, Status{Blocked: "no key"}},
		"a bad config": {
			schema.Kubeadm{Config: schema.NewFile("k.yaml", []byte("[]"))},
			Status{Fault: "k.yaml: line 1: a document is a mapping with apiVersion and kind"},
		},
	} {
		cluster, node := joining(schema.RoleCtlplane)
		cluster.Kubeadm = &c.plan
		var vm providers.Resource
		_, size := NewBuilder(providers.Request{Cluster: cluster}, Site{}).Prepare(&vm, node)
		equal(t, name, Status{vm.Blocked, vm.Fault, size}, c.want)
	}
}

func TestTheFirstNodeIsMeasuredByItself(t *testing.T) {
	cluster, later := joining(schema.RoleCtlplane)
	_, first := joining("init")
	first.Set = later.Set
	builder := NewBuilder(providers.Request{Cluster: cluster}, Site{})
	_, small := builder.Prepare(&providers.Resource{}, later)
	if _, large := builder.Prepare(&providers.Resource{}, first); large <= small {
		t.Errorf("the first node has %d bytes, and a later one %d", large, small)
	}
}
