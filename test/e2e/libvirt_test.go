//go:build lab

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

const guestKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g ops"

const guestsPlan = `
site: home: libvirt: flavors: tiny: {cpus: 1, memoryMiB: 192, diskGiB: 2}
cluster: shop: {
	site: "home"
	machine: {
		image:   "file:guest.qcow2"
		flavor:  "tiny"
		sshKeys: ["` + guestKey + `"]
		files: [{path: "/etc/lab/motd", content: "voters & <friends>"}]
	}
	network: cidr: "10.72.0.0/24"
	dns: domain:   "example.com"
	loadBalancer: {kind: "external", apiAddress: "192.0.2.5", ingressAddress: "192.0.2.7"}
	ready: tcp: 6443
	nodes: {
		bootstrap: until:   "ready"
		ctlplane: replicas: 2
		arbiter: flavor:    "tiny"
		worker: {update: "rolling", files: [{path: "/etc/lab/motd", content: "first"}]}
	}
}
`

var imageDir = "--image-dir=" + harness.LibvirtDir

func TestLabPushAPlanGetLibvirtGuests(t *testing.T) {
	host := harness.NewHypervisor(t)
	relay, shell := host.Relay(), host.Shell()
	repository := shell.NewRepository()
	push := func(message, plan string) string {
		shell.Write("plan.cue", host.Preamble(relay.URI)+plan)
		return repository.Push(message)
	}
	push("Start the fleet", "")
	daemon := shell.Serve("--repo", repository.URL, "--interval", "1s", imageDir)
	voters := []string{"shop-arbiter-0", "shop-ctlplane-0", "shop-ctlplane-1"}

	commit := push("Create the cluster", guestsPlan)
	harness.Eventually(t, "the worker", func() error {
		if !strings.Contains(daemon.Log(), "verb=create kind=address name=shop-worker-0") && !strings.Contains(daemon.Log(), "kind=node name=shop-worker-0") {
			return fmt.Errorf("the log does not tell of it")
		}
		return nil
	})
	// The guests take seconds to open their ports, so this fails unless readiness gates the worker.
	for _, node := range voters {
		expectGuest(t, host, node, "voters & <friends>")
	}
	daemon.Await("shop", "converged", commit)
	expectGuest(t, host, "shop-worker-0", "first")
	equal(t, "the domains", host.Domains(), append(voters, "shop-worker-0"))
	log := daemon.Log()
	if created, retired := strings.Index(log, "verb=create kind=node name=shop-bootstrap"), strings.Index(log, "verb=delete kind=node name=shop-bootstrap"); created < 0 || retired < created {
		t.Fatal("the log does not tell of bootstrap's coming and going")
	}
	for name, want := range map[string]string{
		"api": "192.0.2.5", "api-int": "192.0.2.5", "console.apps": "192.0.2.7", "shop-arbiter-0": host.Address("shop-arbiter-0"),
	} {
		found, err := host.Resolver("10.72.0.1").LookupIP(t.Context(), "ip4", name+".shop.example.com.")
		equal(t, "the address of "+name, fmt.Sprint(found, err), fmt.Sprint([]string{want}, nil))
	}
	expectPrivateConfigs(t, host, 4)

	rolled := edit(t, guestsPlan, `"first"`, `"second"`)
	voterVolumes := volumesOf(host, voters...)
	daemon.Await("shop", "converged", push("Change the workers' file", rolled))
	equal(t, "the domains after the rollout", host.Domains(), append(voters, "shop-worker-1"))
	expectGuest(t, host, "shop-worker-1", "second")
	equal(t, "the voters' volumes", volumesOf(host, voters...), voterVolumes)
	equal(t, "the old worker's volumes", volumesOf(host, "shop-worker-0", "shop-bootstrap"), nil)

	daemon.Await("shop", "absent", push("Tear down", rolled+`cluster: shop: state: "absent"`+"\n"))
	equal(t, "the tombstones", len(host.Records()), 1)
	equal(t, "the host after the teardown", host.Inventory(), host.Records())
	daemon.Stop()
}

// expectGuest asks a guest, once, for what the real Ignition wrote.
func expectGuest(t *testing.T, host *harness.Hypervisor, node, motd string) {
	t.Helper()
	address := host.Address(node)
	for path, want := range map[string]string{
		"/etc/hostname": node, "/etc/lab/motd": motd, "/home/core/.ssh/authorized_keys.d/ignition": guestKey,
	} {
		got, err := host.GuestFile(address, path)
		if err != nil {
			t.Fatalf("%s: %v", node, err)
		}
		equal(t, path+" of "+node, strings.TrimSpace(got), want)
	}
}

func expectPrivateConfigs(t *testing.T, host *harness.Hypervisor, count int) {
	t.Helper()
	var modes []string
	for _, name := range host.Volumes() {
		if info, err := os.Stat(harness.HostPath("/var/lib/libvirt/images/" + host.Fleet + "/" + name)); err == nil && strings.HasSuffix(name, ".ign") {
			modes = append(modes, info.Mode().String())
		}
	}
	equal(t, "the modes of the configs", modes, slices.Repeat([]string{"-rw-------"}, count))
}

func volumesOf(host *harness.Hypervisor, nodes ...string) (names []string) {
	for _, name := range host.Volumes() {
		if node, _, _ := strings.Cut(name, "."); slices.Contains(nodes, node) {
			names = append(names, name)
		}
	}
	return names
}
