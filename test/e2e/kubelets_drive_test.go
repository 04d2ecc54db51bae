//go:build lab

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

// The OpenStack lab boots no guest, so its user data goes to one of the libvirt lab. That takes two
// tests with a file between them, as the guest needs the CPU that even an idle OpenStack takes.

const (
	driveCluster = "drive"
	driveNode    = driveCluster + "-ctlplane-0"
	driveSubnet  = "10.94.0"
)

var driveFile = filepath.Join(os.TempDir(), "planctl-config-drive.json")

// A novaServer is what the file holds.
type novaServer struct {
	ID, Address, Endpoint string
	Boot                  harness.BootData
	// SSHKey is the private half of the plan's.
	SSHKey string
}

const drivePlan = `package plans

fleet: name: "acme"
site: lab: openstack: {cloud: "lab", externalNetwork: "public"}

cluster: ` + driveCluster + `: {
	site: "lab"
	machine: {image: "rhcos", flavor: "m1.medium", kubernetesVersion: "` + kubeVersion + `", configDrive: true, sshKeys: [%q]}
	network: cidr: "` + driveSubnet + `.0/24"
	` + labKubeadm + `
	nodes: ctlplane: replicas: 1
}
`

func TestLabKubeletsGetUserDataFromNova(t *testing.T) {
	l, project := newKubeLab(t, "nova"), harness.NewProject(t)
	shell := l.host.ProjectShell(project)
	shell.Echo = l.echo
	copyLabKubeadm(t, shell)
	shell.Write("plan.cue", fmt.Sprintf(drivePlan, l.read("ssh.pub")))
	key := filepath.Join(t.TempDir(), "age.key")
	shell.Planctl(0, "keygen", "--out", key)

	server := novaServer{SSHKey: l.read("ssh") + "\n"}
	l.job = shell.Start("sync", "--yes", "--age-key", key)
	l.await("the first ctlplane", func() error {
		servers := project.Servers()
		if len(servers) == 0 || servers[0].Status != "ACTIVE" {
			return errors.New("no server is ACTIVE")
		}
		equal(t, "the servers", namesOf(servers), []string{driveNode})
		server.ID = servers[0].ID
		return nil
	})
	l.job.Kill() // it would wait for a guest that never boots
	l.job.Wait(harness.Killed)

	server.Boot = project.BootData(server.ID)
	for _, port := range project.Inventory()["ports"] {
		switch {
		case port.DeviceID == server.ID:
			server.Address = port.FixedIPs[0].Address
		case port.Name == driveCluster+"-api":
			server.Endpoint = net.JoinHostPort(port.FixedIPs[0].Address, "6443")
		}
	}
	if server.Address == "" || server.Endpoint == "" || len(server.Boot.UserData) == 0 {
		t.Fatalf("the server has the address %q, the endpoint %q and %d bytes of user data", server.Address, server.Endpoint, len(server.Boot.UserData))
	}
	text, err := json.Marshal(server)
	l.must(err)
	l.must(os.WriteFile(driveFile, text, 0o600))
	l.logf("FIGURE %s has %d bytes of user data, for %s behind %s", driveFile, len(server.Boot.UserData), server.Address, server.Endpoint)
}

// Without <forward>, the network leads nowhere.
const driveNetwork = `<network>
  <name>%s</name><bridge name="drive0" stp="off"/>
  <ip address="` + driveSubnet + `.1" prefix="24"><dhcp><host mac="52:54:00:94:00:01" ip="%s"/></dhcp></ip>
</network>`

const driveDomain = `<domain type="qemu">
  <name>` + driveNode + `</name><uuid>%s</uuid>
  <memory unit="MiB">1536</memory><vcpu>1</vcpu><cpu mode="maximum"/>
  <os><type arch="x86_64" machine="q35">hvm</type></os><features><acpi/></features>
  <devices>
    <disk type="file"><driver type="qcow2"/><source file="%[2]s/root.qcow2"/><target dev="vda" bus="virtio"/></disk>
    <disk type="file"><driver type="raw"/><source file="%[2]s/config.iso"/><target dev="vdb" bus="virtio"/><readonly/></disk>
    <interface type="network"><mac address="52:54:00:94:00:01"/><source network="%[3]s"/><model type="virtio"/></interface>
    <serial type="pty"><log file="/var/log/libvirt/qemu/` + driveNode + `-serial.log" append="on"/></serial>
    <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>
    <controller type="usb" model="none"/><memballoon model="none"/>
  </devices>
</domain>`

func TestLabKubeletsFromAConfigDrive(t *testing.T) {
	text, err := os.ReadFile(driveFile)
	if err != nil {
		t.Fatalf("%v; run make kubernetes-user-data first", err)
	}
	l := newKubeLab(t, driveCluster)
	var server novaServer
	l.must(json.Unmarshal(text, &server))
	l.save("ssh", server.SSHKey)
	l.must(os.RemoveAll(l.path("ssh.pub")))
	l.address = func(string) string { return server.Address }

	l.stage("a guest boots from the drive", func() {
		pool, shell := "/var/lib/libvirt/images/"+l.host.Fleet, harness.NewShell(t)
		l.host.Virsh("pool-create-as", l.host.Fleet, "dir", "--target", pool, "--build")
		for path, content := range server.Boot.ConfigDrive() {
			shell.Write(path, string(content))
		}
		shell.Run(0, "genisoimage", "-quiet", "-J", "-r", "-V", "config-2", "-o", harness.HostPath(pool+"/config.iso"), ".")
		shell.Run(0, "cp", "--reflink=auto", l.image, harness.HostPath(pool+"/root.qcow2"))
		l.host.Define("net-create", fmt.Sprintf(driveNetwork, l.host.Fleet, server.Address))
		l.host.Define("create", fmt.Sprintf(driveDomain, server.ID, pool, l.host.Fleet))
	})
	l.stage("it starts the cluster", func() {
		began := time.Now()
		l.await("the API", func() error { return l.clusterInfo(server.Endpoint) })
		l.logf("FIGURE the API answers at %s after %s", server.Endpoint, elapsed(began))
		var id string
		l.await("the end of init, and the Node", func() (err error) {
			id, err = l.ssh(driveNode, "sudo ls /var/lib/planctl/kubeadm/finished >/dev/null && "+
				"sudo kubectl --kubeconfig /etc/kubernetes/admin.conf get node "+driveNode+" -o 'jsonpath={.spec.providerID}'")
			return err
		})
		equal(t, "the Node's provider ID", id, "openstack:///"+server.ID)
	})
}
