package importer

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A kcli is a parameter file, read by the rules of kcli's kvirt/cluster/openshift.
type kcli struct {
	*job
	file    value
	cluster *clusterSpec
	// shared is what the nodes of all roles have.
	shared machineSpec
	// diskSize, disks and networks are for the roles that do not have their own.
	diskSize int
	disks    []volumeSpec
	networks []string
}

func readKcli(j *job, file string) {
	k := &kcli{job: j, file: j.readYAML(file, false)}
	k.checkCommand()
	k.renameMasters()
	var site *siteSpec
	site, k.cluster = j.start(cmp.Or(k.file.get("cluster").text(), "myopenshift"), k.provider())
	if site.Libvirt != nil {
		site.Libvirt.Pool = k.file.get("pool").text()
	}
	k.readShared()
	k.readSets()
	k.readInstall()
	k.readEndpoint(site)
	k.file.requireRead(kcliWanted + ", with keys such as cluster, ctlplanes and workers")
}

// renameMasters reads the keys of older releases, which kcli itself now refuses.
func (k *kcli) renameMasters() {
	for _, old := range k.file.children {
		key := strings.ReplaceAll(old.key, "master", "ctlplane")
		if key == old.key || old.path != old.key { // The path shows only a key that may be printed.
			continue
		}
		if k.file.index(key) >= 0 {
			old.failf("is the old name of %s, which the file has too; keep one", key)
		}
		old.notef("read as %s, its name since kcli dropped the word master", key)
		old.key = key
	}
}

// provider is OpenStack where the file has what only a cloud would use.
func (k *kcli) provider() string {
	keys := []string{"flavor", "flavor_bootstrap", "flavor_ctlplane", "flavor_arbiter", "flavor_worker", "public_api_ip"}
	if k.Cloud != "" || slices.ContainsFunc(keys, func(key string) bool { return k.file.peek(key).present() }) {
		return openStack
	}
	return libvirt
}

func (k *kcli) readShared() {
	k.shared.Image = k.image(k.file.get("image"))
	for _, key := range append([]value{k.file.get("pub_key")}, k.file.get("keys").items()...) {
		for _, found := range key.publicKeys() {
			if !slices.Contains(k.shared.SSHKeys, found) {
				k.shared.SSHKeys = append(k.shared.SSHKeys, found)
			}
		}
	}
	if len(k.shared.SSHKeys) == 0 {
		k.notef("kcli adds the key in ~/.ssh, and planctl does not; put it in the cluster's machine.sshKeys")
	}
	if k.Provider == libvirt && k.file.get("autostart").present() {
		k.shared.Autostart = new(k.file.get("autostart").boolean(false))
	}
	if k.Provider == openStack {
		k.cluster.Firewall, k.shared.SecurityGroups = new(false), k.file.get("securitygroups").texts()
		k.comment("firewall", "As with kcli, only securityGroups, or else the project's default group, admit traffic.\nWithout this line planctl adds groups of its own, open to those in access.")
	}
	for _, file := range k.file.get("files").items() {
		k.readFile(file)
	}

	// The lists disks and nets override the single keys.
	if disks := volumes(k.file.get("disks")); len(disks) > 0 {
		k.diskSize, k.disks = disks[0].SizeGiB, disks[1:]
	} else {
		k.diskSize = k.file.get("disk_size").count(60)
	}
	if len(k.disks) == 0 {
		k.disks = volumes(k.file.get("extra_disks"))
	}
	nets := networks(k.file.get("nets"))
	if len(nets) == 0 {
		nets = []string{cmp.Or(k.file.get("network").text(), "default")}
	}
	k.networks = nets[1:]
	if len(k.networks) == 0 {
		k.networks = networks(k.file.get("extra_networks"))
	}
	k.cluster.Network.Existing = cmp.Or(k.Network, nets[0])
}

func volumes(list value) (disks []volumeSpec) {
	for _, item := range list.items() {
		if item.kind == yaml.MappingNode {
			item = item.get("size")
		}
		disks = append(disks, volumeSpec{SizeGiB: item.count(10)})
	}
	return disks
}

