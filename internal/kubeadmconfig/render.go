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
	// Restores is true where that init starts from a backup.
	Restores bool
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
	r, err := d.renderer(cluster, node)
	if err != nil {
		return nil, err
	}
	own := []document{r.join()}
	if node.Init {
		own = []document{r.init(), r.clusterWide(), ownKubelet()}
		if len(d.fields(kindKubeProxy)) > 0 {
			own = append(own, document{kind: kindKubeProxy, apiVersion: kubeProxyAPI, fields: object{}})
		}
	}
	var texts [][]byte
	for _, doc := range own {
		text, err := d.write(doc)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), nil
}

// write returns one of planctl's documents, with the user's of that kind merged in.
func (d *Documents) write(own document) ([]byte, error) {
	fields := mergeObjects("", own.fields, d.fields(own.kind))
	// With this field, a worker would join as a control plane.
	if own.fields["controlPlane"] == nil {
		delete(fields, "controlPlane")
	}
	fields["apiVersion"], fields["kind"] = own.apiVersion, own.kind
	return kubeyaml.Marshal(fields)
}

// A renderer makes planctl's own documents.
type renderer struct {
	minor   int
	cluster Cluster
	node    Node
	users   *Documents
}

func (d *Documents) renderer(cluster Cluster, node Node) (renderer, error) {
	check := d.checkWorker
	if node.Voter {
		check = d.Check
	}
	minor, _ := minorOf(node.Version) // The check reads it too.
	return renderer{minor, cluster, node, d}, check(node.Version)
}

func (r renderer) document(kind kind, fields object) document {
	return document{kind: kind, apiVersion: apiVersionFor(r.minor), fields: fields}
}

func ownKubelet() document {
	return document{kind: kindKubelet, apiVersion: kubeletAPI, fields: object{"serverTLSBootstrap": true}}
}

func (r renderer) init() document {
	// planctl deletes the token once it has the keys, however late that is. At a restore it has them already.
	ttl := "0s"
	if r.node.Restores {
		ttl = "1m0s"
	}
	fields := r.nodeLevel()
	fields["bootstrapTokens"] = []any{object{"token": r.node.Token, "ttl": ttl}}
	maps.Copy(fields, r.controlPlane())
	return r.document(kindInit, fields)
}

func (r renderer) join() document {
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
	return r.document(kindJoin, fields)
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

func (r renderer) clusterWide() document {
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
	if localMode.knownTo(r.minor) {
		fields["featureGates"] = object{localMode.name: true}
	}
	// kubeadm init notes a skipped add-on so, and a later rewrite must keep that.
	for field, addon := range map[string]string{"dns": "coredns", "proxy": "kube-proxy"} {
		if apiVersionFor(r.minor) == v1beta4 && r.users.skipsAddon(addon) {
			fields[field] = object{"disabled": true}
		}
	}
	return r.document(kindCluster, fields)
}

// arguments returns extra arguments in the form of the API version.
func (r renderer) arguments(values map[string]string) any {
	if apiVersionFor(r.minor) == v1beta3 {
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
