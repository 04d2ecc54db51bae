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

var deeds = []deed{
	scaleWorkers, workerImage, workerFlavor, voterFlavor, voterImage, voterCount, deleteWorker, deleteVoter, sickenVoter,
	killWriter, stopWriter, armFault, armFault, personSyncs, blindProbes, expireTokens, serverFailing,
}

// An event is a deed, a number that picks its details, and the time until the next.
type event struct {
	Deed  deed
	N     int
	Pause time.Duration
}

// A story is a history as data, so that rapid can shrink it.
type story struct {
	Arbiter, TearDown bool
	Events            []event
}

var stories = rapid.Custom(func(t *rapid.T) story {
	events := rapid.Custom(func(t *rapid.T) event {
		pauses := []time.Duration{0, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute}
		return event{rapid.SampledFrom(deeds).Draw(t, "deed"), rapid.IntRange(0, 59).Draw(t, "n"), rapid.SampledFrom(pauses).Draw(t, "pause")}
	})
	return story{rapid.Bool().Draw(t, "arbiter"), rapid.Bool().Draw(t, "teardown"), rapid.SliceOfN(events, 3, 14).Draw(t, "events")}
})

// soak gives the number of histories, and lets the seeds vary.
var soak = os.Getenv("PLANCTL_SOAK")

// TestRandomHistories has two daemons follow a plan that changes under them, among faults and damage.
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
	rapid.Check(t, func(rt *rapid.T) {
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
}

func (s story) tell(w *world) {
	h := &telling{world: w, plan: fullCluster}
	if !s.Arbiter {
		h.plan.Arbiter, h.plan.Ctlplanes = false, 3
	}
	w.setQuirks(sandbox.Quirks{ListDelay: time.Second, Shuffle: true})
	w.push(h.plan)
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
	h.plan.Absent = s.TearDown
	w.push(h.plan)
	time.Sleep(time.Minute)
	w.checkRest(w.sync())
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
	}
	if h.plan != before {
		// The second daemon hears of a commit late.
		revision := h.push(h.plan)
		h.daemons[0].revisions <- revision
		late := h.daemons[1].revisions
		time.AfterFunc(2*time.Second, func() { late <- revision })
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
// write, so the writers are killed first. Nor can it mend two voters at once, or one of two.
func (h *telling) damage(d deed, n int) {
	h.close()
	time.Sleep(5 * time.Second)
	h.look()
	time.Sleep(bootTime)
	now := h.look()
	victims := slices.DeleteFunc(now.guests, func(g guest) bool {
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
