package kubeadmconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Parts are the documents as canonical text, split by who reads each part and when. What is not stated is empty.
type Parts struct {
	// Init is read only by the node that starts the cluster.
	Init string
	// Join is read by each node that joins, and VoterJoin also by one that runs a control plane.
	Join, VoterJoin string
	// Cluster is the ClusterConfiguration, but for what DNS, Proxy and Fixed have of it.
	Cluster             string
	Kubelet, DNS, Proxy string
	// Fixed has the same names in the same order, whatever is stated.
	Fixed []Part
}

// A Part is a setting that cannot change under a live cluster.
type Part struct{ Name, Text string }

// fixedFields are those of a ClusterConfiguration. To state kubeadm's default is no change, as
// "kubeadm config migrate" writes the defaults out.
var fixedFields = []struct{ name, path, byDefault string }{
	// It is in each pod's resolver, the Corefile and the issuer of the service accounts' tokens.
	{"dnsDomain", "networking.dnsDomain", "cluster.local"},
	// The CAs are made once.
	{"caCertificateValidityPeriod", "caCertificateValidityPeriod", "87600h0m0s"},
	// Each Node keeps the range that it was given.
	{"node-cidr-mask-size", "controllerManager.extraArgs.node-cidr-mask-size", ""},
	{"node-cidr-mask-size-ipv4", "controllerManager.extraArgs.node-cidr-mask-size-ipv4", "24"},
	{"node-cidr-mask-size-ipv6", "controllerManager.extraArgs.node-cidr-mask-size-ipv6", "64"},
	// A new API server would refuse the token of every pod.
	{"service-account-issuer", "apiServer.extraArgs.service-account-issuer", ""},
	// A new API server would find an empty cluster.
	{"etcd-prefix", "apiServer.extraArgs.etcd-prefix", "/registry"},
}

// Parts splits the documents.
func (d *Documents) Parts() (parts Parts) {
	cluster, join := d.canonical(kindCluster), d.canonical(kindJoin)
	for _, field := range fixedFields {
		text := fixedText(cut(cluster, field.path))
		if text == field.byDefault {
			text = ""
		}
		parts.Fixed = append(parts.Fixed, Part{field.name, text})
	}
	parts.DNS = encode("dns", cut(cluster, "dns"))
	parts.Proxy = encode("proxy", cut(cluster, "proxy")) + encode(kindKubeProxy, d.canonical(kindKubeProxy))
	parts.VoterJoin = encode("controlPlane", cut(join, "controlPlane"))
	parts.Cluster, parts.Join = encode(kindCluster, cluster), encode(kindJoin, join)
	parts.Init, parts.Kubelet = encode(kindInit, d.canonical(kindInit)), encode(kindKubelet, d.canonical(kindKubelet))
	return parts
}

// canonical returns a copy of a document's fields. Those of kubeadm's own kinds are the same in either API version.
func (d *Documents) canonical(kind kind) object {
	if kind == kindKubelet || kind == kindKubeProxy {
		// Here an empty mapping can turn a default off.
		return maps.Clone(d.fields(kind))
	}
	return canonicalObject("", d.fields(kind))
}

// canonicalObject leaves out what is empty, and gives each list of extra arguments as a mapping.
func canonicalObject(path string, fields object) object {
	canonical := object{}
	for name, value := range fields {
		below := path + "." + name
		if list, ok := value.([]any); ok && isArguments(below) {
			value = argumentsByName(list)
		}
		if inner, ok := value.(object); ok {
			value = canonicalObject(below, inner)
		}
		if !isEmpty(value) {
			canonical[name] = value
		}
	}
	return canonical
}

// argumentsByName gives a name that is repeated the list of its values.
func argumentsByName(list []any) object {
	values := map[string][]any{}
	for _, item := range list {
		argument, _ := item.(object)
		name := fmt.Sprint(argument["name"])
		values[name] = append(values[name], argument["value"])
	}
	byName := object{}
	for name, each := range values {
		if byName[name] = each; len(each) == 1 {
			byName[name] = each[0]
		}
	}
	return byName
}

func isEmpty(value any) bool {
	fields, isObject := value.(object)
	return value == nil || isObject && len(fields) == 0
}

func valueAt(fields object, path string) any {
	name, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		return fields[name]
	}
	inner, _ := fields[name].(object)
	return valueAt(inner, rest)
}

// cut takes the value at a path out of the fields, with each mapping that held nothing else.
func cut(fields object, path string) (value any) {
	name, rest, deeper := strings.Cut(path, ".")
	if value = fields[name]; deeper {
		inner, _ := value.(object)
		value = cut(inner, rest)
	}
	if !deeper || isEmpty(fields[name]) {
		delete(fields, name)
	}
	return value
}

func fixedText(value any) string {
	if value == nil {
		return ""
	}
	text := fmt.Sprint(value)
	if duration, err := time.ParseDuration(text); err == nil {
		return duration.String()
	}
	return text
}

func encode[Name ~string](name Name, value any) string {
	if isEmpty(value) {
		return ""
	}
	encoded, _ := json.Marshal(value) // What came from JSON goes back to it.
	return fmt.Sprintf("%s %s\n", name, encoded)
}

// SizesNodeRanges reports whether the documents say how the pods' range is shared among the nodes.
func (d *Documents) SizesNodeRanges() bool {
	return strings.Contains(encode(kindCluster, d.fields(kindCluster)), "node-cidr")
}

// CheckSuccessors tells of a setting of the first ctlplane's Node that the nodes which replace it would lack.
func (d *Documents) CheckSuccessors() error {
	const path = "nodeRegistration"
	first, _ := d.canonical(kindInit)[path].(object)
	later, _ := d.canonical(kindJoin)[path].(object)
	for _, name := range slices.Sorted(maps.Keys(first)) {
		if !includes(later[name], first[name]) {
			return errorAt(d.find(kindInit).lines[path+"."+name],
				"%s.%s is only for the first ctlplane, and the node that replaces it would lack that: state the same in a %s", path, name, kindJoin)
		}
	}
	return nil
}

// includes reports whether a value says all that another does.
func includes(whole, part any) bool {
	switch part := part.(type) {
	case object:
		fields, _ := whole.(object)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(part)), func(name string) bool { return !includes(fields[name], part[name]) })
	case []any:
		list, _ := whole.([]any)
		return len(unite(list, part, reflect.DeepEqual)) == len(list)
	}
	return whole == part
}
