package kubeadmconfig

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/internal/spelling"
)

// The remedies for a field that a user may not state.
const (
	ownSecrets = "planctl gives each node a token and a key of its own"
	ownAddress = "planctl gives each node its own address"
	ownName    = "a Node has the name of its node in the plan"
	ownID      = "planctl gives each Node the ID of its VM"
	ownFolder  = "planctl needs the certificates in /etc/kubernetes/pki"
	usePort    = "state ports.api in the plan"
	useTaints  = "state taints in the plan's set"
	usePods    = "state kubeadm.podCIDR in the plan"
	useService = "state kubeadm.serviceCIDR in the plan"
	useCloud   = "state kubeadm.cloudProvider in the plan"
)

// refused has the remedy for each field that is planctl's or the plan's, by path. An extra
// argument counts as a field of its list.
var refused = map[kind]map[string]string{
	kindInit: withNodeFields(map[string]string{
		"bootstrapTokens":                   ownSecrets,
		"certificateKey":                    ownSecrets,
		"localAPIEndpoint.advertiseAddress": ownAddress,
		"localAPIEndpoint.bindPort":         usePort,
	}),
	kindJoin: withNodeFields(map[string]string{
		"discovery.bootstrapToken":                       ownSecrets,
		"discovery.file":                                 ownSecrets,
		"discovery.tlsBootstrapToken":                    ownSecrets,
		"caCertPath":                                     ownFolder,
		"controlPlane.certificateKey":                    ownSecrets,
		"controlPlane.localAPIEndpoint.advertiseAddress": ownAddress,
		"controlPlane.localAPIEndpoint.bindPort":         usePort,
	}),
	kindCluster: {
		"clusterName":                           "the cluster has its name in the plan",
		"controlPlaneEndpoint":                  "the plan's loadBalancer gives the endpoint, and kubeadm.certSANs further names",
		"kubernetesVersion":                     "state machine.kubernetesVersion in the plan",
		"imageRepository":                       "state kubeadm.imageRepository in the plan",
		"certificatesDir":                       ownFolder,
		"networking.podSubnet":                  usePods,
		"networking.serviceSubnet":              useService,
		"etcd.external":                         "planctl keeps etcd on the ctlplanes and arbiters",
		"etcd.local.extraArgs.name":             "an etcd member has the name of its node",
		"apiServer.extraArgs.advertise-address": ownAddress,
		"apiServer.extraArgs.secure-port":       usePort,

		"apiServer.extraArgs.service-cluster-ip-range":         useService,
		"controllerManager.extraArgs.service-cluster-ip-range": useService,
		"controllerManager.extraArgs.cluster-cidr":             usePods,
		"controllerManager.extraArgs.cloud-provider":           useCloud,
	},
	kindKubelet: {"providerID": ownID, "registerWithTaints": useTaints},
}

func withNodeFields(fields map[string]string) map[string]string {
	maps.Copy(fields, map[string]string{
		"dryRun":                "a node has to join",
		"patches":               "state kubeadm.patches in the plan",
		"nodeRegistration.name": ownName,

		"nodeRegistration.kubeletExtraArgs.hostname-override":    ownName,
		"nodeRegistration.kubeletExtraArgs.node-ip":              ownAddress,
		"nodeRegistration.kubeletExtraArgs.provider-id":          ownID,
		"nodeRegistration.kubeletExtraArgs.node-labels":          "state labels in the plan's set",
		"nodeRegistration.kubeletExtraArgs.register-with-taints": useTaints,
		"nodeRegistration.kubeletExtraArgs.cloud-provider":       useCloud,
	})
	return fields
}

// neededPhases are those of kubeadm init without which planctl gets no keys, or no node can join.
var neededPhases = []string{"upload-certs", "upload-config", "upload-config/all", "upload-config/kubeadm", "upload-config/kubelet", "bootstrap-token"}

var healthURL = regexp.MustCompile(`(^|,)http://(127\.0\.0\.1|0\.0\.0\.0|localhost|\[::1?\]):2381(,|$)`)

// mappings has the fields of the mappings of kubeadm's own kinds, by path. kubeadm only warns of a
// field that it does not know. A later one may know more, so only a near miss is refused.
var mappings = map[string]string{
	"": `apiVersion kind bootstrapTokens certificateKey dryRun localAPIEndpoint nodeRegistration patches skipPhases timeouts
		caCertPath controlPlane discovery apiServer caCertificateValidityPeriod certificateValidityPeriod certificatesDir clusterName
		controlPlaneEndpoint controllerManager dns encryptionAlgorithm etcd featureGates imageRepository kubernetesVersion networking proxy scheduler`,
	"nodeRegistration":              "name criSocket taints kubeletExtraArgs ignorePreflightErrors imagePullPolicy imagePullSerial",
	"localAPIEndpoint":              "advertiseAddress bindPort",
	"controlPlane":                  "localAPIEndpoint certificateKey",
	"controlPlane.localAPIEndpoint": "advertiseAddress bindPort",
	"discovery":                     "bootstrapToken file tlsBootstrapToken timeout",
	"timeouts":                      "controlPlaneComponentHealthCheck kubeletHealthCheck kubernetesAPICall etcdAPICall tlsBootstrap discovery upgradeManifests",
	"networking":                    "podSubnet serviceSubnet dnsDomain",
	"apiServer":                     "extraArgs extraEnvs extraVolumes certSANs timeoutForControlPlane",
	"controllerManager":             "extraArgs extraEnvs extraVolumes",
	"scheduler":                     "extraArgs extraEnvs extraVolumes",
	"etcd":                          "local external",
	"etcd.local":                    "imageRepository imageTag dataDir extraArgs extraEnvs serverCertSANs peerCertSANs",
	"dns":                           "imageRepository imageTag disabled",
}

