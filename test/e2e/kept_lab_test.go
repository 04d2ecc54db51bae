//go:build lab

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A diskSite is a lab, as the scenario of a kept disk sees it.
type diskSite struct {
	shell *harness.Shell
	// plan has the fleet, and the cluster "vault" but for its workers.
	plan  string
	flags []string
	// disks identifies the data disks that exist, and attached those that a VM has.
	disks, attached func() []string
}

func (s diskSite) testKeptDisk(t *testing.T) {
	sync := func(workers int, more string) {
		t.Helper()
		s.shell.Write("plan.cue", s.plan+fmt.Sprintf(`
cluster: vault: {
	nodes: ctlplane: replicas: 1
	nodes: worker: {replicas: %d, disks: [{name: "data", sizeGiB: 1, keep: true}]}
	%s
}
`, workers, more))
		s.shell.Planctl(0, append([]string{"sync", "--yes"}, s.flags...)...)
	}
	sync(1, "")
	first := s.disks()
	equal(t, "the number of disks", len(first), 1)
	retained := func(after string) {
		t.Helper()
		equal(t, "the disks after "+after, s.disks(), first)
		equal(t, "the attached disks after "+after, s.attached(), nil)
		mentions(t, s.shell.Planctl(0, append([]string{"status"}, s.flags...)...).Stdout, "retained: vault-worker-0-data, 1 GiB")
	}

	sync(0, "")
	retained("a scale-down")
	sync(1, "")
	equal(t, "the disks of the new worker", s.attached(), first)
	sync(1, `state: "absent"`)
	retained("a teardown")
	sync(1, `state: "absent", discard: ["vault-worker-0-data"]`)
}

func TestLabKeptDisk(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	before := project.Inventory()
	diskSite{
		shell: project.Shell(),
		plan: `package plans

fleet: name: "kept"
site: lab: openstack: cloud: "lab"
cluster: vault: {site: "lab", machine: {image: "rhcos", flavor: "m1.tiny"}, ready: "running", firewall: false, network: router: false}`,
		disks: func() (ids []string) {
			for _, volume := range project.Volumes() {
				ids = append(ids, volume.ID)
			}
			return ids
		},
		attached: func() (ids []string) {
			for _, server := range project.Servers() {
				for _, volume := range server.Volumes {
					ids = append(ids, volume.ID)
				}
			}
			return ids
		},
	}.testKeptDisk(t)
	equal(t, "the project after the discard", project.Inventory(), before)
}

func TestLabKeptDiskOnLibvirt(t *testing.T) {
	host := harness.NewHypervisor(t)
	disks := func() (ids []string) {
		for _, name := range host.Volumes() {
			if strings.HasPrefix(name, "vault-worker-0.") && strings.Contains(name, "data") {
				ids = append(ids, fmt.Sprint(name, " ", inode(t, harness.HostPath("/var/lib/libvirt/images/"+host.Fleet+"/"+name))))
			}
		}
		return ids
	}
	diskSite{
		shell: host.Shell(),
		plan:  host.Preamble(harness.LibvirtURI) + plainPlan("vault", `cidr: "10.79.0.0/24"`, `site: "home"`),
		flags: []string{imageDir},
		disks: disks,
		attached: func() []string {
			if !slices.Contains(host.Domains(), "vault-worker-0") {
				return nil
			}
			devices := host.Virsh("domblklist", "vault-worker-0")
			return slices.DeleteFunc(disks(), func(id string) bool { return !strings.Contains(devices, strings.Fields(id)[0]) })
		},
	}.testKeptDisk(t)
	equal(t, "the host after the discard", host.Inventory(), nil)
}

// inode tells a file from a later one of its name. The file stays open, so that its number is not used again.
func inode(t *testing.T, path string) uint64 {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return info.Sys().(*syscall.Stat_t).Ino
}
