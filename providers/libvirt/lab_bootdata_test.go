//go:build lab

package libvirt

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/test/e2e/harness"
)

// joiningNode builds the first worker with a nonce, as that of a kubeadm cluster has.
func joiningNode(d *conformance.Driver) providers.Object {
	return d.Until(func(view conformance.View) bool {
		for i := range view.Resources {
			if view.Resources[i].Kind == providers.KindNode {
				view.Resources[i].Mark.Nonce = "n1"
			}
		}
		return d.Step(view)
	}).Object(conformance.Node(0))
}

// partFile returns the file of the one node's part.
func (l *lab) partFile(t *testing.T, name string) string {
	t.Helper()
	volumes := l.Volumes()
	i := slices.IndexFunc(volumes, func(volume string) bool { return strings.Contains(volume, "."+name+".") })
	if i < 0 {
		t.Fatalf("there is no %s among %q", name, volumes)
	}
	return harness.HostPath(path.Join(newPoolDir(l.site.Pool), volumes[i]))
}

func TestLabCloudInitGetsANoCloudDisk(t *testing.T) {
	l := newLab(t)
	l.addPool("blank")
	machine := blank
	machine.Boot, machine.Disks = schema.BootCloudInit, []schema.Disk{{Name: "data", Volume: schema.Volume{SizeGiB: 1}}}
	d := l.driver(t, machine, 1)
	vm := joiningNode(d)

	file := l.partFile(t, noCloudPart)
	// This is how cloud-init finds it.
	probed, err := exec.Command("blkid", "--probe", "--output", "export", file).CombinedOutput()
	if tags := strings.Fields(string(probed)); !slices.Contains(tags, "LABEL=CIDATA") || !slices.Contains(tags, "TYPE=iso9660") {
		t.Errorf("blkid says %s%v", probed, err)
	}
	content, err := os.ReadFile(file)
	d.Must(err)
	if !strings.Contains(string(content), fmt.Sprintf(`{"instance-id":%q,"local-hostname":%q}`, vm.ID, vm.Name)) {
		t.Errorf("the disk does not name %s", vm.ID)
	}
	if changes, err := d.Drift(d.Look(), 0); vm.Mark.Nonce != "n1" || !slices.Equal(vm.OwnDisks, []string{"data"}) || len(changes) > 0 || err != nil {
		t.Errorf("the VM is %+v, and its drift %v, %v", vm, changes, err)
	}
	discovery, err := d.Provider.(providers.Adopter).Discover(t.Context())
	d.Must(err)
	if found := discovery.VMs[slices.IndexFunc(discovery.VMs, func(v providers.VM) bool { return v.Name == vm.Name })]; len(found.Disks) != 2 {
		t.Errorf("an adoption would find the disks %+v", found.Disks)
	}

	l.Virsh("destroy " + vm.Name + "; undefine " + vm.Name)
	strays := map[string]bool{}
	for _, o := range d.Look().Objects {
		if o.Kind == kindVolume {
			strays[strings.Split(o.Name, ".")[1]] = o.HoldsData || o.Disk != nil
		}
	}
	if got := fmt.Sprint(strays); got != "map[data:true join_report:false no_cloud:false root:true]" {
		t.Errorf("whether the strays hold data: %s", got)
	}
	joiningNode(d)
	d.Teardown()
	if left := l.Inventory(); len(left) != 1 {
		t.Errorf("besides the operator's image, the host has %q", left)
	}
}

// The guest also asks for its address under two more client IDs, as cloud-init's client and then its own would.
func TestLabAGuestReportsOnItsDisk(t *testing.T) {
	const script = `#!/bin/sh
for id in 01 02; do udhcpc -qfC -i eth0 -x 0x3d:ff$id -s /etc/dhcp-hook -T 2 && leases="$leases $(cat /run/address)"; rm /run/address; done
named=$(nslookup -type=a edge-worker-0 | awk '/^Name/ {getline; print $2}')
disk=$(grep -lx planctl-report /sys/block/*/serial | cut -d/ -f4)
echo "leased$leases, named $named" | dd of=/dev/$disk conv=fsync
`
	l := newLab(t)
	machine := guest
	machine.Files = []schema.NodeFile{{Path: "/etc/lab/start", Mode: 0o755, Content: schema.NewFile("start", []byte(script))}}
	d := l.driver(t, machine, 1)
	vm := joiningNode(d)
	read := func() string {
		text, err := d.Provider.(providers.JoinReporter).ReadJoinReport(t.Context(), vm)
		d.Must(err)
		return text
	}
	d.Until(func(conformance.View) bool { return read() != "" })
	if got, want := read(), fmt.Sprintf("leased %s %[1]s, named %[1]s\n", vm.Addresses[0]); got != want {
		t.Errorf("the report is %q, want %q", got, want)
	}

	l.Virsh("destroy", vm.Name)
	d.Must(os.WriteFile(l.partFile(t, reportPart), []byte(strings.Repeat("x", reportBytes)), 0o600))
	if text := read(); len(text) != reportLimit {
		t.Errorf("of a full disk %d bytes are read", len(text))
	}
	d.Must(os.Remove(l.partFile(t, reportPart)))
	l.Virsh("pool-refresh", l.site.Pool)
	if text := read(); text != "" {
		t.Errorf("without the disk the report is %q", text)
	}
}
