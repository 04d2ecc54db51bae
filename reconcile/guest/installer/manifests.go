package installer

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

var (
	manifestFolders = []string{"manifests", "openshift", "cluster-api"}
	unsafeInName    = regexp.MustCompile(`[^a-z0-9.-]+`)
	// statesMachine judges a file that cannot be parsed.
	statesMachine = regexp.MustCompile(`\bkind"?: *"?\w*Machine(Set|Deployment)?\b`)
)

// editManifests removes the installer's objects that build machines, and adds the plan's. One that
// the installer has too takes its place in its file, as bootstrap reads some of those by name.
func editManifests(dir *os.Root, planned []schema.ManifestObject) error {
	own, placed := map[string][]byte{}, map[string]bool{}
	for _, o := range planned {
		content, err := o.Content.Bytes()
		if err != nil {
			return err
		}
		own[manifests.Identity(o.APIVersion, o.Kind, o.Namespace, o.Name)] = content
	}
	err := fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		if err != nil || !entry.Type().IsRegular() || !slices.Contains(manifestFolders, top) {
			return err
		}
		return editFile(dir, name, own, placed)
	})
	if err != nil {
		return err
	}
	for _, o := range planned {
		if id := manifests.Identity(o.APIVersion, o.Kind, o.Namespace, o.Name); !placed[id] {
			if err := writeObjects(dir, fileFor(o, id), [][]byte{own[id]}); err != nil {
				return err
			}
		}
	}
	return nil
}

// editFile leaves a file as it is unless one of its objects goes or is replaced. It notes those in placed.
func editFile(dir *os.Root, name string, own map[string][]byte, placed map[string]bool) error {
	content, err := dir.ReadFile(name)
	if err != nil {
		return err
	}
	objects, err := manifests.Parse(content)
	if err != nil && statesMachine.Match(content) {
		return fmt.Errorf("its %s may build machines, and cannot be read: %w", name, err)
	}
	var kept [][]byte
	var changed bool
	for _, o := range objects {
		id := manifests.Identity(o.APIVersion, o.Kind, o.Namespace, o.Name)
		switch replacement := own[id]; {
		case manifests.BuildsMachines(o.APIVersion, o.Kind):
			changed = true
		// What is in cluster-api never reaches the cluster.
		case replacement != nil && !strings.HasPrefix(name, "cluster-api/"):
			kept, changed, placed[id] = append(kept, replacement), true, true
		default:
			kept = append(kept, o.JSON)
		}
	}
	switch {
	case !changed:
		return nil
	case len(kept) == 0:
		return dir.Remove(name)
	}
	return writeObjects(dir, name, kept)
}

// fileFor names the file of a plan's object. The hash keeps apart those whose names are made alike.
func fileFor(o schema.ManifestObject, id string) string {
	folder := "manifests"
	if path.Dir(o.APIVersion) == manifests.MachineConfigGroup {
		folder = "openshift"
	}
	label := unsafeInName.ReplaceAllString(strings.ToLower(o.Kind+"-"+o.Name), "-")
	return fmt.Sprintf("%s/99_planctl_%.80s_%.6x.yaml", folder, label, sha256.Sum256([]byte(id)))
}

// writeObjects takes JSON, and writes the format that the file's name calls for.
func writeObjects(dir *os.Root, name string, objects [][]byte) error {
	separator := "\n"
	if path.Ext(name) != ".json" {
		separator = "---\n"
		for i, object := range objects {
			var err error
			if objects[i], err = yaml.JSONToYAML(object); err != nil {
				return fmt.Errorf("an object of %s cannot be written as YAML", name)
			}
		}
	}
	if err := dir.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return dir.WriteFile(name, bytes.Join(objects, []byte(separator)), 0o600)
}
