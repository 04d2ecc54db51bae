//go:build lab

package libvirt

import (
	"errors"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/test/e2e/harness"
)

func serialFile(node string) string { return harness.HostPath(path.Join(logDir, node+"-serial.log")) }

func TestLabConsole(t *testing.T) {
	l := newLab(t)
	d := l.driver(t, guest, 1)
	file := serialFile(conformance.Node(0).Name)
	forget := func() { d.Must(errors.Join(os.RemoveAll(file), os.RemoveAll(file+".0"))) }
	forget()
	t.Cleanup(forget)
	vm, console := d.Converge().Object(conformance.Node(0)), d.Provider.(providers.Console)
	if !vm.BehindHost {
		t.Error("a VM on the cluster's own network is not behind its host")
	}
	expect := func(what string, bytes int, want string) {
		t.Helper()
		if text, err := console.ReadConsole(t.Context(), vm, bytes); text != want || err != nil {
			t.Errorf("%s: got %d bytes, %.40q, want %d: %v", what, len(text), text, len(want), err)
		}
		if pools := l.Virsh("pool-list", "--all", "--name"); strings.Contains(pools, logPoolPrefix) {
			t.Errorf("%s: the pools are %q", what, pools)
		}
	}
	d.Until(func(conformance.View) bool {
		return strings.Contains(must(console.ReadConsole(t.Context(), vm, 1<<20)), "READY "+vm.Name)
	})
	l.Virsh("destroy", vm.Name)
	expect("stopped", 1<<20, l.Console(vm.Name))

	forget()
	expect("no file", 100, "")
	older := strings.Repeat("older\n", 350_000)
	d.Must(errors.Join(os.WriteFile(file+".0", []byte(older), 0o600), os.WriteFile(file, []byte("newer\n"), 0o600)))
	expect("rotated", 8<<20, older+"newer\n")
	expect("the end of both", 9, "er\nnewer\n")
	expect("the end of one", 3, "er\n")

	d.Must(d.Provider.(*provider).client.Do(t.Context(), func(l *virt.Libvirt) error {
		_, err := openLogPool(l, logDir)
		return err
	}))
	expect("after a reader was killed", 6, "newer\n")
	l.Virsh("pool-create-as", l.Fleet+"-theirs", "dir", "--target", logDir)
	expect("beside a person's pool", 6, "newer\n")
	l.Virsh("pool-destroy", l.Fleet+"-theirs")

	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			other := must(New(&schema.Site{Libvirt: &l.site}, l.options))
			defer other.Close()
			for range readsPerConnection + 10 {
				if text, err := other.(providers.Console).ReadConsole(t.Context(), vm, 12); text != "older\nnewer\n" || err != nil {
					t.Errorf("one of several readers got %q: %v", text, err)
				}
			}
		})
	}
	readers.Wait()
	expect("after several readers", 6, "newer\n")

	definition := l.Virsh("dumpxml", vm.Name)
	l.Define("define", regexp.MustCompile(`<log [^>]*>`).ReplaceAllString(definition, ""))
	if _, err := console.ReadConsole(t.Context(), vm, 1); err == nil || !strings.Contains(err.Error(), "keeps no log of its console") {
		t.Errorf("without a log the error is %v", err)
	}
	d.Teardown()
	if _, err := console.ReadConsole(t.Context(), vm, 1); !errors.Is(err, providers.ErrGone) {
		t.Errorf("without the VM the error is %v", err)
	}
}
