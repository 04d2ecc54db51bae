//go:build lab

package libvirt

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
)

type sealedText string

func (sealedText) Kind() providers.Kind    { return providers.KindKeys }
func (s sealedText) Seal() (string, error) { return string(s), nil }

func TestLabLargeKeysAreReadOnce(t *testing.T) {
	l := newLab(t)
	d := conformance.NewDriver(t, l.conformance(blank), blank, 0)
	d.Look()
	text, key := conformance.SealedText(providers.MaxSealed), providers.Key{Kind: providers.KindKeys, Name: "edge-keys-1"}
	made, err := d.Provider.Create(t.Context(), providers.Resource{Key: key, Mark: providers.Mark{Fleet: d.Fleet, Cluster: "edge"}, Spec: sealedText(text)}, nil)
	d.Must(err)
	expect := func(want, when string) {
		t.Helper()
		if got := d.Look().Object(key).Sealed; got != want {
			t.Errorf("%s the keys have %d bytes, want %d", when, len(got), len(want))
		}
	}
	l.Crash()
	d.Restart()
	expect(text, "after libvirtd has restarted,")

	// Only another read would show this.
	usage := keysUsage{d.Fleet, "edge", key.Name, made.ID, l.site.Pool}
	l.Define("secret-define", fmt.Sprintf(`<secret><uuid>%s</uuid><description>other</description><usage type="volume"><volume>%s</volume></usage></secret>`, made.ID, usage))
	expect(text, "on the next pass")
	l.Virsh("secret-undefine", made.ID)
	expect("", "once they are deleted,")
	if kept := *d.Provider.(*provider).lastKeys.Load(); len(kept) > 0 {
		t.Error("deleted keys are remembered")
	}
}

func TestLabReinstallGetsANewConfig(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	d := l.driver(t, blank, 1)
	for _, run := range []string{"edge-first", "edge-second"} {
		d.GiveAssets(run, 300_000)
		d.Converge()
		config, err := os.ReadFile(l.partFile(t, ignitionPart))
		if volumes := l.Volumes(); len(volumes) != 3 || len(config) < 300_000 || !strings.Contains(string(config), run) {
			t.Errorf("for %s the pool has %q, and the config is %.200s, %v", run, volumes, config, err)
		}
		d.DeleteInstall()
	}
}