func networks(list value) (names []string) {
	for _, item := range list.items() {
		if item.kind == yaml.MappingNode {
			item = item.get("name")
		}
		names = append(names, item.text())
	}
	return names
}

func (k *kcli) readFile(entry value) {
	if entry.kind != yaml.MappingNode || !entry.peek("origin").present() && !entry.peek("content").present() {
		entry.drop("only files with a content or an origin are")
		return
	}
	file := fileSpec{Path: entry.get("path").text(), Mode: "0644"}
	// kcli reads a mode as octal, whether or not it starts with a zero.
	if mode := entry.get("mode"); mode.present() {
		file.Mode = fmt.Sprintf("%04s", strings.TrimPrefix(mode.text(), "0o"))
	}
	name, content := k.secretName(k.Name, file.Path), entry.get("content")
	if entry.get("origin").present() {
		file.Source, content.consumed = secretPrefix+name, true
		entry.notef("its origin is not read; put it, with any Jinja rendered, at %s, or give source a path in the repository", inSecretsDir(name))
	} else {
		file.Source = content.toSecret(name, fileContent(content))
	}
	if strings.HasSuffix(file.Path, ".service") {
		k.shared.Units = append(k.shared.Units, fileSpec{Name: path.Base(file.Path), Source: file.Source})
	} else {
		k.shared.Files = append(k.shared.Files, file)
	}
}

// fileContent reads a text, or a list of its lines.
func fileContent(content value) string {
	if content.kind != yaml.SequenceNode {
		content.is(yaml.ScalarNode, "text; start it with |")
		return content.scalar
	}
	var text strings.Builder
	for _, line := range content.items() {
		line.is(yaml.ScalarNode, "a line of text; put quotes around it")
		text.WriteString(line.scalar + "\n")
	}
	return text.String()
}

func (k *kcli) readSets() {
	ctlplanes, workers, arbiters := k.file.get("ctlplanes").count(3), k.file.get("workers").count(0), k.file.get("arbiters").count(0)
	if arbiters > 0 && ctlplanes != 2 && ctlplanes > 0 {
		k.file.get("arbiters").notef("makes the ctlplanes 2 and not %d, as it does in kcli", ctlplanes)
		ctlplanes = 2
	}
	ctlplane := k.machine("ctlplane")
	if ctlplanes == 1 && workers == 0 && k.file.index("memory") < 0 && k.file.index("ctlplane_memory") < 0 && ctlplane.Flavor == "" {
		ctlplane.MemoryMiB = 32768
	}
	if hosts := k.file.peek("baremetal_hosts"); workers == 0 && len(hosts.children) > 0 {
		hosts.failf("makes kcli install on these hosts, and planctl makes only VMs; remove it to get VMs instead")
	}
	if inPlace, vm := k.file.get("sno").boolean(false), k.file.get("sno_vm").boolean(false); inPlace || vm || k.file.peek("kubetype").raw() == "openshift-sno" {
		k.notef("sno gives one ctlplane and no bootstrap, as it does in kcli; planctl does not boot the installer's ISO, and gives it a bootstrap node with openshift: install: true")
		k.notef("kcli names the single node %s-sno, and planctl names it %s-ctlplane-0; planctl adopt takes over a running one, which keeps its name",
			cmp.Or(k.file.peek("cluster").text(), k.Name), k.Name)
		if k.file.index("ctlplanes") >= 0 && ctlplanes > 1 {
			k.file.get("ctlplanes").notef("becomes 1, as the file is for a single node")
		}
		if arbiters > 0 {
			k.file.get("arbiters").notef("becomes 0, as the file is for a single node")
		}
		ctlplanes, arbiters = 1, 0
		if !k.file.get("sno_workers").boolean(false) && workers > 0 {
			k.file.get("workers").notef("becomes 0, as the file is for a single node; write sno_workers: true to keep the %d", workers)
			workers = 0
		}
	} else {
		k.cluster.Sets = append(k.cluster.Sets, k.bootstrap(k.machine("bootstrap")))
	}
	if ctlplanes == 2 && arbiters == 0 {
		k.cluster.Fencing = k.Fencing
		if !k.Fencing {
			k.file.get("ctlplanes").failf("2 voters lose quorum when either fails, and planctl does not run the ksushy with which kcli fences them; write 3, add arbiters: 1, or pass --fencing if the nodes have a BMC")
		}
	}
	k.cluster.Sets = append(k.cluster.Sets, setSpec{Name: "ctlplane", Replicas: &ctlplanes, Machine: ctlplane})
	if arbiters > 0 {
		k.cluster.Sets = append(k.cluster.Sets, setSpec{Name: "arbiter", Replicas: &arbiters, Machine: k.machine("arbiter")})
	}
	k.cluster.Sets = append(k.cluster.Sets, setSpec{Name: "worker", Replicas: &workers, Machine: k.machine("worker")})
}

