package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// FuzzImport demands a plan or an error from any file, and never a crash.
func FuzzImport(f *testing.F) {
	for i, format := range Formats[:2] {
		archive, err := txtar.ParseFile(filepath.Join("testdata", format.Name, "topologies.txtar"))
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range archive.Files {
			if strings.Contains(filepath.Ext(file.Name), "ml") {
				f.Add(uint8(i), file.Data)
			}
		}
	}
	f.Add(uint8(2), []byte("title: Small\ndefault_node_request: [{resourceClass: a, numberOfNodes: 2}]"))
	f.Fuzz(func(t *testing.T, number uint8, data []byte) {
		format, source := Formats[int(number)%len(Formats)], filepath.Join(t.TempDir(), "small")
		file := source
		if format.Name == "osac" {
			file = filepath.Join(source, "meta", "osac.yaml")
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		result, err := format.Import(t.Context(), source, Options{Fleet: "acme"})
		if err == nil && len(result.Plan) == 0 || err != nil && strings.Contains(err.Error(), "a bug in planctl") {
			t.Errorf("plan %q, error %v", result.Plan, err)
		}
	})
}
