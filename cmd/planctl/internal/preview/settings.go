package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// The resolved plans are walked by reflection, so that a new field cannot go unreported.

// A difference is one setting that is not the same on both sides.
type difference struct {
	path, text string
	// unreadable says why a file that may differ has no content.
	unreadable string
}

func (d difference) String() string { return d.path + " " + d.text }

func describe(differences []difference) (lines []string) {
	for _, d := range differences {
		lines = append(lines, d.String())
	}
	return lines
}

// derived lists the fields that follow from others, or from where a plan is written.
var derived = []string{
	"Position", "Folder", "Hash", "PublicHash", "Inputs", "StrayState", "CountFrom", "Scope", "Invalid", "HidesSites", "Anchors", "Settings",
	"Asset", "Release", "Kubeadmin", "Minimum",
}

// planNames has the plan's name for each field where label would not find it. "" adds no level.
var planNames = map[string]string{
	"Sets": "nodes", "Machine": "", "Kubernetes": "",
	"CPUs": "cpus", "IPv6Mode": "ipv6Mode", "OpenShift": "openshift", "OpenStack": "openstack",
	"Project": "", "ChartValues": "values",
	"PodCIDRs": "podCIDR", "ServiceCIDRs": "serviceCIDR", "ExternalCloud": "cloudProvider.external",
}

var firstWord = regexp.MustCompile(`^([A-Z]+?)([A-Z]?[a-z].*|[0-9]*)$`)

// label turns SSHKeys into sshKeys.
func label(field string) string {
	if name, found := planNames[field]; found {
		return name
	}
	if parts := firstWord.FindStringSubmatch(field); parts != nil {
		return strings.ToLower(parts[1]) + parts[2]
	}
	return field
}

func below(path, name string) string { return strings.Trim(path+"."+name, ".") }

// differences compares two values of one type.
func (p pair) differences(path string, was, is any) []difference {
	return p.walk(path, reflect.ValueOf(was), reflect.ValueOf(is))
}

// walk takes the zero Value for an item that one side lacks.
func (p pair) walk(path string, was, is reflect.Value) (found []difference) {
	missing := func(v reflect.Value) bool { return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() }
	switch {
	case missing(was) && missing(is):
		return nil
	case missing(was) && is.Type() == reflect.TypeFor[*schema.Backup]():
		return []difference{{path: path, text: "is added, to " + publicPlace(is.Interface().(*schema.Backup).To).String()}}
	case missing(was):
		return []difference{{path: path, text: "is added"}}
	case missing(is):
		return []difference{{path: path, text: "is removed"}}
	}
	switch old := was.Interface().(type) {
	case *schema.File:
		return p.files(path, old, is.Interface().(*schema.File))
	case schema.Manifest:
		return p.manifests(path, old, is.Interface().(schema.Manifest))
	case []schema.Manifest:
		return p.steps(path, old, is.Interface().([]schema.Manifest))
	case schema.Backup:
		return p.differences(path, backupFieldsOf(old), backupFieldsOf(is.Interface().(schema.Backup)))
	case publicPlace:
		return old.differences(path, is.Interface().(publicPlace))
	case []*schema.NodeSet:
		return p.differences(path, byName(old), byName(is.Interface().([]*schema.NodeSet)))
	case *schema.NodeSet:
		if set := *is.Interface().(*schema.NodeSet); old.Autoscale != nil || set.Autoscale != nil {
			return p.autoscaledSets(path, *old, set)
		}
	case schema.Cluster:
		if cluster := is.Interface().(schema.Cluster); old.State() != cluster.State() {
			found = []difference{{path: "state", text: old.State() + " -> " + cluster.State()}}
			old.Absent, old.Stopped = cluster.Absent, cluster.Stopped
			return append(found, p.differences(path, old, cluster)...)
		}
	case []schema.Stage:
		return p.stages(path, old, is.Interface().([]schema.Stage))
	case []schema.Freeze:
		return entries(path, old, is.Interface().([]schema.Freeze), freezeText)
	case []string:
		if path == "fleet.approve" {
			return entries(path, old, is.Interface().([]string), shortDigest)
		}
	case map[string]string:
		if path == "labels" {
			return clusterLabels(path, old, is.Interface().(map[string]string))
		}
	case fmt.Stringer, map[string]any:
		return compareLeaves(path, was, is)
	}

	switch kind := was.Kind(); {
	case kind == reflect.Pointer:
		return p.walk(path, was.Elem(), is.Elem())
	case kind == reflect.Struct:
		for field := range was.Type().Fields() {
			name := label(field.Name)
			if field.Anonymous {
				name = ""
			}
			if field.IsExported() && !slices.Contains(derived, field.Name) {
				found = append(found, p.walk(below(path, name), was.FieldByIndex(field.Index), is.FieldByIndex(field.Index))...)
			}
		}
	case kind == reflect.Map:
		keys := map[string]reflect.Value{}
		for _, key := range slices.Concat(was.MapKeys(), is.MapKeys()) {
			keys[fmt.Sprint(key)] = key
		}
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			found = append(found, p.walk(below(path, name), was.MapIndex(keys[name]), is.MapIndex(keys[name]))...)
		}
	case kind == reflect.Slice && compound(was.Type().Elem()):
		return p.items(path, was, is)
	default:
		return compareLeaves(path, was, is)
	}
	return found
}

