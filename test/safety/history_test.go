package safety

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
)

// An eventKind is one thing that happens in a history.
type eventKind string

const (
	scaleWorkers  eventKind = "scale workers"
	workerImage   eventKind = "change the workers' image"
	workerFlavor  eventKind = "change the workers' flavor"
	voterFlavor   eventKind = "change the voters' flavor"
	voterImage    eventKind = "change the voters' image"
	voterCount    eventKind = "change the number of voters"
	deleteWorker  eventKind = "delete a worker by hand"
	deleteVoter   eventKind = "delete a voter by hand"
	sickenVoter   eventKind = "a voter falls ill"
	killWriter    eventKind = "kill a writer"
	stopWriter    eventKind = "stop a writer"
	armFault      eventKind = "a fault awaits a writer"
	personSyncs   eventKind = "a person syncs"
	blindProbes   eventKind = "probes get no answer"
	expireTokens  eventKind = "tokens expire"
	serverFailing eventKind = "the cloud answers 503"
	askOfNode     eventKind = "a person asks for a reboot or a replacement, or withdraws that"
	brake         eventKind = "a person pauses or resumes"
	switchCluster eventKind = "the cluster is stopped or started"
)

var eventKinds = append([]eventKind{
	scaleWorkers, workerImage, workerFlavor, voterFlavor, voterImage, voterCount, deleteWorker, deleteVoter, sickenVoter,
	killWriter, stopWriter, armFault, armFault, personSyncs, blindProbes, expireTokens, serverFailing, askOfNode, askOfNode, brake, switchCluster,
}, gitEvents...)

// An event is a kind, a number that picks its details, and the time until the next.
type event struct {
	Kind  eventKind
	N     int
	Pause time.Duration
}

func events(kinds []eventKind, pauses []time.Duration) *rapid.Generator[event] {
	return rapid.Custom(func(t *rapid.T) event {
		return event{rapid.SampledFrom(kinds).Draw(t, "kind"), rapid.IntRange(0, 59).Draw(t, "n"), rapid.SampledFrom(pauses).Draw(t, "pause")}
	})
}

// A history is data, so that rapid can shrink it.
type history struct {
	// Built starts it when the cluster has converged, and not at its creation.
	Arbiter, Built, TearDown bool
	Events                   []event
	// Operator has the cluster add its members itself.
	Operator bool
	// Kubeadm makes it such a cluster, which has no operator.
	Kubeadm bool
	// Install has planctl install OpenShift instead. Only a soak has time for that.
	Install bool
}

var histories = rapid.Custom(func(t *rapid.T) history {
	install, kinds := soak != "" && rapid.IntRange(0, 3).Draw(t, "install") == 3, eventKinds
	if install {
		kinds = slices.Concat(eventKinds, shiftEvents)
	}
	events := events(kinds, []time.Duration{0, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute})
	return history{
		rapid.Bool().Draw(t, "arbiter"), rapid.Bool().Draw(t, "built"), rapid.Bool().Draw(t, "teardown"), rapid.SliceOfN(events, 3, 14).Draw(t, "events"),
		rapid.Bool().Draw(t, "operator"), rapid.IntRange(0, 2).Draw(t, "distribution") == 2, install,
	}
})

// soak gives the number of histories, and lets the seeds vary.
var soak = os.Getenv("PLANCTL_SOAK")

var fleetsOnly = flag.Bool("fleets", false, "TestRandomHistories plays only fleets with stages")

// TestRandomHistories has two daemons follow plans that change under them, among faults, damage and mistakes in Git.
// Some histories are of one cluster with all its parts, and some of a fleet with stages.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	checks, rapidSeed := "15", "1"
	if soak != "" {
		checks, rapidSeed = soak, strconv.FormatInt(time.Now().UnixNano(), 10)
	}
	for name, value := range map[string]string{"rapid.checks": checks, "rapid.seed": rapidSeed, "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(f.Value.Set(value))
		}
	}
	played := 0
	rapid.Check(t, func(rt *rapid.T) {
		// A soak meets more plans than memory should hold.
		played++
		if played%200 == 0 {
			loaded.Clear()
		}
		var play func(*world)
		if *fleetsOnly || rapid.IntRange(0, 4).Draw(rt, "subject") == 4 {
			play = fleetHistories.Draw(rt, "fleet history").play
		} else {
			play = histories.Draw(rt, "history").play
		}
		if w := observe(t, func(_ *testing.T, w *world) { play(w) }); len(w.violations) > 0 {
			rt.Fatalf("%s\n%s", strings.Join(w.violations, "\n"), w.log.tail())
		}
	})
}

// A replay is a history under way.
type replay struct {
	*world
	plan    plan
	daemons [2]*process
	// mistaken is true once anything may need approval.
	mistaken bool
}

