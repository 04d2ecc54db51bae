//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// plainPlan has nodes that count as ready once they are on.
func plainPlan(cluster, network, nodes string) string {
	return fmt.Sprintf(`
cluster: %s: {
	machine: {image: %q, cpus: 1, memoryMiB: 192}
	network: %s
	ready: "running"
	%s
}
`, cluster, harness.GuestImage, network, nodes)
}

func expectText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

// settledOn demands an empty diff, and that neither it nor another sync writes anything.
func settledOn(t *testing.T, relay *harness.Relay, shell *harness.Shell) {
	t.Helper()
	before := relay.Writes()
	shell.Planctl(0, "diff", imageDir)
	shell.Planctl(0, "sync", "--yes", imageDir)
	if before == 0 || relay.Writes() != before {
		t.Fatalf("the relay saw %d writes, and then %d", before, relay.Writes())
	}
}

// This test kills the lab's libvirtd, so it runs beside no other until that is back.
func TestLabLibvirtdAndPlanctlDieInMidSync(t *testing.T) {
	host := harness.NewHypervisor(t)
	relay, shell := host.Relay(), host.Shell()
	write := func(more string) {
		shell.Write("plan.cue", host.Preamble(relay.URI)+plainPlan("crash", `cidr: "10.73.0.0/24"`, `site: "home", nodes: ctlplane: {}, `+more))
	}

	write("")
	trapped := make(chan struct{})
	relay.Trap(func(call uint32) bool {
		if call == harness.CallDomainDefine {
			relay.Cut()
			close(trapped)
		}
		return call == harness.CallDomainDefine
	})
	sync := shell.Start("sync", "--yes", imageDir)
	sync.Await(trapped)
	host.Crash()
	relay.Restore()
	expectText(t, sync.Wait(0), "could not create node crash-ctlplane-0")
	equal(t, "the volumes of the node", len(volumesOf(host, "crash-ctlplane-0")), 2)

	write("nodes: worker: {}")
	started := make(chan *harness.Job, 1)
	relay.Trap(func(call uint32) bool {
		if call == harness.CallVolumeCreate {
			(<-started).Kill()
		}
		return call == harness.CallVolumeCreate
	})
	sync = shell.Start("sync", "--yes", imageDir)
	started <- sync
	sync.Wait(harness.Killed)
	equal(t, "the volumes of the half-made node", len(volumesOf(host, "crash-worker-0")), 1)

	// The next sync waits for the lease to lapse, which other tests need not sit through.
	sync = shell.Start("sync", "--yes", imageDir)
	t.Parallel()
	sync.Wait(0)
	equal(t, "the domains", host.Domains(), []string{"crash-ctlplane-0", "crash-worker-0"})
	equal(t, "the volumes of two nodes and an image", len(host.Volumes()), 2*2+3)
	settledOn(t, relay, shell)

	write(`state: "absent"`)
	shell.Planctl(0, "sync", "--yes")
	equal(t, "the host after the teardown", host.Inventory(), nil)
}

func TestLabLibvirtHolds(t *testing.T) {
	host := harness.NewHypervisor(t)
	shell := host.Shell()
	plan := host.Preamble(harness.LibvirtURI) + plainPlan("clash", `cidr: "10.74.0.0/24"`, `site: "home", nodes: ctlplane: {}`)
	write := func(plan string) { shell.Write("plan.cue", plan) }

	write(plan)
	expectText(t, shell.Planctl(2, "sync", "--yes").Stderr, "allow its folder with --image-dir")
	write(edit(t, plan, "memoryMiB: 192", "memoryMiB: 67108864"))
	expectText(t, shell.Planctl(1, "sync", "--yes", imageDir).Stdout, "MiB of the host's memory: needs 67108864")
	equal(t, "the host after two refusals", host.Inventory(), nil)

	host.Define("define", `<domain type="qemu"><name>clash-ctlplane-0</name><title>`+host.Fleet+`</title>
		<memory unit="MiB">128</memory><os><type>hvm</type></os></domain>`)
	foreign := host.Virsh("dumpxml", "clash-ctlplane-0")
	write(plan)
	output := shell.Planctl(1, "sync", "--yes", imageDir)
	expectText(t, output.Stdout, "a domain clash-ctlplane-0 that is not the cluster's")
	expectText(t, output.Stderr, "the host offers no KVM")

	write(edit(t, plan, "memoryMiB: 192", "memoryMiB: 192, diskGiB: 1048576"))
	expectText(t, shell.Planctl(1, "diff", imageDir).Stdout, "GiB in the pool: needs 1048576")
	write(edit(t, plan, `pool: "`, `pool: "x`))
	expectText(t, shell.Planctl(2, "diff", imageDir).Stderr, "set the site's pool back")

	write(plan + `cluster: clash: state: "absent"`)
	shell.Planctl(0, "sync", "--yes")
	equal(t, "the host after the teardown", host.Inventory(), []string{"clash-ctlplane-0"})
	equal(t, "the foreign domain", host.Virsh("dumpxml", "clash-ctlplane-0"), foreign)
}

