package adoption_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/adoption"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	preamble = `package plans
fleet: name: "acme"
site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}
`
	cluster = `
cluster: c: {
	site: "east", firewall: false, ready: "running", network: existing: "c"
	machine: {image: "rhcos", flavor: "m1.medium", serverGroup: "none"}
	nodes: ctlplane: replicas: 1
	nodes: worker: {replicas: 1, floatingIP: true, rootVolume: sizeGiB: 10}
}
`
)

// A world is a sandbox in which the VMs of cluster run, unmarked.
type world struct {
	*testing.T
	cloud *sandbox.Cloud
	env   clouds.Env
	plan  string
}

func newWorld(t *testing.T, edits ...string) *world {
	w := &world{T: t, cloud: sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, ActionTime: -1, VolumeTime: -1, PendingTime: -1})}
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "clouds.yaml")
	w.must(os.WriteFile(file, sandbox.CloudsYAML(server.URL), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", file)
	w.env = clouds.System()
	w.edit(append([]string{`, network: existing: "c"`, ""}, edits...)...)
	w.sync()
	w.plan = preamble
	w.must(w.release())
	w.edit(edits...)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// edit makes the plan the cluster's, with pairs of an old and a new text.
func (w *world) edit(pairs ...string) {
	w.plan = preamble + strings.NewReplacer(pairs...).Replace(cluster)
}

func (w *world) open(site *schema.Site) (providers.Provider, error) {
	return openstack.New(site, openstack.Options{Env: w.env})
}

func (w *world) revision() reconcile.Revision {
	fleet := new(load.Loader).Load(w.Context(), load.Source{FS: fstest.MapFS{"plan.cue": {Data: []byte(w.plan)}}, Dir: "."})
	if problems := fleet.Errors(); len(problems) > 0 {
		w.Fatal(problems)
	}
	return reconcile.Revision{Fleet: fleet}
}

func (w *world) job() *adoption.Job {
	job := &adoption.Job{Revision: w.revision(), Cluster: "c", Open: w.open}
	w.Cleanup(job.Close)
	return job
}

func (w *world) sync() {
	reconcile.New(reconcile.Options{Open: w.open}).Sync(w.Context(), w.revision())
}

// diff returns the actions and the notes, one a line.
func (w *world) diff() (text string) {
	for _, c := range reconcile.New(reconcile.Options{Open: w.open}).Diff(w.Context(), w.revision()).Clusters {
		for _, a := range c.Actions {
			text += fmt.Sprintln(a.Verb, a.Key, a.Reason)
		}
		text += strings.Join(c.Notes, "\n")
	}
	return text
}

func (w *world) adopt() error {
	proposal, err := w.job().Propose(w.Context())
	if err != nil || len(proposal.Refusals) > 0 {
		return errors.Join(err, errors.New(strings.Join(proposal.Refusals, "\n")))
	}
	return w.job().Adopt(w.Context(), proposal)
}

func (w *world) release() error {
	release, err := w.job().ProposeRelease(w.Context())
	if err != nil {
		return err
	}
	return w.job().Release(w.Context(), release)
}

// failing refuses the nth write of a mark during some work, and reports whether there were that many.
func (w *world) failing(n int64, work func() error) bool {
	var writes atomic.Int64
	defer w.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
		if r.IsWrite() && r.Service != sandbox.Image && writes.Add(1) == n {
			return sandbox.Fault{Status: http.StatusInternalServerError}
		}
		return sandbox.Fault{}
	})()
	err := work()
	if (err != nil) != (writes.Load() >= n) {
		w.Fatalf("with write %d of %d failing, the error is %v", n, writes.Load(), err)
	}
	return err != nil
}

func TestAnyWriteMayBeTheLast(t *testing.T) {
	w := newWorld(t)
	inventory := w.cloud.Inventory()
	leftAlone := func(n int64) {
		w.cloud.ResetRequests()
		w.sync()
		if len(w.cloud.Writes()) > 0 {
			t.Fatalf("after write %d failed, a sync wrote %v", n, w.cloud.Writes())
		}
	}
	for n, cut := int64(1), true; cut; n++ {
		cut = w.failing(n, w.adopt)
		if cut {
			leftAlone(n)
			w.must(w.adopt())
		}
		if diff := w.diff(); diff != "" {
			t.Fatalf("after write %d, the diff is:\n%s", n, diff)
		}
		if w.failing(n, w.release) {
			leftAlone(n)
			cut = true
		}
		w.plan = preamble
		w.must(w.release())
		if diff := w.diff(); diff != "" || !slices.Equal(w.cloud.Inventory(), inventory) {
			t.Fatalf("after write %d, the release left\n%v of\n%v, and the diff:\n%s", n, w.cloud.Inventory(), inventory, diff)
		}
		w.edit()
	}
}

// A daemon asks by ID for what has dropped out of a listing, and may prune what it finds.
func TestWhatIsReleasedNoLongerExists(t *testing.T) {
	w := newWorld(t)
	w.edit(`, network: existing: "c"`, "")
	w.sync()
	w.plan = preamble
	release, err := w.job().ProposeRelease(t.Context())
	w.must(err)
	provider, err := w.open(w.revision().Fleet.Sites["east"])
	w.must(err)
	check := func(want bool) {
		for _, item := range release.Items {
			if exists, err := provider.Exists(t.Context(), item.Object); exists != want || err != nil {
				t.Errorf("%s exists: %v, %v", item.Key, exists, err)
			}
		}
	}
	check(true)
	w.must(w.release())
	check(false)
	if len(release.Items) != 10 {
		t.Errorf("the cluster had %d objects", len(release.Items))
	}
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	const worker = "nodes: worker: {replicas: 1"
	for want, edits := range map[string][]string{
		"the next sync would delete some":   {worker, "nodes: worker: {replicas: 0"},
		"the voters are adopted all":        {"ctlplane: replicas: 1", "ctlplane: replicas: 3"},
		"a network of its own":              {`, network: existing: "c"`, ""},
		"does not have its first interface": {`existing: "c"`, `existing: "public"`},
		`has no VM "nobody"`:                {worker, worker + `, adopt: "c-worker-0": "nobody"`},
		"a second host of that name":        {worker, worker + `, adopt: "c-worker-1": "c-worker-0"`},
		"is given to both":                  {worker, worker + `, retire: ["c-worker-0"], adopt: {"c-worker-1": "c-worker-0", "c-worker-2": "c-worker-0"}`},
		"has no keys of one that runs":      {`ready: "running"`, `loadBalancer: kind: "external", openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull"}`},
		"a daemon that lacks this plan":     {"cluster: c:", "fleet: prune: true\ncluster: c:"},
	} {
		w.edit(edits...)
		w.cloud.ResetRequests()
		if err := w.adopt(); err == nil || !strings.Contains(err.Error(), want) || len(w.cloud.Writes()) > 0 {
			t.Errorf("want a refusal with %q and no write, got %v and %v", want, err, w.cloud.Writes())
		}
	}

	w.edit()
	shown, err := w.job().Propose(t.Context())
	w.must(err)
	w.must(w.cloud.StopServer("c-worker-0"))
	inventory := w.cloud.Inventory()
	if err := w.job().Adopt(t.Context(), shown); !errors.Is(err, adoption.ErrChanged) || !slices.Equal(w.cloud.Inventory(), inventory) {
		t.Errorf("with a VM stopped since it was shown, the error is %v and the cloud has %v", err, w.cloud.Inventory())
	}
}

