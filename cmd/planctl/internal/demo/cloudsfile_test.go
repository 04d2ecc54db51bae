package demo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
)

const (
	sandboxURL = "http://127.0.0.1:2"
	ownClouds  = "# mine\nclouds:\n  lab: # the real one\n    auth: {auth_url: 'https://cloud.example/v3', password: canary}\n"
)

func TestCloudsFileKeepsWhatItHas(t *testing.T) {
	for name, test := range map[string]struct{ old, kept string }{
		"empty":        {"", ""},
		"comment":      {"# mine", "# mine"},
		"no clouds":    {"cache: {a: 1}\nclouds:\n", "cache: {a: 1}"},
		"other clouds": {ownClouds, ownClouds},
		"windows":      {"\ufeff" + strings.ReplaceAll(ownClouds, "\n", "\r\n"), "password: canary"},
		"last run's":   {ownClouds + "  sandbox: {auth: {auth_url: 'http://127.0.0.1:1/v3'}}\n", ownClouds},
	} {
		t.Run(name, func(t *testing.T) {
			file, link := filepath.Join(t.TempDir(), "real.yaml"), filepath.Join(t.TempDir(), "clouds.yaml")
			if err := errors.Join(os.WriteFile(file, []byte(test.old), 0o600), os.Symlink(file, link)); err != nil {
				t.Fatal(err)
			}
			if err := WriteCloudsFile(link, sandboxURL); err != nil {
				t.Fatal(err)
			}
			cloud, err := clouds.Load(clouds.FromFile(file), "sandbox", "")
			if err != nil || !strings.HasPrefix(cloud.Auth.IdentityEndpoint, sandboxURL) {
				t.Errorf("sandbox is at %q: %v", cloud.Auth.IdentityEndpoint, err)
			}
			if data, _ := os.ReadFile(file); !strings.Contains(string(data), test.kept) {
				t.Errorf("lost %q from:\n%s", test.kept, data)
			}
		})
	}
}

func TestCloudsFileIsRefusedRatherThanHarmed(t *testing.T) {
	for name, old := range map[string]string{
		"a real cloud named sandbox": strings.Replace(ownClouds, "lab", "sandbox", 1),
		"one behind a tunnel":        "clouds: {sandbox: {auth: {auth_url: 'http://127.0.0.1:5000/v3', password: canary}}}",
		"two documents":              ownClouds + "---\n" + ownClouds,
		"not YAML":                   "clouds: {password: *canary}",
		"a list":                     "clouds: [canary]",
		"an alias into it":           "clouds:\n  sandbox: {auth: &a {auth_url: 'http://127.0.0.1:1'}}\n  other: {auth: *a}\n",
	} {
		if _, err := WithSandbox([]byte(old), sandboxURL); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
