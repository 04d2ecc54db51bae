package lockfile

import (
	"maps"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(header + strings.Repeat("A", 40) + " v1 https://git.example.com/t.git\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, err := Parse(Name, data)
		if err != nil {
			return
		}
		if again, err := Parse(Name, lock.Format()); err != nil || !maps.Equal(lock, again) {
			t.Errorf("%q is read back as %q, %v", lock, again, err)
		}
	})
}
