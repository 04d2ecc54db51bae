package kubeadmconfig

import "slices"

// A live cluster keeps three documents in ConfigMaps. These give them the content that init would.

// ClusterConfiguration returns that document for a Kubernetes version, without a leading v.
func (d *Documents) ClusterConfiguration(cluster Cluster, version string) ([]byte, error) {
	r, err := d.renderer(cluster, Node{Version: version, Voter: true})
	if err != nil {
		return nil, err
	}
	return d.write(r.clusterWide())
}

// KubeletConfiguration returns that document. A joining kubeadm adds its own defaults.
func (d *Documents) KubeletConfiguration() ([]byte, error) { return d.write(ownKubelet()) }

// KubeProxyConfiguration returns that document with the defaults of kubeadm init, as no kubeadm
// comes between it and kube-proxy.
func (d *Documents) KubeProxyConfiguration(cluster Cluster) ([]byte, error) {
	fields := object{
		"bindAddress":      "0.0.0.0",
		"clusterCIDR":      commaList(cluster.PodCIDRs),
		"mode":             "iptables",
		"clientConnection": object{"kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"},
	}
	if cluster.Endpoint.Addr().Is6() {
		fields["bindAddress"] = "::"
	}
	return d.write(document{kind: kindKubeProxy, apiVersion: kubeProxyAPI, fields: fields})
}

// DNS is what the user says of CoreDNS. A text is empty where the choice is kubeadm's.
type DNS struct {
	ImageRepository, ImageTag string
	Disabled                  bool
}

// DNS returns the settings of CoreDNS.
func (d *Documents) DNS() DNS {
	fields := d.fields(kindCluster)
	repository, _ := valueAt(fields, "dns.imageRepository").(string)
	tag, _ := valueAt(fields, "dns.imageTag").(string)
	return DNS{repository, tag, valueAt(fields, "dns.disabled") == true || d.skipsAddon("coredns")}
}

// ProxyDisabled reports whether the cluster is to do without kubeadm's kube-proxy.
func (d *Documents) ProxyDisabled() bool {
	return valueAt(d.fields(kindCluster), "proxy.disabled") == true || d.skipsAddon("kube-proxy")
}

func (d *Documents) skipsAddon(name string) bool {
	phases, _ := d.fields(kindInit)["skipPhases"].([]any)
	return slices.ContainsFunc(phases, func(phase any) bool { return phase == "addon" || phase == "addon/"+name })
}
