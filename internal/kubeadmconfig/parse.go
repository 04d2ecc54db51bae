// Package kubeadmconfig reads a user's kubeadm documents and patches, and writes the documents
// that a node gives to kubeadm.
//
// The documents are kept as plain trees, as their fields differ from one Kubernetes to the next.
// No error quotes a value, since a file may be a secret.
package kubeadmconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

type kind string

const (
	kindInit      kind = "InitConfiguration"
	kindJoin      kind = "JoinConfiguration"
	kindCluster   kind = "ClusterConfiguration"
	kindKubelet   kind = "KubeletConfiguration"
	kindKubeProxy kind = "KubeProxyConfiguration"
)

const (
	v1beta3      = "kubeadm.k8s.io/v1beta3"
	v1beta4      = "kubeadm.k8s.io/v1beta4"
	kubeletAPI   = "kubelet.config.k8s.io/v1beta1"
	kubeProxyAPI = "kubeproxy.config.k8s.io/v1alpha1"
)

var apiVersions = map[kind][]string{
	kindInit: {v1beta4, v1beta3}, kindJoin: {v1beta4, v1beta3}, kindCluster: {v1beta4, v1beta3},
	kindKubelet: {kubeletAPI}, kindKubeProxy: {kubeProxyAPI},
}

// An object is a mapping of a document, as JSON would give it.
type object = map[string]any

// Documents are the user's. A nil one has none.
type Documents struct{ list []document }

type document struct {
	kind       kind
	apiVersion string
	// line is that of the apiVersion, and lines has that of each field, by path.
	line  int
	lines map[string]int
	// fields are without kind and apiVersion.
	fields object
}

// An Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Parse reads a file of documents. An error is an *Error wherever the line is known.
func Parse(data []byte) (*Documents, error) {
	roots, err := split(data)
	if err != nil {
		return nil, err
	}
	if at := bytes.Index(data, []byte(placeholderPrefix)); at >= 0 {
		return nil, errorAt(1+bytes.Count(data[:at], []byte("\n")), "remove %s: a node replaces such words with values of its own", placeholderPrefix)
	}
	documents := &Documents{}
	for _, root := range roots {
		next, err := parseDocument(root)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(documents.list, func(d document) bool { return d.kind == next.kind }) {
			return nil, errorAt(root.Line, "this is a second %s: join the two", next.kind)
		}
		documents.list = append(documents.list, next)
	}
	return documents, nil
}

// split returns the root of each YAML document that is not empty.
func split(data []byte) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, syntaxError(err)
		case node.Content[0].Tag != "!!null":
			if err := checkKeys(node.Content[0]); err != nil {
				return nil, err
			}
			roots = append(roots, node.Content[0])
		}
	}
}

func syntaxError(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "unknown anchor") {
		message = "a value begins with * and names no anchor: put it in quotes"
	}
	switch {
	case strings.HasSuffix(message, "cannot start any token"):
		message += ", such as a tab or a backquote"
	case strings.HasSuffix(message, "not allowed in this context"):
		message += ": check the indentation, and that a plain space follows each colon, here and on the line before"
	}
	place, rest, _ := strings.Cut(message, ": ")
	if line, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
		return errorAt(line, "this is not YAML: %s", rest)
	}
	return errors.New("this is not YAML: " + message)
}

func checkKeys(node *yaml.Node) error {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if seen[child.Value] {
				return errorAt(child.Line, "%q is stated twice: remove one, or put --- between two documents", child.Value)
			}
			seen[child.Value] = true
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func parseDocument(root *yaml.Node) (document, error) {
	var head struct {
		Kind       yaml.Node `yaml:"kind"`
		APIVersion yaml.Node `yaml:"apiVersion"`
	}
	if root.Decode(&head) != nil {
		return document{}, errorAt(root.Line, "a document is a mapping with apiVersion and kind")
	}
	d := document{kind: kind(head.Kind.Value), apiVersion: head.APIVersion.Value, line: max(head.APIVersion.Line, root.Line), lines: map[string]int{}}
	allowed, known := apiVersions[d.kind]
	if !known {
		return d, errorAt(max(head.Kind.Line, root.Line), "kind must be %s, %s, %s, %s or %s", kindInit, kindJoin, kindCluster, kindKubelet, kindKubeProxy)
	}
	if !slices.Contains(allowed, d.apiVersion) {
		return d, errorAt(d.line, "the apiVersion of %s must be %s", d.kind, strings.Join(allowed, " or "))
	}
	// This comes before any walk, as it refuses an anchor that holds itself.
	if root.Decode(new(any)) != nil {
		return d, unreadable(root)
	}
	if err := d.checkFields("", root); err != nil {
		return d, err
	}
	// kubeadm reads YAML 1.1, in which yes is true.
	text, err := yaml.Marshal(root)
	if err != nil || kubeyaml.Unmarshal(text, &d.fields) != nil {
		return d, unreadable(root)
	}
	delete(d.fields, "kind")
	delete(d.fields, "apiVersion")
	return d, nil
}

func unreadable(root *yaml.Node) error {
	return errorAt(root.Line, "this document has no form in JSON: use plain keys and values, and only its own anchors")
}

// AllowsSwap reports whether the user's kubelets start on a machine that has swap.
func (d *Documents) AllowsSwap() bool {
	fails, stated := d.fields(kindKubelet)["failSwapOn"].(bool)
	return stated && !fails
}

func (d *Documents) fields(kind kind) object { return d.find(kind).fields }

// find returns an empty document for a kind that the user has not stated.
func (d *Documents) find(kind kind) document {
	if d != nil {
		if i := slices.IndexFunc(d.list, func(doc document) bool { return doc.kind == kind }); i >= 0 {
			return d.list[i]
		}
	}
	return document{}
}
