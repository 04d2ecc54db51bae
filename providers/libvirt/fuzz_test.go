package libvirt

import (
	"testing"

	virt "github.com/digitalocean/go-libvirt"
)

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

// FuzzParseKeysUsage demands that keys are found again under whatever name they have.
func FuzzParseKeysUsage(f *testing.F) {
	f.Add("a/b%2F c", "my/pool")
	f.Fuzz(func(t *testing.T, name, pool string) {
		want := keysUsage{"acme", "edge", name, "1", pool}
		if got, ok := parseKeysUsage(virt.Secret{UsageID: want.String()}); !ok || got != want {
			t.Errorf("%q is read as %q", want, got)
		}
		if u, ok := parseKeysUsage(virt.Secret{UsageID: recordPrefix + "/acme/edge/1/" + pool}); ok {
			t.Errorf("a record is read as the keys %q", u)
		}
	})
}
