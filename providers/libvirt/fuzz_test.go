package libvirt

import "testing"

// FuzzParsePart demands that no volume is taken for that of two fleets.
func FuzzParsePart(f *testing.F) {
	f.Add(part{nodeMark("acme", "my-edge", "my-edge-worker-0"), "root", "1a"}.volume())
	f.Fuzz(func(t *testing.T, volume string) {
		_, ours := parsePart(volume, "acme")
		if _, theirs := parsePart(volume, "other"); ours && theirs {
			t.Errorf("both fleets claim %q", volume)
		}
	})
}