func (k *kcli) machine(role string) machineSpec {
	m := k.shared
	if k.Provider == openStack {
		m.Flavor = k.file.first("flavor_"+role, "flavor").text()
	}
	if m.Flavor == "" {
		m.CPUs, m.MemoryMiB = k.size(role, "numcpus", 8), k.size(role, "memory", 16384)
	}
	disk := k.diskSize
	switch role {
	case "arbiter":
		disk, m.Networks = cmp.Or(k.file.get("arbiter_disk_size").count(0), disk), k.networks
	case "ctlplane", "worker":
		m.Disks = volumes(k.file.get("extra_" + role + "_disks"))
		if m.Disks == nil {
			m.Disks = k.disks
		}
		m.Networks = networks(k.file.get("extra_" + role + "_networks"))
		if m.Networks == nil {
			m.Networks = k.networks
		}
	}
	if k.Provider == openStack {
		m.RootVolume.SizeGiB = disk // kcli boots from a Cinder volume.
	} else {
		m.DiskGiB = disk
	}
	return m
}

// roleDefaults hold whatever numcpus and memory say.
var roleDefaults = map[string]int{"bootstrap_memory": 8192, "arbiter_numcpus": 2, "arbiter_memory": 8192}

// size returns a role's numcpus or memory. A role's key that is there but empty falls back to the shared one.
func (k *kcli) size(role, key string, fallback int) int {
	own := role + "_" + key
	if n := k.file.get(own).count(0); n > 0 {
		return n
	}
	if n, ok := roleDefaults[own]; ok && (k.file.index(own) < 0 || role == "arbiter") {
		return n
	}
	return k.file.get(key).count(fallback)
}

// readInstall reads the keys that kcli writes to install-config.yaml.
func (k *kcli) readInstall() {
	c := k.cluster
	c.OpenShift.Version = k.version(releaseOf(k.file.get("tag")))
	c.OpenShift.BaseDomain = cmp.Or(k.file.get("domain").text(), "karmalabs.corp")
	c.OpenShift.PullSecret.Literal = k.pullSecret(k.file.get("pull_secret"))
	if k.file.get("fips").boolean(false) {
		setExtra(c, true, "fips")
	}
	if k.file.get("techpreview").boolean(false) {
		setExtra(c, "TechPreviewNoUpgrade", "featureSet")
	}
	if kind := k.file.get("network_type").text(); kind != "" {
		setExtra(c, kind, "networking", "networkType")
	}
	if cidr := k.file.get("machine_cidr").text(); cidr != "" {
		setExtra(c, []map[string]string{{"cidr": cidr}}, "networking", "machineNetwork")
	} else {
		k.comment("network", "To install, state its CIDR in openshift.extra.networking.machineNetwork.")
	}
	if address := k.file.get("http_proxy"); address.present() {
		url := address.raw()
		if !strings.Contains(url, "://") {
			url = "http://" + url
		}
		k.setProxy(c, address, proxy{HTTP: url, HTTPS: url, Exclude: k.file.get("no_proxy").raw()})
	}
}
