package schema

import (
	"net/netip"
	"slices"
)

// Kubeadm is a cluster that planctl itself brings up, with the kubeadm of the nodes' image.
type Kubeadm struct {
	// PodCIDRs and ServiceCIDRs have one range for each IP version.
	PodCIDRs, ServiceCIDRs []netip.Prefix
	// CertSANs are further names and addresses of the API.
	CertSANs []string
	// ImageRepository is empty for kubeadm's own.
	ImageRepository string
	// ExternalCloud is true where a cloud controller, which the user installs, initialises the Nodes.
	ExternalCloud bool
	// Config holds kubeadm's own documents, which are merged into planctl's. It may be nil.
	Config *File
	// Patches are kubeadm's, by file name.
	Patches map[string]*File
	// Settings are what kubeadm keeps for the whole cluster, such as podCIDR. Like an Input, a
	// hash among them may cover a secret, and is never shown. One whose file is unavailable is left out.
	Settings []Input
}

// CertSANs returns all that the plan of a kubeadm cluster adds to the API's certificate.
func (c *Cluster) CertSANs() []string {
	if c.DNS.Domain == "" {
		return c.Kubeadm.CertSANs
	}
	return slices.Concat(c.Kubeadm.CertSANs, []string{"api." + c.Name + "." + c.DNS.Domain, "api-int." + c.Name + "." + c.DNS.Domain})
}

// The taints that planctl gives the Nodes of a kubeadm cluster.
var (
	// CtlplaneTaint is among the Taints of each ctlplane set while the cluster has workers, and of the arbiters.
	CtlplaneTaint = Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
	// ArbiterTaint also keeps off the pods that tolerate a ctlplane.
	ArbiterTaint = Taint{Key: "node-role.kubernetes.io/arbiter", Effect: "NoSchedule"}
	// UnlabelledTaint is on a new Node until planctl has set the labels that a kubelet may not.
	UnlabelledTaint = Taint{Key: "planctl/unlabelled", Effect: "NoSchedule"}
)

// The Settings that can change under a live cluster. All others are fixed by kubeadm init.
const (
	SettingVersion    = "kubernetesVersion"
	SettingCertSANs   = "kubeadm.certSANs"
	SettingRepository = "kubeadm.imageRepository"
	// SettingCluster is the ClusterConfiguration, but for the parts that have a setting of their own.
	SettingCluster = "kubeadm.config's ClusterConfiguration"
	SettingDNS     = "kubeadm.config's dns"
	SettingKubelet = "kubeadm.config's KubeletConfiguration"
	SettingProxy   = "kubeadm.config's KubeProxyConfiguration"
)

// IsFixedSetting reports whether a field of Settings stays as the cluster was started with it.
func IsFixedSetting(field string) bool {
	return !IsAddonSetting(field) && field != SettingCertSANs && field != SettingCluster && field != SettingKubelet
}

// IsAddonSetting reports whether a field of Settings bears on kube-proxy or CoreDNS.
func IsAddonSetting(field string) bool {
	return field == SettingVersion || field == SettingRepository || field == SettingDNS || field == SettingProxy
}

// InitInput is the input of a ctlplane that covers what only kubeadm init reads. It is no difference once that has run.
const InitInput = "kubeadmInit"
