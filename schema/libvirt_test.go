package schema

import (
	"strings"
	"testing"
)

func FuzzParseImage(f *testing.F) {
	f.Add("file:a.qcow2")
	f.Add("https://example.com/a.qcow2#sha256=" + strings.Repeat("a", 64))
	f.Fuzz(func(t *testing.T, image string) {
		if source, err := ParseImage(image); err == nil && source.URL != "" && (len(source.SHA256) != 64 || !strings.HasPrefix(strings.ToLower(source.URL), "https://")) {
			t.Errorf("%q would be downloaded unchecked, as %+v", image, source)
		}
	})
}
