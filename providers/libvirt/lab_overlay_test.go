//go:build lab

package libvirt

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/test/e2e/harness"
)

func TestLabADiskUnderAPersonsOverlayOutlastsItsNode(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	d := l.driver(t, blank, 1)
	d.Converge()
	roots, err := filepath.Glob(harness.HostPath(newPoolDir(l.site.Pool)) + "/*." + rootPart + ".*")
	if err != nil || len(roots) != 1 {
		t.Fatalf("the root disks are %q: %v", roots, err)
	}
	l.Virsh("destroy", conformance.Node(0).Name)
	l.Virsh("vol-create-as", l.site.Pool, "mine", "64M", "--format", "qcow2", "--backing-vol", filepath.Base(roots[0]), "--backing-vol-format", "qcow2")

	_, err = d.Provider.Delete(t.Context(), d.Look().Object(conformance.Node(0)))
	d.Must(err)
	if _, err := os.Stat(roots[0]); err != nil {
		t.Fatalf("the disk under the overlay is gone: %v", err)
	}
	l.Virsh("vol-delete", "mine", "--pool", l.site.Pool)
}
