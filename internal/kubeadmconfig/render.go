package kubeadmconfig

import (
	"bytes"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	kubeyaml "sigs.k8s.io/yaml"
)

// What only the node knows stands in its documents as these. YAML quotes what begins with @.
const (
	placeholderPrefix     = "@PLANCTL_"
	addressPlaceholder    = placeholderPrefix + "ADDRESS@"
	providerIDPlaceholder = placeholderPrefix + "PROVIDER_ID@"
)

// A Cluster is what planctl says of all nodes.
type Cluster struct {
	Name string
	// Endpoint is where the nodes reach the API, and BindPort where each API server listens.
	Endpoint               netip.AddrPort
	BindPort               int
	CertSANs               []string
	PodCIDRs, ServiceCIDRs []netip.Prefix
	ImageRepository        string
	ExternalCloud          bool
}

// A Node is what planctl says of one.
type Node struct {
	Name string
	// Version is that of Kubernetes, without a leading v.
	Version string
	// Init is true for the node that starts the cluster, and Voter for each that runs a control plane.
	Init, Voter bool
	// Without CAHash, the token's signature alone vouches for the CA.
	Token, CertificateKey, CAHash string
	Labels                        map[string]string
	Taints                        []Taint
	// PatchFolder is empty where there are no patches.
	PatchFolder string
}

// A Taint keeps pods off a Node.
type Taint struct{ Key, Value, Effect string }

// Render returns the file for a node's kubeadm init or kubeadm join: planctl's documents, with the user's merged in.
// The node has yet to replace @PLANCTL_ADDRESS@ and @PLANCTL_PROVIDER_ID@.
func (d *Documents) Render(cluster Cluster, node Node) ([]byte, error) {
	if err := d.Check(node.Version); err != nil {
		return nil, err
	}
	apiVersion, _ := apiVersionFor(node.Version)
	r := renderer{apiVersion, cluster, node}
	own := []document{{kind: kindJoin, apiVersion: apiVersion, fields: r.join()}}
	if node.Init {
		own = []document{
			{kind: kindInit, apiVersion: apiVersion, fields: r.init()},
			{kind: kindCluster, apiVersion: apiVersion, fields: r.clusterWide()},
			{kind: kindKubelet, apiVersion: kubeletAPI, fields: object{"serverTLSBootstrap": true}},
		}
		if len(d.fields(kindKubeProxy)) > 0 {
			own = append(own, document{kind: kindKubeProxy, apiVersion: kubeProxyAPI, fields: object{}})
		}
	}
	var texts [][]byte
	for _, doc := range own {
		fields := mergeObjects("", doc.fields, d.fields(doc.kind))
		if !node.Voter {
			delete(fields, "controlPlane")
		}
		fields["apiVersion"], fields["kind"] = doc.apiVersion, doc.kind
		text, err := kubeyaml.Marshal(fields)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), nil
}

type renderer struct {
	apiVersion string
	cluster    Cluster
	node       Node
}

func (r renderer) init() object {
	fields := r.nodeLevel()
	// planctl deletes the token once it has the keys, however late that is.
	fields["bootstrapTokens"] = []any{object{"token": r.node.Token, "ttl": "0s"}}
	maps.Copy(fields, r.controlPlane())
	return fields
}

func (r renderer) join() object {
	token := object{"apiServerEndpoint": r.cluster.Endpoint.String(), "token": r.node.Token}
	if r.node.CAHash != "" {
		token["caCertHashes"] = []any{r.node.CAHash}
	} else {
		token["unsafeSkipCAVerification"] = true
	}
	fields := r.nodeLevel()
	fields["discovery"] = object{"bootstrapToken": token}
	if r.node.Voter {
		fields["controlPlane"] = r.controlPlane()
	}
	return fields
}

func (r renderer) controlPlane() object {
	return object{
		"certificateKey":   r.node.CertificateKey,
		"localAPIEndpoint": object{"advertiseAddress": addressPlaceholder, "bindPort": r.cluster.BindPort},
	}
}

func (r renderer) nodeLevel() object {
	kubelet := map[string]string{"node-ip": addressPlaceholder, "provider-id": providerIDPlaceholder}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(r.node.Labels)) {
		labels = append(labels, key+"="+r.node.Labels[key])
	}
	setText(kubelet, "node-labels", strings.Join(labels, ","))
	if r.cluster.ExternalCloud {
		kubelet["cloud-provider"] = "external"
	}
	// Without a list, even an empty one, kubeadm taints a control plane.
	taints := []any{}
	var taintFlags []string
	for _, taint := range r.node.Taints {
		fields := object{"key": taint.Key, "effect": taint.Effect}
		if taint.Value != "" {
			fields["value"] = taint.Value
		}
		taints = append(taints, fields)
		taintFlags = append(taintFlags, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+taint.Effect)
	}
	if r.node.Voter {
		// kubeadm passes this flag only on a worker. A control plane it taints minutes after the Node has appeared.
		setText(kubelet, "register-with-taints", strings.Join(taintFlags, ","))
	}
	fields := object{"nodeRegistration": object{"name": r.node.Name, "taints": taints, "kubeletExtraArgs": r.arguments(kubelet)}}
	if r.node.PatchFolder != "" {
		fields["patches"] = object{"directory": r.node.PatchFolder}
	}
	return fields
}

func (r renderer) clusterWide() object {
	var names []any
	for _, name := range r.cluster.CertSANs {
		names = append(names, name)
	}
	networking := map[string]string{}
	setText(networking, "podSubnet", commaList(r.cluster.PodCIDRs))
	setText(networking, "serviceSubnet", commaList(r.cluster.ServiceCIDRs))
	fields := object{
		"clusterName":          r.cluster.Name,
		"kubernetesVersion":    "v" + r.node.Version,
		"controlPlaneEndpoint": r.cluster.Endpoint.String(),
		"apiServer":            object{"certSANs": unite(nil, names, reflect.DeepEqual)},
		"networking":           asObject(networking),
	}
	if r.cluster.ImageRepository != "" {
		fields["imageRepository"] = r.cluster.ImageRepository
	}
	if r.cluster.ExternalCloud {
		fields["controllerManager"] = object{"extraArgs": r.arguments(map[string]string{"cloud-provider": "external"})}
	}
	return fields
}

// arguments returns extra arguments in the form of the API version.
func (r renderer) arguments(values map[string]string) any {
	if r.apiVersion == v1beta3 {
		return asObject(values)
	}
	var list []any
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, object{"name": name, "value": values[name]})
	}
	return list
}

func setText(values map[string]string, name, value string) {
	if value != "" {
		values[name] = value
	}
}

func asObject(values map[string]string) object {
	fields := object{}
	for name, value := range values {
		fields[name] = value
	}
	return fields
}

func commaList(ranges []netip.Prefix) string {
	texts := make([]string, len(ranges))
	for i, prefix := range ranges {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}
