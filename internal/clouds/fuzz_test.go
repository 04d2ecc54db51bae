package clouds

import (
	"strings"
	"testing"
)

// FuzzLoad demands that any clouds.yaml gives a cloud, or an error that names the file.
func FuzzLoad(f *testing.F) {
	f.Add(plain)
	f.Add("base: &b {auth_url: u, username: u, password: p}\nclouds: {a: {auth: {<<: *b, project_id: 1}, regions: [{name: r, values: {verify: no}}]}}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Load(setup(t, table{"clouds.yaml": text}, nil), "a", ""); err != nil && !strings.Contains(err.Error(), "clouds.yaml") {
			t.Error(err)
		}
	})
}
