//go:build lab

package harness

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// The libvirt lab, at its default place.
const (
	LibvirtDir    = "/tmp/libvirt-lab"
	LibvirtSocket = LibvirtDir + "/host/run/libvirt/libvirt-sock"
	LibvirtURI    = "qemu:///system?socket=" + LibvirtSocket
	// GuestImage boots with 192 MiB. planctl needs --image-dir LibvirtDir to upload it.
	GuestImage = LibvirtDir + "/guest.qcow2"
)

// A Hypervisor is a test's share of the libvirt lab: a fleet name, and pools that begin with
// it. It looks at the lab with virsh. When the test ends, what the fleet has left is removed.
type Hypervisor struct {
	// Fleet is also the name of the test's pool, which planctl has to make.
	Fleet string
	// Keep leaves all of it in place if the test fails.
	Keep bool

	t     *testing.T
	netns string
}

// NewHypervisor ends the test unless the lab is up. Domain names and subnets are the host's,
// so tests that run together need cluster names and subnets of their own.
func NewHypervisor(t *testing.T) *Hypervisor {
	t.Helper()
	name, err := exec.Command(labScript(), "exec", "ip", "netns", "identify").CombinedOutput()
	if err != nil {
		t.Fatalf("the libvirt lab is not up: %v: %s", err, name)
	}
	h := &Hypervisor{t: t, Fleet: "test-" + strings.ToLower(rand.Text()[:8]), netns: "/run/netns/" + strings.TrimSpace(string(name))}
	t.Cleanup(h.clean)
	return h
}

func labScript() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "../../lab/libvirt/lab.sh")
}

// Preamble begins a plan: it has the fleet, and the site "home", which uri leads to.
func (h *Hypervisor) Preamble(uri string) string {
	return fmt.Sprintf("package plans\n\nfleet: name: %q\nsite: home: libvirt: {uri: %q, pool: %[1]q}\n", h.Fleet, uri)
}

// Shell returns a shell whose programs run in the lab's network, where they reach the guests.
func (h *Hypervisor) Shell(env ...string) *Shell {
	s := NewShell(h.t, env...)
	s.within = []string{"nsenter", "--net=" + h.netns}
	s.transport = h.Transport()
	return s
}

// Command returns a command that runs in the lab's network.
func (h *Hypervisor) Command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + h.netns}, args...)...)
}

// Crash kills libvirtd and waits for the next one. It disturbs every test that uses the lab.
func (h *Hypervisor) Crash() {
	h.t.Helper()
	if output, err := exec.Command(labScript(), "restart").CombinedOutput(); err != nil {
		h.t.Fatalf("restarting libvirtd: %v: %s", err, output)
	}
}

func virsh(args ...string) (string, error) {
	output, err := exec.Command("virsh", append([]string{"--quiet", "--connect", LibvirtURI}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("virsh %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// Virsh runs a command that must succeed, and returns what it printed.
func (h *Hypervisor) Virsh(args ...string) string {
	h.t.Helper()
	output, err := virsh(args...)
	check(h.t, err)
	return output
}

// Define runs a virsh command that takes a file of XML, such as define or net-create. The
// object is removed with the fleet's if its XML has the fleet's name anywhere.
func (h *Hypervisor) Define(command, document string) {
	h.t.Helper()
	file := filepath.Join(h.t.TempDir(), "object.xml")
	check(h.t, os.WriteFile(file, []byte(document), 0o600))
	h.Virsh(command, file)
}

// mentioning returns the objects of a list whose XML has the fleet's name.
func (h *Hypervisor) mentioning(list, dump string) (names []string) {
	h.t.Helper()
	for name := range strings.FieldsSeq(h.Virsh(list, "--all", "--name")) {
		// Another test may have removed one of its own since.
		if document, _ := virsh(dump, name); strings.Contains(document, h.Fleet) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Domains returns the names of the fleet's domains, sorted.
func (h *Hypervisor) Domains() []string { return h.mentioning("list", "dumpxml") }

// Networks returns the names of the fleet's networks, sorted.
func (h *Hypervisor) Networks() []string { return h.mentioning("net-list", "net-dumpxml") }

func (h *Hypervisor) pools() []string {
	return slices.DeleteFunc(strings.Fields(h.Virsh("pool-list", "--all", "--name")), func(name string) bool { return !strings.HasPrefix(name, h.Fleet) })
}

// HostPath returns where a file of the lab's daemon is to everyone else.
func HostPath(file string) string { return filepath.Join(LibvirtDir, "host", file) }

// Volumes returns the files in the fleet's pools, sorted, whether or not libvirt knows of them.
func (h *Hypervisor) Volumes() (names []string) {
	h.t.Helper()
	files, err := filepath.Glob(HostPath("/var/lib/libvirt/images/" + h.Fleet + "*/*"))
	check(h.t, err)
	for _, file := range files {
		names = append(names, filepath.Base(file))
	}
	slices.Sort(names)
	return names
}

// Records returns the UUIDs of the secrets that hold the fleet's records.
func (h *Hypervisor) Records() (ids []string) {
	for line := range strings.Lines(h.Virsh("secret-list")) {
		if strings.Contains(line, h.Fleet) {
			ids = append(ids, strings.Fields(line)[0])
		}
	}
	return ids
}

// Inventory returns all that the fleet has on the host, but for its pools.
func (h *Hypervisor) Inventory() []string {
	return slices.Concat(h.Domains(), h.Networks(), h.Volumes(), h.Records())
}

// Console returns a node's serial log, which also holds that of earlier nodes of its name.
func (h *Hypervisor) Console(node string) string {
	text, _ := os.ReadFile(HostPath(consolePath(node))) // one that never started has none
	return string(text)
}

// DomainLog returns what libvirt has noted of a node's starts and ends.
func (h *Hypervisor) DomainLog(node string) string {
	h.t.Helper()
	text, err := os.ReadFile(HostPath(strings.Replace(consolePath(node), "-serial.log", ".log", 1)))
	check(h.t, err)
	return string(text)
}

// Consoles returns the nodes of a cluster's name that have a serial log, be it from an earlier test.
func (h *Hypervisor) Consoles(cluster string) (nodes []string) {
	h.t.Helper()
	files, err := filepath.Glob(HostPath(consolePath(cluster + "-*")))
	check(h.t, err)
	for _, file := range files {
		nodes = append(nodes, strings.TrimSuffix(filepath.Base(file), "-serial.log"))
	}
	return nodes
}

func consolePath(node string) string { return "/var/log/libvirt/qemu/" + node + "-serial.log" }

// clean ignores errors, as an object may be stopped or transient.
func (h *Hypervisor) clean() {
	if h.t.Failed() {
		for _, name := range h.Domains() {
			console := h.Console(name)
			h.t.Logf("console of %s:\n%s", name, console[max(len(console)-1500, 0):])
		}
		if h.Keep {
			return
		}
	}
	for _, name := range h.Domains() {
		_, _ = virsh("destroy " + name + "; undefine --nvram " + name)
	}
	for _, name := range h.Networks() {
		_, _ = virsh("net-destroy " + name + "; net-undefine " + name)
	}
	for _, id := range h.Records() {
		_, _ = virsh("secret-undefine", id)
	}
	for _, name := range h.pools() {
		_, _ = virsh("pool-destroy " + name + "; pool-undefine " + name)
		check(h.t, os.RemoveAll(HostPath("/var/lib/libvirt/images/"+name)))
	}
}
