package safety

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A change takes a cluster from one plan, or from nothing, to another.
type change struct {
	name string
	from *plan
	to   plan
}

const operatorChange = "voter replacement beside an operator"

// disasters holds, by the name of a change, what strikes after a backup. That change restores the backup.
var disasters = map[string]func(*world){
	"kubeadm restore after a lost quorum":              (*world).loseQuorum,
	"kubeadm restore after the loss of every ctlplane": (*world).loseCtlplanes,
	"kubeadm restore onto an empty site":               (*world).loseSite,
}

const (
	installChange   = "OpenShift install"
	retryChange     = "OpenShift retry"
	wakeChange      = "kubeadm waking"
	autoscaleChange = "the autoscaler's delete"
	// stagedChange reaches try first, and after a soak two clusters under one digest.
	stagedChange = "rollout through stages"
	shortSoak    = 2 * time.Minute
)

// openings holds, by the name of a change, how it comes to begin in a fleet or in the middle of an install. Each returns a digest to approve, if any.
var openings = map[string]func(*world) string{
	stagedChange: func(w *world) string {
		r := rules{Stages: []stage{{Name: "dev"}, {Name: "prod", Soak: shortSoak, Approval: true}}}
		w.commit(repository{Rules: r, Plans: []plan{try, bank, shop}})
		w.sync()
		time.Sleep(shortSoak)
		next := []plan{try.newWorkerImage(), bank.newWorkerImage(), shop.newWorkerImage()}
		w.push(next...)
		r.Approve, _ = planner.SharedDigest(plansOf(w.diff()))
		w.consentTo(next...)
		w.commit(repository{Rules: r, Plans: next})
		return ""
	},
	wakeChange: func(w *world) string {
		w.build(kubeadmTrio.stopped())
		return ""
	},
	"reboot of the voters":                   asking(providers.RebootNode, "edge-ctlplane-0", "edge-ctlplane-1"),
	"reboot of a kubeadm worker":             asking(providers.RebootNode, "edge-worker-0"),
	"replacement of a voter and the workers": asking(providers.ReplaceNode, "edge-ctlplane-1", "edge-worker-0", "edge-worker-1"),
	autoscaleChange: func(w *world) string {
		w.scale(2)
		w.sync()
		w.scale(1, "edge-worker-0")
		return ""
	},
	installChange: func(w *world) string {
		w.push(shiftTrio)
		w.shift.padding = largeBootstrap
		return ""
	},
	"OpenShift assets that have expired": func(w *world) string {
		w.killedAt(sealAssets, shiftLone)
		time.Sleep(13 * time.Hour)
		return ""
	},
	retryChange: func(w *world) string {
		w.stalled(inOperators, shiftLone)
		return w.diff().Clusters[0].Digest
	},
	"OpenShift teardown in mid-install": func(w *world) string {
		w.push(shiftLone)
		w.shift.padding = largeBootstrap
		w.killedOnceAllRun(shiftLone)
		return ""
	},
}

func changes() []change {
	built := fullCluster
	installing := built.with(func(p *plan) { p.Until = "manual" })
	return []change{
		{"creation", nil, built},
		{"end of bootstrap", &installing, built},
		{"scale up", &built, built.with(func(p *plan) { p.Workers = 3 })},
		{"scale down", &built, built.with(func(p *plan) { p.Workers = 1 })},
		{"worker rollout", &built, built.with(func(p *plan) { p.WorkerImage = "rhcos-next" })},
		{"voter resize", &built, built.with(func(p *plan) { p.VoterFlavor = "m1.xlarge" })},
		{"voter replacement", &built, built.with(func(p *plan) { p.VoterImage = "rhcos-next" })},
		{operatorChange, &balancedTrio, retiring("edge-ctlplane-1")},
		{"teardown", &built, built.with(func(p *plan) { p.Absent = true })},
		{stagedChange, nil, plan{}},
		{"sleep", &trio, trio.stopped()},
		{wakeChange, &kubeadmTrio, kubeadmTrio},
		{"reboot of the voters", &trio, trio},
		{"reboot of a kubeadm worker", &kubeadmLone, kubeadmLone},
		{"replacement of a voter and the workers", &trio, trio},
		{autoscaleChange, &elastic, elastic.workers(1)},
		{"kubeadm creation", nil, kubeadmTrio},
		{"kubeadm lone ctlplane replacement", &kubeadmLone, kubeadmLone.newVoterImage()},
		{"kubeadm scale up", &kubeadmLone, kubeadmLone.workers(2)},
		{"kubeadm further recipient", &kubeadmLone, kubeadmLone.sharedKeys()},
		{"kubeadm teardown", &kubeadmLone, kubeadmLone.absent()},
		{"kubeadm upgrade", &backedLone, backedLone.at(nextMinor)},
		{"kubeadm restore after a lost quorum", &backedTrio, backedTrio},
		{"kubeadm restore after the loss of every ctlplane", &backedLone, backedLone},
		{"kubeadm restore onto an empty site", &backedLone, backedLone},
		{installChange, nil, shiftTrio},
		{"OpenShift assets that have expired", nil, shiftLone},
		{retryChange, nil, shiftLone},
		{"OpenShift upgrade", &shiftTrio, shiftTrio.asking(nextRelease)},
		{"OpenShift teardown in mid-install", nil, shiftLone.absent()},
	}
}

