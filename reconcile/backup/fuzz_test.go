package backup

import (
	"path/filepath"
	"reflect"
	"testing"
)

// FuzzManifest wants no manifest to open that says anything but what was written.
func FuzzManifest(f *testing.F) {
	s := format1(f, "shop")
	genuine := must(s.Describe(f.Context(), format1Name))
	f.Add(s.get(format1Name + manifestSuffix))
	f.Add([]byte(`{"format": 1, "fleet": "acme", "cluster": "shop", "name": "` + format1Name + `", "file": "` + genuine.File +
		`", "size": 1, "fileSize": 1, "taken": "0001-01-01T00:00:00+23:59", "keys": "x"}`))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := s.parseManifest(format1Name, text)
		if err != nil {
			return
		}
		if filepath.Base(m.File) != m.File {
			t.Errorf("it names the file %q", m.File)
		}
		if b, err := s.unseal(m); err == nil && (b.Digest != genuine.Digest || !reflect.DeepEqual(b.Record, genuine.Record)) {
			t.Errorf("it opens as %+v", b)
		}
	})
}