// lists are the fields that planctl adds to or looks into.
var lists = []string{"skipPhases", "apiServer.certSANs", "nodeRegistration.taints", "nodeRegistration.ignorePreflightErrors"}

func isArguments(path string) bool {
	return strings.HasSuffix(path, ".extraArgs") || strings.HasSuffix(path, ".kubeletExtraArgs")
}

// An entry is a field of a mapping, or an extra argument.
type entry struct{ name, value *yaml.Node }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries includes what the key << brings in.
func entries(mapping *yaml.Node) (list []entry) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := resolved(pair[0]), resolved(pair[1])
		switch {
		case name.Tag != "!!merge":
			list = append(list, entry{name, value})
		case value.Kind == yaml.MappingNode:
			list = append(list, entries(value)...)
		default:
			for _, each := range value.Content {
				list = append(list, entries(resolved(each))...)
			}
		}
	}
	return list
}

// checkFields refuses what a user may not state at a path or below it, and what could not be merged. It notes the lines.
func (d document) checkFields(path string, node *yaml.Node) error {
	fields, err := d.fieldsAt(path, node)
	if err != nil {
		return err
	}
	for _, field := range fields {
		below := strings.TrimPrefix(path+"."+field.name.Value, ".")
		d.lines[below] = field.name.Line
		if remedy, found := refused[d.kind][below]; found {
			return errorAt(field.name.Line, "remove %s: %s", below, remedy)
		}
		if below == "etcd.local.extraArgs.listen-metrics-urls" && !healthURL.MatchString(field.value.Value) {
			return errorAt(field.name.Line, "add http://127.0.0.1:2381 to listen-metrics-urls: a node asks its etcd's health there")
		}
		if meant := nearMiss(field.name.Value, d.knownFields(path)); meant != "" {
			return errorAt(field.name.Line, "kubeadm has no field %s: write %s", below, meant)
		}
		if err := d.checkFields(below, field.value); err != nil {
			return err
		}
	}
	return nil
}

func (d document) isKubeadms() bool { return d.apiVersion == v1beta3 || d.apiVersion == v1beta4 }

func (d document) knownFields(path string) []string {
	if !d.isKubeadms() {
		return nil
	}
	return strings.Fields(mappings[path])
}

func (d document) fieldsAt(path string, node *yaml.Node) ([]entry, error) {
	switch {
	case node.Tag == "!!null":
		return nil, nil
	case d.isKubeadms() && isArguments(path):
		return d.arguments(path, node)
	case d.isKubeadms() && slices.Contains(lists, path):
		return nil, d.checkList(path, node)
	case node.Kind == yaml.MappingNode:
		return entries(node), nil
	case len(d.knownFields(path)) > 0:
		return nil, errorAt(node.Line, "%s must be a mapping", path)
	}
	return nil, nil
}

func (d document) checkList(path string, node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return errorAt(node.Line, "%s must be a list", path)
	}
	for _, item := range node.Content {
		if phase := resolved(item).Value; path == "skipPhases" && slices.Contains(neededPhases, phase) {
			return errorAt(item.Line, "remove %s from skipPhases: no other node could join without it", phase)
		}
	}
	return nil
}

// arguments also turns each value into text, as kubeadm takes no number there.
func (d document) arguments(path string, node *yaml.Node) (list []entry, err error) {
	switch {
	case d.apiVersion == v1beta3 && node.Kind != yaml.MappingNode:
		return nil, errorAt(node.Line, "in %s, %s is a mapping from name to value", v1beta3, path)
	case d.apiVersion == v1beta3:
		list = entries(node)
	case node.Kind != yaml.SequenceNode:
		return nil, errorAt(node.Line, "in %s, %s is a list of {name: NAME, value: VALUE}", v1beta4, path)
	default:
		for _, item := range node.Content {
			argument, ok := namedValue(resolved(item))
			if !ok {
				return nil, errorAt(item.Line, "each of %s has a name, a value and nothing else", path)
			}
			list = append(list, argument)
		}
	}
	for _, argument := range list {
		if name := argument.name; name.Value == "" || strings.HasPrefix(name.Value, "-") {
			return nil, errorAt(name.Line, "each of %s needs a name, without leading dashes", path)
		}
		if argument.value.Kind != yaml.ScalarNode {
			return nil, errorAt(argument.value.Line, "the value of %s must be text: put it in quotes", argument.name.Value)
		}
		argument.value.Tag, argument.value.Style = "!!str", yaml.DoubleQuotedStyle
	}
	return list, nil
}

func namedValue(item *yaml.Node) (argument entry, ok bool) {
	if item.Kind != yaml.MappingNode {
		return entry{}, false
	}
	for _, field := range entries(item) {
		switch field.name.Value {
		case "name":
			argument.name = field.value
		case "value":
			argument.value = field.value
		default:
			return entry{}, false
		}
	}
	return argument, argument.name != nil && argument.value != nil
}

// nearMiss returns the known name that a name was meant to be, if it is not that itself.
func nearMiss(name string, known []string) string {
	if slices.Contains(known, name) {
		return ""
	}
	for _, candidate := range known {
		if spelling.Distance(strings.ToLower(name), strings.ToLower(candidate)) <= min(2, len(candidate)/4) {
			return candidate
		}
	}
	return ""
}
