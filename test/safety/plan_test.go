package safety

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A plan is one cluster as a test edits it. The zero value is edge, with one ctlplane.
type plan struct {
	Name   string
	Absent bool
	// Full adds every kind of resource that a cluster can have.
	Full      bool
	Bootstrap bool
	Ctlplanes int
	Arbiter   bool
	Workers   int
	// The machines default to m1.large and rhcos.
	VoterFlavor, VoterImage   string
	WorkerFlavor, WorkerImage string
	// Update defaults to rolling, Ready to a probe, and Until to ready.
	Update, Ready, Until string
	// Store is a further set of workers, if it has a name.
	Store store
	// Kubeadm has planctl bring edge up itself, by default in the image's Version. SharedKeys names otherKey as a recipient too.
	Kubeadm, SharedKeys bool
	// WorkerVersion defaults to Version. Config is the text of kubeadm.config.
	Version, WorkerVersion, Config string
	// Backup gives it a folder for backups, and Restore names one of them.
	Backup  bool
	Restore string
	// Install has planctl install OpenShift on edge, by default in the Version firstRelease, and with Assets a person has
	// run the installer. Manifest names an object for planctl to add.
	Install, Assets bool
	Manifest        string
	// Stage is one of the repository's, and Site defaults to east.
	Stage, Site string
	Paused      bool
	// Stopped powers it off, and Bounds has the workers autoscaled.
	Stopped bool
	Bounds  schema.Bounds
	// More holds further fields of the cluster, in CUE.
	More string
}

// A store is a set whose nodes each have a kept disk.
type store struct {
	Name     string
	Replicas int
	// Uncounted drops the line with replicas, and Plain the one with keep.
	Uncounted, Plain bool
	Disk             string
	// Discard names a disk.
	Discard string
}

// fullCluster has two ctlplanes and an arbiter, and all that goes with them.
var fullCluster = plan{Full: true, Bootstrap: true, Ctlplanes: 2, Arbiter: true, Workers: 2}

const everyKind = `
	loadBalancer: kind: "octavia"
	dns: zone: "example.com"
	nodes: ctlplane: rootVolume: sizeGiB: 20
	undersized: true
	nodes: worker: disks: [{name: "data", sizeGiB: 1}]
`

func (p plan) name() string { return cmp.Or(p.Name, "edge") }

func (p plan) with(edit func(*plan)) plan {
	edit(&p)
	return p
}

// founders names the voters of a first creation.
func (p plan) founders() (names []string) {
	for i := range max(p.Ctlplanes, 1) {
		names = append(names, fmt.Sprintf("%s-ctlplane-%d", p.name(), i))
	}
	if p.Arbiter {
		names = append(names, p.name()+"-arbiter-0")
	}
	return names
}

func (p plan) firstEtcd() etcd {
	members := etcd{}
	for _, founder := range p.founders() {
		members[founder] = new(member)
	}
	return members
}

func (p plan) isOpenShift() bool { return p.Install || p.Assets }
func (p plan) release() string   { return cmp.Or(p.Version, firstRelease) }

func (p plan) asking(release string) plan { return p.with(func(p *plan) { p.Version = release }) }

func (p plan) cue() string {
	var b strings.Builder
	line := func(wanted bool, format string, args ...any) {
		if wanted {
			fmt.Fprintf(&b, "\t"+format+"\n", args...)
		}
	}
	update, voterImage := cmp.Or(p.Update, "rolling"), cmp.Or(p.VoterImage, "rhcos")
	line(true, `site: *"east" | string`)
	line(p.Site != "", "site: %q", p.Site)
	line(p.Stage != "", "stage: %q", p.Stage)
	line(p.Paused, "paused: true")
	line(p.Absent, `state: "absent"`)
	line(p.Kubeadm, `kubeadm: cni: "cni.yaml", protect: false, machine: kubernetesVersion: %q`, cmp.Or(p.Version, imageVersion))
	line(p.WorkerVersion != "", `nodes: worker: kubernetesVersion: %q`, p.WorkerVersion)
	line(p.Config != "", `kubeadm: config: "kubeadm.yaml"`)
	line(p.Backup, `backup: to: "/backups"`)
	line(p.Restore != "", `restore: %q`, p.Restore)
	line(p.Install, `openshift: {install: true, version: %q, pullSecret: "pull-secret.json"}`, p.release())
	line(p.Manifest != "", `openshift: manifests: ["%s.json"]`, p.Manifest)
	line(p.Assets, `assets: "assets", nodes: bootstrap: until: "kubernetes"`)
	line(p.isOpenShift(), `protect: false, loadBalancer: kind: "octavia", dns: zone: "example.com"`)
	line(p.Kubeadm || p.isOpenShift(), `ready: {kubernetes: true, timeout: "2m"}`)
	line(!p.Kubeadm && !p.isOpenShift() && p.Ready != "unstated", "ready: %s", cmp.Or(p.Ready, `{tcp: 6443, timeout: "2m"}`))
	line(p.Bootstrap, "nodes: bootstrap: until: %q", cmp.Or(p.Until, "ready"))
	line(true, "nodes: ctlplane: {replicas: %d, update: %q, image: %q, flavor: %q}",
		max(p.Ctlplanes, 1), update, voterImage, cmp.Or(p.VoterFlavor, "m1.large"))
	line(p.Arbiter, "nodes: arbiter: {update: %q, image: %q, flavor: %q}", update, voterImage, cmp.Or(p.VoterFlavor, "m1.medium"))
	line(p.Stopped && !p.Absent, `state: "stopped"`)
	line(p.Bounds.Max == 0, "nodes: worker: replicas: %d", p.Workers)
	line(p.Bounds.Max > 0, "nodes: worker: autoscale: {min: %d, max: %d}", p.Bounds.Min, p.Bounds.Max)
	line(true, "nodes: worker: {update: %q, image: %q, flavor: %q}",
		update, cmp.Or(p.WorkerImage, "rhcos"), cmp.Or(p.WorkerFlavor, "m1.large"))
	line(p.Full, "%s", everyKind)
	line(p.Full && p.Bootstrap, "nodes: bootstrap: floatingIP: true")
	s := p.Store
	line(s.Name != "", `nodes: %q: {role: "worker", image: "rhcos", flavor: "m1.medium", serverGroup: "none"}`, s.Name)
	line(s.Name != "", "nodes: %q: disks: [{name: %q, sizeGiB: 1, keep: %t}]", s.Name, s.Disk, !s.Plain)
	line(s.Name != "" && !s.Uncounted, "nodes: %q: replicas: %d", s.Name, s.Replicas)
	line(s.Discard != "", "discard: [%q]", s.Discard)
	return fmt.Sprintf("cluster: %q: {\n%s%s\n}\n", p.name(), b.String(), p.More)
}

