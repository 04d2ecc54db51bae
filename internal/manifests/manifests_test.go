package manifests

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    one\n    two\n"

func render(name string, private bool, files ...string) (string, error) {
	all := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		all[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	objects, err := Render(all, name, private)
	var out strings.Builder
	for _, object := range objects {
		out.Write(object.JSON)
	}
	return out.String(), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"z"}}` +
		`{"apiVersion":"v1","data":{"text":"one\ntwo\n"},"kind":"ConfigMap","metadata":{"name":"a"}}`
	const manifest = "---\n# nothing\n---\n" + configMap + "---\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: z}}]}\n---\n"
	for how, save := range map[string]func(string) string{
		"clean":        func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":           func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"blank lines":  func(s string) string { return "\n\n" + s + "\n\n" },
		"UTF-16": func(s string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		},
	} {
		for _, name := range []string{"k/m.YAML", "plain", "k", "k/kustomization.yaml"} {
			got, err := render(name, false, "k/m.YAML", save(manifest), "k/kustomization.yaml", save("resources:\n- m.YAML\n"),
				"plain/m.YAML", save(manifest), "plain/README.md", "words")
			if err != nil || got != want {
				t.Errorf("%s, %s: got %s, %v", how, name, got, err)
			}
		}
	}
}

func TestKustomizeStaysInside(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("kustomize fetched %s", r.URL) }))
	defer server.Close()
	refused := map[string]string{
		"resources: [../../x]":            "outside the repository",
		"resources: [/x]":                 "outside the repository",
		"generators: [x]":                 "plugins",
		"Transformers: [x]":               "plugins",
		"validators: [x]":                 "plugins",
		"helmCharts: [{name: x}]":         "plugins",
		"resources: [a.yaml]\nresorces: ": "unknown field",
	}
	for _, field := range []string{
		"resources: [URL]", "RESOURCES: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}",
		"patches: [{path: URL}]", "patchesJson6902: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [URL]}]", "secretGenerator: [{name: a, env: URL}]",
	} {
		refused[strings.ReplaceAll(field, "URL", `"`+server.URL+`/x"`)] = "does not fetch"
	}
	for kustomization, want := range refused {
		_, err := render("top", false, "top/kustomization.yaml", "resources: [../base]", "base/kustomization.yaml", kustomization)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "base/kustomization.yaml") {
			t.Errorf("%s: got %v, want %q", kustomization, err, want)
		}
	}
	// These two would be cloned, so only the check sees them.
	for _, remote := range []string{"GitHub.com/a/b", "git@example.invalid/a/b"} {
		if _, err := check("kustomization.yaml", []byte("resources: ['"+remote+"']")); err == nil {
			t.Errorf("%s passes", remote)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, manifest := range []string{"a: *s3cret", "kind: Secret\nstringData: {a: s3cret}", "s3cret", "metadata: s3cret"} {
		for _, name := range []string{"k", "k/m.yaml"} {
			_, err := render(name, true, "k/m.yaml", manifest, "k/kustomization.yaml", "resources: [m.yaml]")
			if err == nil || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s of %q: got %v", name, manifest, err)
			}
		}
	}
}
