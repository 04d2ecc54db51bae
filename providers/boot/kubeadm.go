package boot

import (
	_ "embed"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	kubeadmFolder = "/etc/planctl/kubeadm"
	patchFolder   = kubeadmFolder + "/patches"
)

//go:embed kubeadm_join.sh
var joinScript string

// It is no oneshot, which would hold up the boot for as long as the node waits for its turn. Its
// low weight leaves the CPU to the programs that kubeadm polls.
const joinUnit = `[Unit]
Description=Make this machine a Kubernetes Node
Wants=network-online.target
After=network-online.target containerd.service crio.service
ConditionPathExists=!/var/lib/planctl/kubeadm/finished

[Service]
ExecStart=/bin/bash ` + kubeadmFolder + `/join.sh
SyslogIdentifier=planctl-kubeadm
CPUWeight=20

[Install]
WantedBy=multi-user.target
`

// The arbiter's patch keeps its API server out of the Service kubernetes. Its name sorts before
// any of the user's, which could put another container first.
const (
	arbiterPatchName = "kube-apiserver#arbiter+json.json"
	arbiterPatch     = `[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--endpoint-reconciler-type=none"}]` + "\n"
)

// A kubeadmNode is a node that is to become a Node.
type kubeadmNode struct {
	cluster *schema.Cluster
	site    Site
	name    string
	set     *schema.NodeSet
	join    providers.Join
	// users is nil where the plan has no kubeadm.config.
	users *kubeadmconfig.Documents
}

// usersDocuments reads the plan's kubeadm.config, or says why it cannot.
func usersDocuments(cluster *schema.Cluster) (*kubeadmconfig.Documents, Status) {
	file := cluster.Kubeadm.Config
	if file == nil {
		return nil, Status{}
	}
	data, err := file.Bytes()
	if err != nil {
		return nil, Status{Blocked: err.Error()}
	}
	documents, err := kubeadmconfig.Parse(data)
	if err != nil {
		return nil, Status{Fault: fmt.Sprintf("%s: %v", file, err)}
	}
	return documents, Status{}
}

func (n kubeadmNode) filesAndUnits() ([]schema.NodeFile, []schema.Unit, error) {
	files := n.patches()
	documents, err := n.users.Render(KubeadmCluster(n.cluster, n.join.API), n.nodeLevel(len(files) > 0))
	if err != nil {
		return nil, nil, err
	}
	files = append(files,
		kubeadmFile("join.sh", joinScript),
		kubeadmFile("node.env", n.environment()),
		kubeadmFile("secrets.env", shellVariables(map[string]string{"TOKEN": n.join.Token, "CERTIFICATE_KEY": n.join.CertificateKey})),
		kubeadmFile("template.yaml", string(documents)),
	)
	if n.holdsVIP() {
		files = append(files, keepalivedFiles(n.join.API.Internal.Addr(), n.cluster.Ports.API)...)
	}
	if n.join.Handover != nil {
		more, err := n.restoreFiles()
		if err != nil {
			return nil, nil, err
		}
		files = append(files, more...)
	}
	return files, []schema.Unit{generatedService("planctl-kubeadm.service", joinUnit)}, nil
}

func kubeadmFile(name, content string) schema.NodeFile {
	return generatedFile(kubeadmFolder+"/"+name, 0o600, content)
}

func (n kubeadmNode) runsControlPlane() bool { return n.set.Role != schema.RoleWorker }

func (n kubeadmNode) holdsVIP() bool {
	return n.cluster.LoadBalancer.Kind == schema.EndpointVIP && n.set.Role == schema.RoleCtlplane
}

// patches gives a worker only the kubelet's, as the others may hold secrets that it has no use for.
func (n kubeadmNode) patches() (files []schema.NodeFile) {
	patches := n.cluster.Kubeadm.Patches
	for _, name := range slices.Sorted(maps.Keys(patches)) {
		if n.runsControlPlane() || kubeadmconfig.PatchReach(name) == kubeadmconfig.EveryNode {
			files = append(files, schema.NodeFile{Path: patchFolder + "/" + name, Mode: 0o600, Content: patches[name]})
		}
	}
	if n.set.Role == schema.RoleArbiter {
		files = append(files, generatedFile(patchFolder+"/"+arbiterPatchName, 0o600, arbiterPatch))
	}
	return files
}

func (n kubeadmNode) nodeLevel(patched bool) kubeadmconfig.Node {
	node := kubeadmconfig.Node{
		Name: n.name, Version: n.set.Machine.KubernetesVersion, Init: n.join.Init, Restores: n.join.Handover != nil, Voter: n.runsControlPlane(),
		Token: n.join.Token, CertificateKey: n.join.CertificateKey, CAHash: n.join.CAHash, Labels: maps.Clone(n.set.Labels),
	}
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return !schema.KubeletMaySet(key) })
	for _, taint := range n.set.Taints {
		node.Taints = append(node.Taints, kubeadmconfig.Taint(taint))
	}
	if len(node.Labels) < len(n.set.Labels) {
		node.Taints = append(node.Taints, kubeadmconfig.Taint(schema.UnlabelledTaint))
	}
	if patched {
		node.PatchFolder = patchFolder
	}
	return node
}

func (n kubeadmNode) environment() string {
	endpoint, action := n.join.API.Internal, "join"
	if n.join.Handover != nil {
		action = "restore"
	} else if n.join.Init {
		action = "init"
	}
	tokenID, _, _ := strings.Cut(n.join.Token, ".")
	ipv6 := endpoint.Addr().Is6() || slices.ContainsFunc(n.cluster.Kubeadm.PodCIDRs, func(p netip.Prefix) bool { return p.Addr().Is6() })
	return shellVariables(map[string]string{
		"ACTION":             action,
		"VERSION":            n.set.Machine.KubernetesVersion,
		"ENDPOINT":           endpoint.String(),
		"ENDPOINT_ADDRESS":   endpoint.Addr().String(),
		"API_PORT":           strconv.Itoa(n.cluster.Ports.API),
		"TOKEN_ID":           tokenID,
		"PROVIDER_ID_PREFIX": n.site.ProviderID,
		"HOLDS_VIP":          shellFlag(n.holdsVIP()),
		"IPV6":               shellFlag(ipv6),
		"KEEP_SWAP":          shellFlag(n.users.AllowsSwap()),
		"INSTALLER":          installerPath,
		"FAILED":             providers.JoinFailed,
	})
}

func shellFlag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// shellVariables returns a file that a shell can source.
func shellVariables(values map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&text, "%s='%s'\n", name, strings.ReplaceAll(values[name], "'", `'\''`))
	}
	return text.String()
}