const cniManifest = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cni", "namespace": "kube-system"}}`

const pullSecret = `{"auths": {"registry.example.com": {"auth": "dXNlcjpwYXNz"}}}` //nolint:gosec // It opens nothing.

// A repository is the plans of a fleet, each in a folder of its own.
type repository struct {
	Plans []plan
	// Fleet defaults to acme. Root holds further fields of the root folder, in CUE.
	Fleet, Root string
	Rules       rules
	// Stub is a further file in the folder of edge.
	Stub string
}

// rules are what a fleet says of the spread of a change, in a form that the judge can read.
type rules struct {
	// Stages also bring the site west.
	Stages []stage
	// Frozen covers the first month of the virtual clock.
	Frozen, WestPaused bool
	Approve            string
}

type stage struct {
	Name       string
	Soak       time.Duration
	Approval   bool
	Concurrent int
}

func (r rules) cue() string {
	var b strings.Builder
	if len(r.Stages) > 0 {
		fmt.Fprintf(&b, "%s\nsite: west: paused: %t\nfleet: stages: [\n", west, r.WestPaused)
		for _, s := range r.Stages {
			fmt.Fprintf(&b, "{name: %q, approval: %t, concurrentRollouts: %d", s.Name, s.Approval, max(s.Concurrent, 1))
			if s.Soak > 0 {
				fmt.Fprintf(&b, ", soak: %q", s.Soak)
			}
			b.WriteString("},\n")
		}
		b.WriteString("]\n")
	}
	if r.Frozen {
		b.WriteString(`fleet: freezes: [{from: "2000-01-01", to: "2000-01-31"}]` + "\n")
	}
	if r.Approve != "" {
		fmt.Fprintf(&b, "fleet: approve: %q\n", r.Approve)
	}
	return b.String()
}

const root = `package plans
fleet: name: %q
site: east: openstack: {cloud: *"lab" | string, externalNetwork: "public"}
`

// loaded keeps each fleet by its text, as evaluating CUE costs more than a whole sync.
var loaded sync.Map

func (r repository) load() *schema.Fleet {
	text := fmt.Sprintf(root, cmp.Or(r.Fleet, "acme")) + r.Rules.cue() + r.Root
	if slices.ContainsFunc(r.Plans, func(p plan) bool { return p.SharedKeys }) {
		text += fmt.Sprintf("\nfleet: recipients: [%q, %q]\n", ownKey().Recipients()[0], otherKey().Recipients()[0])
	}
	files := fstest.MapFS{"fleet.cue": {Data: []byte(text)}}
	for _, p := range r.Plans {
		files[p.name()+"/plan.cue"] = &fstest.MapFile{Data: []byte("package plans\n" + p.cue())}
		files[p.name()+"/cni.yaml"] = &fstest.MapFile{Data: []byte(cniManifest)}
		files[p.name()+"/kubeadm.yaml"] = &fstest.MapFile{Data: []byte(p.Config)}
		files[p.name()+"/pull-secret.json"] = &fstest.MapFile{Data: []byte(pullSecret)}
		if p.Manifest != "" {
			files[p.name()+"/"+p.Manifest+".json"] = &fstest.MapFile{Data: []byte(strings.Replace(cniManifest, "cni", p.Manifest, 1))}
		}
		if p.Assets {
			for name, content := range runByHand().files {
				files[p.name()+"/assets/"+name] = &fstest.MapFile{Data: content}
			}
		}
		text += p.cue() + p.Config
	}
	if r.Stub != "" {
		files["edge/stub.cue"] = &fstest.MapFile{Data: []byte("package plans\n" + r.Stub)}
		text += "\x00" + r.Stub
	}
	fleet, found := loaded.Load(text)
	if !found {
		fleet, _ = loaded.LoadOrStore(text, new(load.Loader).Load(context.Background(), load.Source{FS: files, Dir: "."}))
	}
	return fleet.(*schema.Fleet)
}