func TestAnotherFleetsVMsAreRefused(t *testing.T) {
	w := newWorld(t)
	w.must(w.adopt())
	w.plan = strings.Replace(w.plan, "acme", "rival", 1)
	if err := w.adopt(); err == nil || !strings.Contains(err.Error(), "c-worker-0 belongs to cluster c of fleet acme") {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyWhatAVMMetIsCompared(t *testing.T) {
	w := newWorld(t)
	unlike := []string{"m1.medium", "m1.large", ", rootVolume: sizeGiB: 10", ""}
	w.edit(unlike...)
	w.must(w.adopt())
	w.edit(append(unlike, `serverGroup: "none"`, `serverGroup: "none", sshKeys: ["ssh-ed25519 AAAA ops"]`)...)
	if diff := w.diff(); strings.Count(diff, "\n") != 1 || !strings.Contains(diff, "c-worker-0 was adopted as it is, and is not compared with the plan's size, rootVolume") {
		t.Errorf("the diff should be two notes, and is:\n%s", diff)
	}
	w.edit(append(unlike, "rhcos", "rhcos-next")...)
	if diff := w.diff(); !strings.Contains(diff, "replace node c-worker-0 image rhcos -> rhcos-next\n") {
		t.Errorf("a new image gives the diff:\n%s", diff)
	}
}

func TestInputsLeftFromAnEarlierMarkReplaceNothing(t *testing.T) {
	w := newWorld(t)
	w.must(w.adopt())
	second := []string{"{replicas: 1,", "{replicas: 2,"}
	w.edit(append(second, `serverGroup: "none"`, `serverGroup: "none", sshKeys: ["ssh-ed25519 AAAA ops"]`)...)
	w.sync()
	// As when a person removes only the mark itself.
	restore := w.cloud.Intercept(func(r sandbox.Request) (fault sandbox.Fault) {
		if strings.Contains(r.Path, "/metadata/planctl:") {
			fault.Status = http.StatusNotFound
		}
		return fault
	})
	w.plan = preamble
	w.must(w.release())
	restore()
	w.edit(second...)
	w.must(w.adopt())
	if diff := w.diff(); len(w.cloud.Servers()) != 3 || strings.Contains(diff, "replace") {
		t.Errorf("the diff of %d servers is:\n%s", len(w.cloud.Servers()), diff)
	}
}

func TestReleaseLeavesNoTagOfAnInput(t *testing.T) {
	w := newWorld(t, `serverGroup: "none"`, `serverGroup: "none", files: [{path: "/etc/pin", content: "111111"}]`)
	for _, vm := range w.cloud.Servers() {
		if len(vm.Tags)+len(vm.Metadata) > 0 {
			t.Errorf("%s keeps %v and %v", vm.Name, vm.Tags, vm.Metadata)
		}
	}
	w.must(w.adopt())
	if diff := w.diff(); strings.Contains(diff, "replace") || strings.Contains(diff, "tags") {
		t.Errorf("after adoption the diff is:\n%s", diff)
	}
}

func TestARootVolumeGoesWithItsNodeThoughThePlanHasNone(t *testing.T) {
	w := newWorld(t)
	w.edit(", rootVolume: sizeGiB: 10", "")
	w.must(w.adopt())
	w.edit("worker: {replicas: 1, floatingIP: true, rootVolume: sizeGiB: 10}", "worker: replicas: 0")
	if diff := w.diff(); !strings.Contains(diff, "delete volume c-worker-0-root") || !strings.Contains(diff, "delete floating-ip c-worker-0") {
		t.Errorf("the diff is:\n%s", diff)
	}
}

// A disk under another's name would be deleted in its place, though the plan keeps it.
func TestEachDiskIsAdoptedUnderItsOwnName(t *testing.T) {
	disks := []string{"rootVolume: sizeGiB: 10", `disks: [{name: "data", sizeGiB: 7, keep: true}, {name: "scratch", sizeGiB: 3}]`}
	w := newWorld(t, disks...)
	proposal, err := w.job().Propose(t.Context())
	w.must(err)
	taken := map[string]string{}
	for _, match := range proposal.Matches {
		for _, disk := range match.Disks {
			taken[disk.Name] = disk.As
		}
	}
	if taken["c-worker-0-data"] != "data" || taken["c-worker-0-scratch"] != "scratch" {
		t.Errorf("the disks are adopted as %v", taken)
	}
	w.must(w.adopt())
	if diff := w.diff(); diff != "" {
		t.Errorf("the diff is:\n%s", diff)
	}

	before := w.cloud.Inventory()
	w.edit(append(disks, "nodes: worker: {", `nodes: worker: {image: "rhcos-next", update: "rolling", `)...)
	w.sync()
	for name, stays := range map[string]bool{"c-worker-0-data": true, "c-worker-0-scratch": false} {
		old := before[slices.IndexFunc(before, func(item sandbox.Item) bool { return item.Name == name })]
		if slices.ContainsFunc(w.cloud.Inventory(), func(item sandbox.Item) bool { return item.ID == old.ID }) != stays {
			t.Errorf("after the node's replacement, %s should be there: %t", name, stays)
		}
	}
}
