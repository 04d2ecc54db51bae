package providers_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func filesChange(from, to, publicHash string) providers.Change {
	files := func(value string) []schema.Input { return []schema.Input{{Field: "files", Value: value}} }
	return providers.InputChanges(schema.Machine{Inputs: files(to), PublicHash: publicHash}, providers.Mark{Inputs: files(from)})[0]
}

func TestAChangeShowsNoHash(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"sha256:01", "sha256:02", "files changed"},
		{"sha256:01", schema.Undeclared, "files (hidden) -> (none)"},
		{schema.Undeclared, "sha256:02", "files (none) -> (hidden)"},
	} {
		change := filesChange(c.from, c.to, "plan")
		document, err := json.Marshal(change)
		shown := fmt.Sprintf("%+v %s %s", change, document, change.Public())
		if err != nil || change.String() != c.want || strings.Contains(shown, "sha256") {
			t.Errorf("want %q, got %s (%v)", c.want, shown, err)
		}
		// Stored approvals hash these very words.
		if want := "files " + c.from + " -> " + c.to; change.Exact() != want {
			t.Errorf("the exact form is %q, want %q", change.Exact(), want)
		}
		if change.Public() == filesChange(c.from, c.to, "another plan").Public() {
			t.Errorf("%s has the same public form under another plan", change)
		}
	}
}
