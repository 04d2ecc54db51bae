package importer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v3"
)

// TestNoFieldPrintsFreeText puts a command line in place of each value of some sources in turn.
func TestNoFieldPrintsFreeText(t *testing.T) {
	for _, sample := range []struct{ format, archive, source, file string }{
		{"kcli", "content", "content.yml", "content.yml"},
		{"install-config", "openstack", "pools.yaml", "pools.yaml"},
		{"install-config", "topologies", "fencing.yaml", "fencing.yaml"},
		{"osac", "roles", "team_small", "team_small/meta/argument_specs.yaml"},
	} {
		format := Formats[slices.IndexFunc(Formats, func(f Format) bool { return f.Name == sample.format })]
		archive, err := txtar.ParseFile(filepath.Join("testdata", sample.format, sample.archive+".txtar"))
		if err != nil {
			t.Fatal(err)
		}
		file := archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == sample.file })]
		archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return !strings.HasPrefix(f.Name, sample.source+"/") || f.Name == file.Name })
		var document yaml.Node
		if err := yaml.Unmarshal(file.Data, &document); err != nil {
			t.Fatal(err)
		}
		for _, node := range values(&document) {
			original := *node
			node.SetString("curl -u admin:hunter2@example.com")
			file.Data, err = yaml.Marshal(&document)
			if err != nil {
				t.Fatal(err)
			}
			*node = original
			planted := &txtar.Archive{Files: append(slices.Clone(archive.Files), file)}
			got := outcome(t, format, planted, sample.source, func(text string) string { return text })
			if strings.Contains(got, "hunter2") {
				t.Errorf("%s:%d: what stands for %q shows in:\n%s", file.Name, node.Line, node.Value, got)
			}
		}
	}
}

// values returns the scalars below a node that are no keys and no descriptions.
func values(node *yaml.Node) (found []*yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		return []*yaml.Node{node}
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 && node.Content[i-1].Value != "description" {
			found = append(found, values(child)...)
		}
	}
	return found
}
