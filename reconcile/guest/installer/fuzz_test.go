package installer

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func FuzzRedact(f *testing.F) {
	f.Add("hunter2", "invalid value: ", ": why")
	f.Add("a \"long\" pass<word\\ with\nlines é", "\n", "\xff")
	f.Add(`{"a": "data:,b%20c"}`, "level=info ", "x")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		asJSON := must(json.Marshal(secret))
		cluster := &schema.Cluster{OpenShift: &schema.OpenShift{
			PullSecret: schema.NewFile("", []byte(pullSecret)), ExtraFiles: []*schema.File{schema.NewFile("", fmt.Appendf(nil, `{"key": %s}`, asJSON))},
		}}
		set := secretsOf(cluster, Job{}, nil)
		forms := []string{secret, fmt.Sprintf("%q", secret), string(asJSON), url.QueryEscape(secret), encode(secret)}
		for _, form := range forms {
			got := set.redact(complaint(&ExitError{Stderr: "level=error msg=" + before + strings.ReplaceAll(form, "\n", "\nlevel=error msg=") + after}))
			if len(got) > maxMessage || !utf8.ValidString(got) || strings.ContainsAny(got, "\n\r\x1b") {
				t.Fatalf("%q is no short line", got)
			}
			// A plan's values are valid UTF-8. Shorter ones count only as words, and the placeholder and a cut's dots are no leak.
			core := oneLine(strings.Trim(form, `"`))
			if !utf8.ValidString(secret) || len(oneLine(secret)) < inWords || len(core) < inWords || secret != strings.TrimSpace(secret) {
				continue
			}
			for shown := range strings.SplitSeq(strings.TrimSuffix(got, "..."), placeholder) {
				if strings.Contains(shown, core) && !strings.Contains(placeholder, core) {
					t.Fatalf("%q shows %q", got, core)
				}
			}
		}
	})
}

func FuzzOutput(f *testing.F) {
	files := newCanned().files
	f.Add(files[MetadataFile], files[KubeconfigFile], []byte(`{"architectures": {"x86_64": {"artifacts": {"qemu": {"formats": {"qcow2": {}}}}}}}`))
	f.Fuzz(func(t *testing.T, metadata, kubeconfig, stream []byte) {
		files[MetadataFile], files[KubeconfigFile] = metadata, kubeconfig
		if assets, err := readAssets(&schema.Cluster{}, files); err == nil && strings.ContainsAny(assets.InfraID, "/,=: \n") {
			t.Errorf("the infraID %q is unfit for a mark", assets.InfraID)
		}
		if why := (wanted{platform: "qemu", artifacts: bootImages(stream, "")}).differs(providers.Image{}); why != "" {
			t.Errorf("an image that tells nothing %s", why)
		}
	})
}
