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

// A deed is one thing that happens in a history.
type deed string

const (
	scaleWorkers  deed = "scale workers"
	workerImage   deed = "change the workers' image"
	workerFlavor  deed = "change the workers' flavor"
	voterFlavor   deed = "change the voters' flavor"
	voterImage    deed = "change the voters' image"
	voterCount    deed = "change the number of voters"
	deleteWorker  deed = "delete a worker by hand"
	deleteVoter   deed = "delete a voter by hand"
	sickenVoter   deed = "a voter falls ill"
	killWriter    deed = "kill a writer"
	stopWriter    deed = "stop a writer"
	armFault      deed = "a fault awaits a writer"
	personSyncs   deed = "a person syncs"
	blindProbes   deed = "probes get no answer"
	expireTokens  deed = "tokens expire"
	serverFailing deed = "the cloud answers 503"
)

var deeds = append([]deed{
	scaleWorkers, workerImage, workerFlavor, voterFlavor, voterImage, voterCount, deleteWorker, deleteVoter, sickenVoter,
	killWriter, stopWriter, armFault, armFault, personSyncs, blindProbes, expireTokens, serverFailing,
}, slips...)

// An event is a deed, a number that picks its details, and the time until the next.
type event struct {
	Deed  deed
	N     int
	Pause time.Duration
}

// A story is a history as data, so that rapid can shrink it.
type story struct {
	// Built starts it when the cluster has converged, and not at its creation.
	Arbiter, Built, TearDown bool
	Events                   []event
}

var stories = rapid.Custom(func(t *rapid.T) story {
	events := rapid.Custom(func(t *rapid.T) event {
		pauses := []time.Duration{0, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute}
		return event{rapid.SampledFrom(deeds).Draw(t, "deed"), rapid.IntRange(0, 59).Draw(t, "n"), rapid.SampledFrom(pauses).Draw(t, "pause")}
	})
	return story{
		rapid.Bool().Draw(t, "arbiter"), rapid.Bool().Draw(t, "built"), rapid.Bool().Draw(t, "teardown"), rapid.SliceOfN(events, 3, 14).Draw(t, "events"),
	}
})

// soak gives the number of histories, and lets the seeds vary.
var soak = os.Getenv("PLANCTL_SOAK")

// TestRandomHistories has two daemons follow a plan that changes under them, among faults, damage and slips.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	checks, seed := "15", "1"
	if soak != "" {
		checks, seed = soak, strconv.FormatInt(time.Now().UnixNano(), 10)
	}
	for name, value := range map[string]string{"rapid.checks": checks, "rapid.seed": seed, "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(f.Value.Set(value))
		}
	}
	told := 0
	rapid.Check(t, func(rt *rapid.T) {
		// A soak meets more plans than memory should hold.
		if told++; told%200 == 0 {
			loaded.Clear()
		}
		s := stories.Draw(rt, "story")
		if w := observe(t, func(_ *testing.T, w *world) { s.tell(w) }); len(w.violations) > 0 {
			rt.Fatalf("%s\n%s", strings.Join(w.violations, "\n"), w.log.tail())
		}
	})
}

// A telling is a story under way.
type telling struct {
	*world
	plan    plan
	daemons [2]*process
	// slipped is true once anything may need approval.
	slipped bool
}

func (s story) tell(w *world) {
	h := &telling{world: w, plan: fullCluster}
	if !s.Arbiter {
		h.plan.Arbiter, h.plan.Ctlplanes = false, 3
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
		fmt.Fprintf(&w.log, "EVENT: %s, %d\n", e.Deed, e.N)
		h.happen(e.Deed, e.N)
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
	h.plan.Absent = s.TearDown
	w.commit(repository{Plans: []plan{h.plan}})
	time.Sleep(time.Minute)
	report := w.sync()
	// A person now approves what the slips have left. A stale plan may hide a further hold.
	for range 2 {
		if h.slipped && !report.Converged() {
			report = w.approve(h.digest())
		}
	}
	w.checkRest(report)
	w.checkLeaks(h.plan)
}

func (h *telling) happen(d deed, n int) {
	daemon, before := h.daemons[n%2], h.plan
	switch d {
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
	case expireTokens:
		h.cloud.ExpireTokens()
	case serverFailing:
		time.AfterFunc(5*time.Second, h.cloud.Intercept(sandbox.Times(n%4+1, ".", sandbox.Fault{Status: 503, AfterEffect: n%3 > 0})))
	default:
		h.slipped = h.slipped || d != scaleStore && d != discardDisk && d != revert
		h.slip(d, n)
	}
	if h.plan != before {
		h.announce(h.commit(repository{Plans: []plan{h.plan}}))
	}
}

func (h *telling) arm(p *process, f fault, after int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.faultAt = func(string) fault {
		if after--; after == -1 {
			return f
		}
		return ""
	}
}

// damage harms a node. No writer can answer for what breaks between its look and its
// write, so the writers are killed first. Nor can it fix two voters at once, or one of two.
func (h *telling) damage(d deed, n int) {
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
		return !voters[g.Name] || len(voters) < 3 || len(now.down("edge")) > 0 || !h.spent["edge"]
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
