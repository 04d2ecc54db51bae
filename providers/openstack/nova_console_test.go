package openstack

import (
	"errors"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
)

func TestConsole(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		d := conformance.NewDriver(t, p.site, fromImage, 1)
		vm, console := d.Converge().Object(conformance.Node(0)), d.Provider.(providers.JoinReporter)
		d.Must(cloud.SetConsole(vm.ID, strings.Repeat("booting\r\n", 1000)+providers.JoinFailed+"no kubeadm\r\n"))
		cloud.ResetRequests()
		text, err := console.ReadJoinReport(t.Context(), vm)
		if want := strings.Repeat("booting\n", consoleLines-2) + providers.JoinFailed + "no kubeadm\n"; text != want || err != nil {
			t.Errorf("the console has %q: %v", text, err)
		}
		if writes := cloud.Writes(); len(writes) > 0 {
			t.Errorf("reading it counts as %v", writes)
		}

		cloud.SetQuirks(sandbox.Quirks{NoConsole: true})
		if _, err := console.ReadJoinReport(t.Context(), vm); err == nil || !strings.Contains(err.Error(), "the cloud offers no console log") {
			t.Errorf("without a console the error is %v", err)
		}
	})
}

func TestTheWholeConsole(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		d := conformance.NewDriver(t, p.site, fromImage, 1)
		vm, console := d.Converge().Object(conformance.Node(0)), d.Provider.(providers.Console)
		want := strings.Repeat("booting\n", 1000)
		d.Must(cloud.SetConsole(vm.ID, want))
		if text, err := console.ReadConsole(t.Context(), vm, len(want)); text != want || err != nil {
			t.Errorf("the console has %d bytes: %v", len(text), err)
		}
		d.Teardown()
		if _, err := console.ReadConsole(t.Context(), vm, 1); !errors.Is(err, providers.ErrGone) {
			t.Errorf("without the server the error is %v", err)
		}
	})
}
