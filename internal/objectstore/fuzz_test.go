package objectstore

import (
	"strings"
	"testing"
)

// FuzzReadProfile wants whole credentials that fit into a header, or an error that does not quote the secret.
func FuzzReadProfile(f *testing.F) {
	for _, text := range profileSpellings {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := readProfile(File{"f", content}, "")
		switch {
		case err != nil && strings.Contains(err.Error(), "hush"):
			t.Errorf("%v has a secret", err)
		case err == nil && (p.id == "" || p.secret == ""):
			t.Error("requests would not be signed")
		case strings.ContainsFunc(p.id+p.secret+p.token+p.region, func(r rune) bool { return r <= ' ' || r > '~' }):
			t.Errorf("%+q is no header", p)
		}
	})
}
