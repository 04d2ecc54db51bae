package importer

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"
)

var update = flag.Bool("update", false, "rewrite the .want files in the archives of testdata")

// TestGolden imports each file or folder at the top of an archive in testdata/FORMAT, and compares
// the outcome with NAME.want. Every secret in the archives is "hunter2".
func TestGolden(t *testing.T) {
	for _, format := range Formats {
		names, err := filepath.Glob(filepath.Join("testdata", format.Name, "*.txtar"))
		if err != nil || len(names) == 0 {
			t.Fatalf("%s has no archives: %v", format.Name, err)
		}
		for _, name := range names {
			t.Run(strings.TrimPrefix(name, "testdata/"), func(t *testing.T) { checkArchive(t, format, name) })
		}
	}
}

var encodings = map[string]func(string) string{
	"a BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"UTF-16": func(text string) string {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return wide
	},
}

func checkArchive(t *testing.T, format Format, name string) {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range archive.Files {
		source, ok := strings.CutSuffix(want.Name, ".want")
		if !ok {
			continue
		}
		got := outcome(t, format, archive, source, func(text string) string { return text })
		if strings.Contains(got, "hunter2") {
			t.Errorf("%s: a secret shows in:\n%s", source, got)
		}
		if *update {
			archive.Files[i].Data = []byte(got)
		} else if diff := cmp.Diff(string(want.Data), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", source, diff)
		}
		for how, save := range encodings {
			if diff := cmp.Diff(got, outcome(t, format, archive, source, save)); diff != "" {
				t.Errorf("%s with %s (-clean +saved):\n%s", source, how, diff)
			}
		}
	}
	if *update {
		if err := os.WriteFile(name, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func outcome(t *testing.T, format Format, archive *txtar.Archive, source string, save func(string) string) string {
	saved := &txtar.Archive{Files: slices.Clone(archive.Files)}
	for i, file := range saved.Files {
		saved.Files[i].Data = []byte(save(string(file.Data)))
	}
	dir := t.TempDir()
	if err := txtar.Write(saved, dir); err != nil {
		t.Fatal(err)
	}
	result, err := format.Import(t.Context(), filepath.Join(dir, source), Options{Fleet: "acme"})
	text := fmt.Sprintf("%s\n%s\n", result.Plan, strings.Join(result.Notes, "\n"))
	if err != nil {
		text = fmt.Sprintf("error: %v\n", err)
	}
	return strings.ReplaceAll(text, dir+string(filepath.Separator), "")
}