func (s history) play(w *world) {
	h := &replay{world: w, plan: fullCluster}
	if !s.Arbiter {
		h.plan.Arbiter, h.plan.Ctlplanes = false, 3
	}
	switch {
	case s.Install:
		h.plan.Install, h.plan.Until = true, "kubernetes"
	case s.Kubeadm:
		h.plan.Kubeadm, h.plan.Bootstrap = true, false
	case s.Operator:
		w.installOperator(len(s.Events)%2 == 0)
	}
	w.setQuirks(sandbox.Quirks{ListDelay: time.Second, Shuffle: true})
	// The cluster was torn down once, so a reset or a stale checkout can lead to such a plan.
	w.extend(&commit{repository: repository{Plans: []plan{h.plan.absent()}}})
	h.plan.Store = firstStore
	w.push(h.plan)
	if s.Built {
		w.sync()
	}
	for _, e := range s.Events {
		for i, daemon := range h.daemons {
			if daemon == nil || daemon.ended() {
				h.daemons[i] = w.serve()
			}
		}
		fmt.Fprintf(&w.log, "EVENT: %s, %d\n", e.Kind, e.N)
		h.apply(e.Kind, e.N)
		time.Sleep(e.Pause)
	}

	w.close()
	w.blind.Store(false)
	clear(w.sick)
	if h.plan.WorkerFlavor == brokenFlavor {
		h.plan.WorkerFlavor = ""
	}
	if len(w.servers("rim-")) > 0 {
		w.violate("a renamed cluster was built a second time")
	}
	h.plan.Absent, h.plan.Stopped = s.TearDown, false
	w.pause("edge", false)
	w.commit(repository{Plans: []plan{h.plan}})
	time.Sleep(time.Minute)
	report := w.sync()
	// A person now approves what the mistakes have left. A stale plan may hide a further hold.
	for range 2 {
		if h.mistaken && !report.Converged() {
			report = w.approve(h.digest())
		}
	}
	w.checkRest(report)
	w.checkLeaks(h.plan)
}

func (h *replay) apply(d eventKind, n int) {
	daemon, before := h.daemons[n%2], h.plan
	if h.failsInstall(d) {
		return
	}
	switch d {
	case askUpgrade, upgradeByHand, machineConfig, renewPointers:
		h.applyInShift(d)
	case scaleWorkers:
		h.plan.Workers = n % 5
	case workerImage:
		h.plan.WorkerImage = []string{"rhcos", "rhcos-next"}[n%2]
	case workerFlavor:
		h.plan.WorkerFlavor = []string{"m1.large", "m1.xlarge", brokenFlavor}[n%3]
	case voterFlavor:
		h.plan.VoterFlavor = []string{"m1.large", "m1.xlarge"}[n%2]
	case voterImage:
		h.plan.VoterImage = []string{"rhcos", "rhcos-next"}[n%2]
	case voterCount:
		// The simulated etcd is founded by the first plan's voters.
		if !h.plan.Arbiter && len(h.servers("edge-worker")) > 0 {
			h.plan.Ctlplanes = 3 + n%2*2
		}
	case deleteWorker, deleteVoter, sickenVoter:
		h.damage(d, n)
	case killWriter:
		daemon.kill()
	case stopWriter:
		daemon.stop()
	case armFault:
		h.arm(daemon, faults[n%len(faults)], n/len(faults))
	case personSyncs:
		h.newProcess(reconcile.Options{}).sync(h.head())
	case blindProbes:
		h.blind.Store(n%2 == 0)
	case askOfNode:
		h.askAtRandom(n)
	case brake:
		h.pause("edge", n%2 == 0)
	case switchCluster:
		h.plan.Stopped = !h.plan.Stopped
	case expireTokens:
		h.cloud.ExpireTokens()
	case serverFailing:
		time.AfterFunc(5*time.Second, h.cloud.Intercept(sandbox.Times(n%4+1, ".", sandbox.Fault{Status: 503, AfterEffect: n%3 > 0})))
	default:
		h.mistaken = h.mistaken || d != scaleStore && d != discardDisk && d != revert
		h.applyInGit(d, n)
	}
	if h.plan != before {
		h.announce(h.commit(repository{Plans: []plan{h.plan}}))
	}
}

func (h *replay) arm(p *process, f fault, after int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.faultAt = func(string) fault {
		after--
		if after == -1 {
			return f
		}
		return ""
	}
}

// damage harms a node. No writer can answer for what breaks between its look and its
// write, so the writers are killed first. Nor can it fix two voters at once, or one of two.
func (h *replay) damage(d eventKind, n int) {
	h.close()
	time.Sleep(5 * time.Second)
	h.look()
	time.Sleep(bootTime)
	now := h.look()
	victims := slices.DeleteFunc(now.guests, func(g vm) bool {
		if d == deleteWorker {
			return g.set != "worker" || !g.ready
		}
		voters := now.voters["edge"]
		return !voters[g.Name] || len(voters) < 3 || len(now.down("edge")) > 0 || h.plan.Bootstrap && !h.bootstrapEnded["edge"]
	})
	if len(victims) == 0 {
		return
	}
	if victim := victims[n%len(victims)]; d == sickenVoter {
		h.sicken(true, victim.Name)
	} else {
		must(h.cloud.DeleteServer(victim.ID))
	}
}

// The last sync of this history reads the Nodes just before OpenShift's last reboot ends, and the pools just after.
func TestARebootThatEndsBetweenTwoReadsIsNoFault(t *testing.T) {
	scenario(t, nil, func(_ *testing.T, w *world) {
		history{Arbiter: true, Built: true, Install: true, Events: []event{
			{machineConfig, 3, time.Second}, {revert, 44, 300 * time.Millisecond}, {brake, 36, time.Minute},
		}}.play(w)
	})
}
