// Package manifests reads Kubernetes files: manifests, kustomize folders, and the file names
// in a kubeconfig. It sees only the files that it is given, runs nothing and fetches nothing.
package manifests

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// An Object is one Kubernetes object.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	// JSON is the whole of it, the same whatever the layout of its file.
	JSON []byte
}

// Render returns the objects of a file, of a kustomize folder, or of the YAML and JSON files
// directly in another folder. Namespaces and CRDs come first. With private, no error quotes a file.
func Render(files fs.FS, name string, private bool) ([]Object, error) {
	if isKustomization(name) {
		name = path.Dir(name)
	}
	names := []string{name}
	if entries, err := fs.ReadDir(files, name); err == nil {
		names = nil
		for _, entry := range entries {
			if isKustomization(entry.Name()) {
				return kustomize(files, name, private)
			}
			if !entry.IsDir() && isManifest(entry.Name()) {
				names = append(names, path.Join(name, entry.Name()))
			}
		}
	}
	var all []Object
	for _, file := range names {
		content, err := fs.ReadFile(files, file)
		if err != nil {
			break // An empty folder is not among the files.
		}
		objects, err := Parse(content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, objects...)
	}
	return checkAndSort(name, all)
}

// LeftOut returns the files in a folder that look like manifests, and that Render does not read: those of
// its subfolders, and Butane with no YAML of its name beside it. A kustomize folder says itself what it reads.
func LeftOut(files []string, folder string) (left []string) {
	for _, name := range files {
		direct := path.Dir(name) == folder
		translated := slices.ContainsFunc(files, func(other string) bool { return isManifest(other) && stem(other) == stem(name) })
		switch {
		case direct && isKustomization(name):
			return nil
		case folder != "." && !strings.HasPrefix(name, folder+"/"):
		case !direct && isManifest(name), strings.EqualFold(path.Ext(name), ".bu") && !translated:
			left = append(left, name)
		}
	}
	return left
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func checkAndSort(name string, objects []Object) ([]Object, error) {
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no object; name a manifest, a folder of .yaml files, or one with a kustomization.yaml", name)
	}
	seen := map[[4]string]bool{}
	for _, o := range objects {
		key := [4]string{path.Dir(o.APIVersion), o.Kind, o.Namespace, o.Name}
		if seen[key] {
			return nil, fmt.Errorf("%s holds %s %s twice; remove one", name, o.Kind, o.Name)
		}
		seen[key] = true
	}
	early := func(o Object) int { return slices.Index([]string{"CustomResourceDefinition", "Namespace"}, o.Kind) }
	slices.SortStableFunc(objects, func(a, b Object) int { return early(b) - early(a) })
	return objects, nil
}

// Text returns a file as UTF-8 without a byte order mark, however an editor saved it.
func Text(content []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // It replaces what it cannot decode.
	// YAML takes CR alone for a line end. What splits a stream does not, and would drop all documents but the first.
	if !bytes.Contains(text, []byte("\n")) {
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return text
}

var lineNumber = regexp.MustCompile(`line \d+`)

// Where returns " at line N" if a parser's error has a line. The rest of it may quote a secret.
func Where(err error) string {
	if line := lineNumber.FindString(err.Error()); line != "" {
		return " at " + line
	}
	return ""
}

// Parse returns the objects of a stream of YAML documents. No error quotes it.
func Parse(content []byte) (objects []Object, err error) {
	reader := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(Text(content))))
	for n := 1; ; n++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d is not valid YAML%s", n, Where(err))
		}
		objects, err = appendObject(objects, document)
		if err != nil {
			return nil, fmt.Errorf("document %d %w", n, err)
		}
	}
}

// appendObject adds an object, or the items of a list.
func appendObject(objects []Object, document []byte) ([]Object, error) {
	var head *struct {
		APIVersion string
		Kind       string
		Metadata   struct{ Name, Namespace string }
		Items      json.RawMessage
	}
	if err := json.Unmarshal(document, &head); err != nil {
		return nil, errors.New("is no Kubernetes object; it needs apiVersion, kind and metadata.name, each a string")
	}
	var items []json.RawMessage
	switch {
	case head == nil:
		return objects, nil
	case strings.HasSuffix(head.Kind, "List") && json.Unmarshal(head.Items, &items) == nil:
		for _, item := range items {
			var err error
			objects, err = appendObject(objects, item)
			if err != nil {
				return nil, err
			}
		}
		return objects, nil
	case head.APIVersion == "":
		return nil, errors.New("has no apiVersion")
	case head.Kind == "":
		return nil, errors.New("has no kind")
	case head.Metadata.Name == "":
		return nil, errors.New("has no metadata.name; an object with only a generateName cannot be applied")
	case strings.ContainsAny(head.Metadata.Name+head.Metadata.Namespace, "/%"):
		return nil, errors.New(`has a "/" or "%" in its name or namespace`)
	}
	return append(objects, Object{head.APIVersion, head.Kind, head.Metadata.Namespace, head.Metadata.Name, document}), nil
}

// KubeconfigFiles returns the paths that a kubeconfig names. One that cannot be parsed names none.
func KubeconfigFiles(kubeconfig []byte) (names []string) {
	type paths struct {
		Authority   string `json:"certificate-authority"`
		Certificate string `json:"client-certificate"`
		Key         string `json:"client-key"`
		Token       string `json:"tokenFile"`
	}
	var config struct {
		Clusters, Users []struct{ Cluster, User paths }
	}
	_ = yaml.Unmarshal(Text(kubeconfig), &config)
	for _, entry := range slices.Concat(config.Clusters, config.Users) {
		p := cmp.Or(entry.Cluster, entry.User)
		names = append(names, p.Authority, p.Certificate, p.Key, p.Token)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