// stride takes a smaller sample of the changes whose runs are the longest.
func (c change) stride() int {
	switch {
	case !*long && c.to.Install:
		return len(faults)*len(faults)*(*stride) + 1
	case *stride > 1 && (c.to.Backup || c.to.Install):
		return len(faults)*(*stride) + 1
	}
	return *stride
}

// finish has a fresh process end the change. A restore or a retry needs its approval again if that was never stored.
func (c change) finish(w *world) {
	report := w.sync()
	if c.name == stagedChange && !report.Converged() {
		time.Sleep(shortSoak + time.Minute)
		report = w.sync()
	}
	unapproved := disasters[c.name] != nil && !w.kube.restoring && w.kube.restored == "" || c.name == retryChange && !w.shift.record.Install.Retrying && w.shift.record.Approvals == 0
	if unapproved && !report.Converged() {
		report = w.approve(report.Clusters[0].Digest)
	}
	w.checkRest(report)
	if slices.ContainsFunc(slices.Collect(maps.Values(w.asked)), func(stops int) bool { return stops > 0 }) {
		w.violate("a reboot that was asked for has not happened")
	}
	if disasters[c.name] != nil && !slices.Equal(w.stored(), []string{"before"}) {
		w.violate("the restored cluster has the objects %v", w.stored())
	}
}

// start runs the change in a process that meets the faults.
func (c change) start(w *world, faultAt func(write string) fault) reconcile.Report {
	if c.from != nil {
		w.push(*c.from)
		w.sync()
	}
	if c.name == operatorChange {
		w.installOperator(true)
	}
	var options reconcile.Options
	if open := openings[c.name]; open != nil {
		options.Approve = open(w)
	}
	if strike := disasters[c.name]; strike != nil {
		backup := w.backUpBetween()
		strike(w)
		w.push(c.to.restoring(backup))
		options.Approve = w.diff().Clusters[0].Digest
	} else if c.name != stagedChange {
		w.push(c.to)
	}
	// A new server shows late, so that a hasty successor would make it again.
	w.quirks.ListDelay = 2 * time.Second
	w.setQuirks(w.quirks)
	p := w.newProcess(options)
	seen := map[string]int{}
	p.faultAt = func(write string) fault {
		write = randomID.ReplaceAllString(write, "ID")
		seen[write]++
		return faultAt(fmt.Sprintf("%s #%d", write, seen[write]))
	}
	if c.name == stagedChange {
		// A sync would end where the soak begins.
		defer time.AfterFunc(3*shortSoak, p.serve(w.head()).stop).Stop()
		return p.wait()
	}
	return p.sync(w.head()).wait()
}

// Each run builds a whole cluster, so all of them take minutes. A stride that is a multiple of
// the number of faults would meet only one of them.
var (
	stride = flag.Int("stride", 23, "TestEveryStep runs one in so many pairs of a write and a fault")
	seed   = flag.Int("seed", 0, "picks which of the pairs those are")
	long   = flag.Bool("long", false, "also run the tests of OpenShift and of stages that the short run has no time for")
)

// longOnly keeps a test out of the short run. Its name has to match STEP_TESTS in the Makefile.
func longOnly(t *testing.T) {
	t.Helper()
	if !*long {
		t.Skip("make every-step runs it")
	}
}

// TestEveryStep meets the writes of each change with each fault, and has a fresh process finish.
func TestEveryStep(t *testing.T) {
	t.Logf("to repeat this sample: make every-step STRIDE=%d SEED=%d", *stride, *seed)
	for _, c := range changes() {
		t.Run(c.name, func(t *testing.T) {
			if c.to.Install && c.name != installChange || c.name == stagedChange {
				longOnly(t)
			}
			t.Parallel()
			var writes []string
			var inventory map[string]int
			inWorld(t, func(_ *testing.T, w *world) {
				c.start(w, func(write string) fault { writes = append(writes, write); return "" })
				c.finish(w)
				inventory = w.inventory()
			})
			if t.Failed() || c.to.Absent && len(inventory) > 0 {
				t.Fatalf("the undisturbed run failed, and left %v", inventory)
			}
			slices.Sort(writes)
			runs, met := 0, 0
			for i := *seed % c.stride(); i < len(writes)*len(faults); i += c.stride() {
				runs++
				if c.disturb(t, writes[i/len(faults)], faults[i%len(faults)], inventory) {
					met++
				}
			}
			t.Logf("%d writes, %d runs, %d of which met their fault", len(writes), runs, met)
			// How often the record is stored depends on timing, so a run may lack its write.
			if met*10 < runs*8 {
				t.Errorf("only %d of %d runs met their fault", met, runs)
			}
		})
	}
}

func (c change) disturb(t *testing.T, at string, f fault, inventory map[string]int) (met bool) {
	t.Run(string(f)+" "+at, func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			first := c.start(w, func(write string) fault {
				if write != at {
					return ""
				}
				met = true
				return f
			})
			switch {
			case f == partialList:
				// A newcomer that is told half the truth may hold, but must do no harm.
				w.written()
				w.sync()
				if writes := w.vmWrites(); first.Converged() && len(writes) > 0 {
					t.Errorf("a newcomer to a finished change wrote %q", writes)
				}
				time.Sleep(badListingTime)
			case !strings.HasPrefix(at, "POST servers "):
				time.Sleep(40 * time.Second) // spares most of the polls for the dead one's lease
			}
			c.finish(w)
			if have := w.inventory(); !maps.Equal(have, inventory) {
				t.Errorf("the cloud holds %v, and after an undisturbed run %v", have, inventory)
			}
		})
	})
	return met
}
