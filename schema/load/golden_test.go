package load_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

var update = flag.Bool("update", false, "rewrite the want sections of testdata")

// TestGolden loads each archive in testdata, and compares the outcome with its
// last file, "want". In an archive's comment, "dir PATH" loads a subfolder, and
// "show REGEXP" adds the resolved values whose paths match. So a new field
// changes no archive but its own.
func TestGolden(t *testing.T) {
	names, err := filepath.Glob("testdata/*/*.txtar")
	if err != nil || len(names) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, name := range names {
		t.Run(strings.TrimPrefix(name, "testdata/"), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			want := &archive.Files[len(archive.Files)-1]
			if want.Name != "want" {
				t.Fatal(`the last file must be "want"`)
			}
			got := outcome(t, archive, func(text string) string { return text })
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(name, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(want.Data), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			windows := outcome(t, archive, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
			if diff := cmp.Diff(got, windows); diff != "" {
				t.Errorf("with a BOM and CRLF (-clean +saved):\n%s", diff)
			}
		})
	}
}

func outcome(t *testing.T, archive *txtar.Archive, save func(string) string) string {
	files := fstest.MapFS{}
	for _, file := range archive.Files[:len(archive.Files)-1] {
		files[file.Name] = &fstest.MapFile{Data: []byte(save(string(file.Data)))}
	}
	source := load.Source{FS: files, Dir: "."}
	var shown []*regexp.Regexp
	for line := range strings.Lines(string(archive.Comment)) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "base":
			files["base.cue"] = &fstest.MapFile{Data: []byte(save(load.BasePlan))}
		case "dir":
			source.Dir = rest
		case "show":
			shown = append(shown, regexp.MustCompile(rest))
		}
	}
	fleet := load.LoadBothWays(t, load.Secrets{}, source)

	var out strings.Builder
	for _, problem := range fleet.Problems {
		// Most plans here have no endpoint, and are about something else.
		if !problem.Warning || !strings.HasSuffix(problem.Field, ".loadBalancer") || strings.Contains(string(archive.Comment), "LoadBalancer") {
			fmt.Fprintln(&out, problem)
		}
	}
	fmt.Fprintf(&out, "clusters: %v, whole: %v\n", clusterNames(fleet), fleet.Whole)
	flatten("fleet", reflect.ValueOf(fleet), func(path string, value any) {
		for _, pattern := range shown {
			if pattern.MatchString(path) {
				fmt.Fprintf(&out, "%s = %v\n", path, value)
				return
			}
		}
	})
	return out.String()
}

func clusterNames(fleet *schema.Fleet) []string {
	names := []string{}
	for _, cluster := range fleet.Clusters {
		names = append(names, cluster.Name)
	}
	return names
}

// flatten visits each value that is not zero, by a path such as edge.worker.Machine.Image.
func flatten(path string, value reflect.Value, visit func(string, any)) {
	if value.IsZero() {
		return
	}
	switch typed := value.Interface().(type) {
	case map[string]*schema.Site:
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			flatten("site."+name, reflect.ValueOf(typed[name]), visit)
		}
	case []*schema.Cluster:
		for _, cluster := range typed {
			flatten(cluster.Name, reflect.ValueOf(cluster), visit)
		}
	case []*schema.NodeSet:
		for _, set := range typed {
			flatten(strings.TrimSuffix(path, "Sets")+set.Name, reflect.ValueOf(set), visit)
		}
	case []schema.Input:
		for _, input := range typed {
			if input.Value != schema.Undeclared {
				visit(path+"."+input.Field, input.Value)
			}
		}
	case fmt.Stringer:
		visit(path, typed)
	default:
		value = reflect.Indirect(value)
		if value.Kind() != reflect.Struct {
			visit(path, value.Interface())
			return
		}
		for field, inner := range value.Fields() {
			if field.Name != "PublicHash" {
				flatten(path+"."+field.Name, inner, visit)
			}
		}
	}
}