func (p pair) items(path string, was, is reflect.Value) (found []difference) {
	for i := range max(was.Len(), is.Len()) {
		found = append(found, p.walk(fmt.Sprintf("%s[%d]", path, i), item(was, i), item(is, i))...)
	}
	return found
}

// steps compares postInstall, and under its own name the pod network that comes before it.
func (p pair) steps(path string, was, is []schema.Manifest) []difference {
	split := func(steps []schema.Manifest) (cni, rest reflect.Value) {
		if len(steps) > 0 && steps[0].PodNetwork {
			cni, steps = reflect.ValueOf(steps[0]), steps[1:]
		}
		return cni, reflect.ValueOf(steps)
	}
	oldCNI, oldRest := split(was)
	cni, rest := split(is)
	return append(p.walk("kubeadm.cni", oldCNI, cni), p.items(path, oldRest, rest)...)
}

func compound(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Struct && !t.Implements(reflect.TypeFor[fmt.Stringer]())
}

func item(list reflect.Value, i int) reflect.Value {
	if i >= list.Len() {
		return reflect.Value{}
	}
	return list.Index(i)
}

func byName(sets []*schema.NodeSet) map[string]*schema.NodeSet {
	named := map[string]*schema.NodeSet{}
	for _, set := range sets {
		named[set.Name] = set
	}
	return named
}

// plain matches what is short and safe to show. A URL is not, as it may hold a token.
var plain = regexp.MustCompile(`^[\w .,+=/:()\[\]-]{1,100}$`)

func compareLeaves(path string, was, is reflect.Value) []difference {
	if reflect.DeepEqual(was.Interface(), is.Interface()) {
		return nil
	}
	from, to := text(was), text(is)
	if was.Kind() == reflect.Map || !plain.MatchString(from) || !plain.MatchString(to) || strings.Contains(from+to, "://") {
		return []difference{{path: path, text: "changes"}}
	}
	return []difference{{path: path, text: from + " -> " + to}}
}

func text(v reflect.Value) string {
	if v.IsZero() && v.Kind() != reflect.Bool && !v.CanInt() {
		return schema.Undeclared
	}
	return fmt.Sprint(v.Interface())
}

func (p pair) files(path string, was, is *schema.File) []difference {
	d := difference{path: path, text: "changes", unreadable: cmp.Or(is.Unavailable, was.Unavailable)}
	if was.Name != is.Name {
		d.text = was.Name + " -> " + is.Name
	} else if name, _ := filepath.Rel(p.head.Source.Prefix, is.Name); was.Equal(is) && (d.unreadable == "" || !p.edited(filepath.ToSlash(name))) {
		return nil
	}
	return []difference{d}
}

// manifests names no object, as one may come from a secret.
func (p pair) manifests(path string, was, is schema.Manifest) []difference {
	d := difference{path: path, text: "changes: " + is.Path, unreadable: cmp.Or(is.Unavailable, was.Unavailable)}
	if reflect.DeepEqual(was, is) && (d.unreadable == "" || !p.edited(is.Path)) {
		return nil
	}
	return []difference{d}
}

// edited reports whether a file or folder is stored differently on the two sides.
func (p pair) edited(name string) bool {
	return !maps.EqualFunc(stored(p.base.Source.FS, name), stored(p.head.Source.FS, name), bytes.Equal)
}

// stored reads the files at or below a name, and the sealed file of that name. A checkout's line ends do not count.
func stored(files fs.FS, name string) map[string][]byte {
	contents := map[string][]byte{}
	for _, root := range []string{name, name + ".age"} {
		_ = fs.WalkDir(files, root, func(name string, _ fs.DirEntry, _ error) error { // It returns no error.
			if data, err := fs.ReadFile(files, name); err == nil {
				contents[name] = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
			}
			return nil
		})
	}
	return contents
}

// autoscaledSets tells of the bounds, and not of the replicas that follow from them.
func (p pair) autoscaledSets(path string, was, is schema.NodeSet) (found []difference) {
	size := func(set schema.NodeSet) string {
		if set.Autoscale == nil {
			return fmt.Sprint("replicas ", set.Replicas)
		}
		return "autoscale " + set.Autoscale.String()
	}
	if size(was) != size(is) {
		found = []difference{{path: path, text: size(was) + " -> " + size(is)}}
	}
	was.Autoscale, was.Replicas = is.Autoscale, is.Replicas
	return append(found, p.differences(path, was, is)...)
}