// The lab has one libvirtd, so each host is a pool of it, behind a relay of its own.
func TestLabClusterAcrossLibvirtHosts(t *testing.T) {
	host := harness.NewHypervisor(t)
	shell, relays := host.Shell(), map[string]*harness.Relay{"a": host.Relay(), "b": host.Relay()}
	host.Define("net-create", `<network><name>`+host.Fleet+`</name><bridge name="span0" stp="off"/><ip address="10.75.0.1" prefix="24">
		<dhcp><host mac="52:54:00:75:00:01" ip="10.75.0.11"/></dhcp></ip></network>`)
	plan := fmt.Sprintf("package plans\nfleet: name: %q\n", host.Fleet)
	for name, relay := range relays {
		plan += fmt.Sprintf("site: %s: libvirt: {uri: %q, pool: %q}\n", name, relay.URI, host.Fleet+name)
	}
	plan += plainPlan("span", `existing: "bridge:span0"`, `site: "a"
		nodes: ctlplane: {site: "b", ready: tcp: 6443, pins: "span-ctlplane-0": {mac: "52:54:00:75:00:01", address: "10.75.0.11"}}
		nodes: worker: {}`)
	sync := func(status int, plan string, more ...string) harness.Output {
		t.Helper()
		shell.Write("plan.cue", plan)
		return shell.Planctl(status, append([]string{"sync", "--yes", imageDir}, more...)...)
	}
	expectPool := func(node, site string) {
		t.Helper()
		expectText(t, host.Virsh("domblklist", node), "/"+host.Fleet+site+"/")
	}

	sync(0, plan)
	name, err := host.GuestFile("10.75.0.11", "/etc/hostname")
	equal(t, "the host name at the pinned address", fmt.Sprint(name, err), "span-ctlplane-0\n<nil>")
	expectPool("span-ctlplane-0", "b")
	expectPool("span-worker-0", "a")
	settledOn(t, relays["a"], shell)

	relays["b"].Cut()
	before := relays["a"].Writes()
	expectText(t, sync(2, plan).Stdout, "neither there nor gone until site b answers")
	equal(t, "the writes while a host does not answer", relays["a"].Writes(), before)
	relays["b"].Restore()

	// The host with the record burns down.
	relays["a"].Cut()
	host.Virsh("destroy span-worker-0; undefine span-worker-0; secret-undefine " + host.Records()[0])
	expectText(t, sync(2, plan).Stderr, "cannot reach libvirt")
	plan = edit(t, plan, `site: "a"`, `site: "b"`) + "site: a: libvirt: lost: true\n"
	sync(1, plan)
	equal(t, "the domains before the approval", host.Domains(), []string{"span-ctlplane-0"})
	sync(0, plan, "--approve", shell.Document(1, "diff", imageDir).Cluster("span").Digest)
	expectPool("span-worker-0", "b")

	sync(0, plan+`cluster: span: state: "absent"`)
	equal(t, "the domains and records after the teardown", append(host.Domains(), host.Records()...), nil)
}
