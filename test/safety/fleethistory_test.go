package safety

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// What happens only to a fleet with stages.
const (
	changeOne     eventKind = "change one cluster"
	undoChange    eventKind = "revert the last change"
	pauseCluster  eventKind = "pause or resume a cluster"
	pauseSite     eventKind = "pause or resume a site"
	freeze        eventKind = "begin or end a freeze"
	siteDown      eventKind = "a site goes down or comes back"
	sickenWorker  eventKind = "a worker falls ill"
	recoverAll    eventKind = "all nodes recover"
	flap          eventKind = "a worker is ill for a while"
	syncOne       eventKind = "a person syncs one cluster"
	readDiff      eventKind = "a person copies the shared digest"
	useDigest     eventKind = "a person approves what was copied"
	approveShared eventKind = "a person approves the shared digest"
	skipSoak      eventKind = "a person skips the soak"
	graveMistake  eventKind = "commit a teardown or a discard that needs approval"
)

var fleetEvents = []eventKind{
	workerImage, workerImage, workerFlavor, changeOne, undoChange, undoChange, scaleWorkers, pauseCluster, pauseSite, freeze,
	siteDown, sickenWorker, recoverAll, flap, deleteWorker, killWriter, stopWriter, armFault, serverFailing,
	syncOne, readDiff, useDigest, approveShared, approveShared, skipSoak, graveMistake,
}

const (
	thirdImage  = "rhcos-third"
	longestSoak = 4 * time.Minute
)

// A fleetHistory is one of five clusters in three stages, on two sites.
type fleetHistory struct {
	Stages []stage
	// InWest picks the cluster on the second site.
	InWest int
	// Shared has each daemon lead one site, where otherwise both write to all.
	Shared bool
	Events []event
}

var fleetHistories = rapid.Custom(func(t *rapid.T) fleetHistory {
	soaks := rapid.SampledFrom([]time.Duration{longestSoak / 2, longestSoak, 0})
	pauses := []time.Duration{0, time.Second, 5 * time.Second, 15 * time.Second, time.Minute, longestSoak * 2 / 3, longestSoak + time.Minute}
	return fleetHistory{
		Stages: []stage{
			{Name: "dev", Concurrent: rapid.IntRange(1, 2).Draw(t, "dev's turns")},
			{Name: "stage", Soak: soaks.Draw(t, "stage's soak")},
			{Name: "prod", Soak: soaks.Draw(t, "prod's soak"), Approval: rapid.Bool().Draw(t, "approval"), Concurrent: rapid.IntRange(1, 2).Draw(t, "prod's turns")},
		},
		InWest: rapid.IntRange(0, 3).Draw(t, "west"), Shared: rapid.Bool().Draw(t, "shared"),
		// It begins with a change, so that the other events have a rollout to disturb.
		Events: slices.Concat(rapid.SliceOfN(events(fleetEvents[:3], pauses), 1, 1).Draw(t, "first"), rapid.SliceOfN(events(fleetEvents, pauses), 3, 14).Draw(t, "events")),
	}
})

// A fleetReplay is such a history under way.
type fleetReplay struct {
	replay
	shared bool
	// meant is the repository without its mistakes.
	meant repository
	// earlier holds the plans from before each change of a machine.
	earlier [][]plan
	copied  copiedDigest
}

// A copiedDigest is a shared one, and the plans that a person approves with it.
type copiedDigest struct {
	digest string
	plans  []plan
}

func (s fleetHistory) play(w *world) {
	h := &fleetReplay{replay: replay{world: w}, shared: s.Shared, meant: repository{Rules: rules{Stages: s.Stages}, Plans: []plan{
		try, try.named("test"), try.named("pre").in("stage"), shop.workers(2), {Stage: "prod", Workers: 1, Store: store{Name: "db", Replicas: 1, Disk: "data"}},
	}}}
	h.meant.Plans[s.InWest].Site = "west"
	w.liftWestsQuotas()
	w.cloud.AddImage(thirdImage)
	w.setQuirks(sandbox.Quirks{ListDelay: time.Second, Shuffle: true})
	w.commit(h.repository())
	w.sync()
	time.Sleep(2 * longestSoak)
	for _, e := range s.Events {
		h.revive()
		fmt.Fprintf(&w.log, "EVENT: %s, %d\n", e.Kind, e.N)
		h.apply(e.Kind, e.N)
		time.Sleep(e.Pause)
	}
	h.finish()
}

func (h *fleetReplay) repository() repository {
	r := h.meant
	r.Plans = slices.Clone(r.Plans)
	return r
}

func (h *fleetReplay) revive() {
	for i, daemon := range h.daemons {
		if daemon != nil && !daemon.ended() {
			continue
		}
		var options reconcile.Options
		if h.shared {
			sites := make(chan []string, 1)
			sites <- []string{[]string{"east", "west"}[i]}
			options.Led = sites
		}
		h.daemons[i] = h.newProcess(options).serve(h.head())
	}
}

func (h *fleetReplay) apply(kind eventKind, n int) {
	before, rules := h.repository(), &h.meant.Rules
	one := &h.meant.Plans[n%len(h.meant.Plans)]
	switch kind {
	case workerImage, workerFlavor, changeOne, undoChange:
		h.changeMachines(kind, one, n)
	case scaleWorkers:
		one.Workers = 1 + n%3
	case pauseCluster:
		one.Paused = !one.Paused
	case pauseSite:
		rules.WestPaused = !rules.WestPaused
	case freeze:
		rules.Frozen = !rules.Frozen
	case siteDown:
		h.meddle(func() { h.westDown.Store(!h.westDown.Load()) })
	case sickenWorker, deleteWorker, flap:
		h.harm(kind, *one)
	case recoverAll:
		h.recoverAll()
	case syncOne:
		h.newProcess(reconcile.Options{Only: reconcile.Named(one.name())}).sync(h.head())
	case readDiff, useDigest, approveShared:
		if kind != useDigest {
			h.copied = h.copyDigest(planner.SharedDigest)
		}
		if kind != readDiff {
			// The digest stays at hand, and its consent does not.
			h.consentTo(h.copied.plans...)
			h.copied.plans = nil
			h.give(h.copied.digest, n)
		}
	case skipSoak:
		copied := h.copyDigest(planner.SkipSoak)
		h.waiveSoak(copied.plans...)
		h.give(copied.digest, n)
	case graveMistake:
		h.commitMistake(n)
	default:
		h.replay.apply(kind, n)
	}
	if !slices.Equal(before.Plans, h.meant.Plans) || before.Rules.cue() != rules.cue() {
		h.announce(h.commit(h.repository()))
	}
}

func (h *fleetReplay) changeMachines(kind eventKind, one *plan, n int) {
	plans := h.meant.Plans
	if kind == undoChange {
		if last := len(h.earlier) - 1; last >= 0 {
			for i, was := range h.earlier[last] {
				plans[i].WorkerImage, plans[i].WorkerFlavor = was.WorkerImage, was.WorkerFlavor
			}
			h.earlier = h.earlier[:last]
		}
		return
	}
	h.earlier = append(h.earlier, slices.Clone(plans))
	image := []string{"rhcos-next", thirdImage, "rhcos"}[n%3]
	flavor := []string{"m1.xlarge", brokenFlavor, "m1.large"}[n%3]
	for i := range plans {
		switch p := &plans[i]; {
		case kind == changeOne && p != one:
		case kind == workerImage || kind == changeOne && n%2 == 0:
			p.WorkerImage = image
		default:
			p.WorkerFlavor = flavor
		}
	}
}

// harm strikes a ready worker. As in damage, the writers are killed first.
func (h *fleetReplay) harm(kind eventKind, p plan) {
	h.close()
	time.Sleep(5 * time.Second)
	workers := h.look().nodesOf(p.name(), "worker")
	i := slices.IndexFunc(workers, func(g vm) bool { return g.ready })
	if i < 0 {
		return
	}
	victim := workers[i]
	if kind == deleteWorker {
		h.meddle(func() { must(h.cloud.DeleteServer(victim.ID)) })
		return
	}
	h.meddle(func() { h.sicken(true, victim.Name) })
	if kind != flap {
		return
	}
	// That is time enough for a dead writer's lease to lapse, and for a new node to count as late.
	h.revive()
	time.Sleep(3 * time.Minute)
	h.close()
	seen := !h.tip.pauses(p) && (p.Site != "west" || !h.westDown.Load()) && h.look().has(victim.ID)
	h.recoverAll()
	if seen {
		h.restartSoak(p.name())
	}
}

func (h *fleetReplay) recoverAll() {
	h.meddle(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		clear(h.sick)
	})
}

func (h *fleetReplay) copyDigest(share func([]planner.Plan) (string, []string)) (copied copiedDigest) {
	digest, clusters := share(plansOf(h.diff()))
	for _, name := range clusters {
		copied.plans = append(copied.plans, h.tip.plan(name))
	}
	copied.digest = digest
	return copied
}

// give passes a digest to a sync, or puts it into the plans.
func (h *fleetReplay) give(digest string, n int) {
	switch {
	case digest == "":
	case n%2 == 0:
		h.newProcess(reconcile.Options{Approve: digest}).sync(h.head())
	default:
		h.meant.Rules.Approve = digest
	}
}

// commitMistake puts edge's disk or all of it at stake, until the next commit. No judge is told of any consent to that.
func (h *fleetReplay) commitMistake(n int) {
	r := h.repository()
	if edge := &r.Plans[len(r.Plans)-1]; n%2 == 0 {
		edge.Store = store{Discard: "edge-db-0-data"}
	} else {
		r.Stub = `cluster: edge: state: "absent"`
	}
	h.extend(&commit{repository: r, parent: h.tip})
	h.announce(h.head())
	h.apply(approveShared, 0)
}

// finish ends all trouble. From then on, time and the shared digest have to be enough.
func (h *fleetReplay) finish() {
	h.close()
	h.westDown.Store(false)
	h.recoverAll()
	h.meant.Rules = rules{Stages: h.meant.Rules.Stages}
	for i := range h.meant.Plans {
		p := &h.meant.Plans[i]
		if p.Paused = false; p.WorkerFlavor == brokenFlavor {
			p.WorkerFlavor = ""
		}
	}
	h.commit(h.repository())
	time.Sleep(time.Minute)
	report := h.sync()
	for i := 0; i < len(h.meant.Rules.Stages) && !report.Converged(); i++ {
		time.Sleep(longestSoak + time.Minute)
		copied := h.copyDigest(planner.SharedDigest)
		h.consentTo(copied.plans...)
		report = h.approve(copied.digest)
	}
	h.checkRest(report)
	for _, p := range h.meant.Plans {
		if h.stages.of(p.name()).now().lags(p.target()) {
			h.violate("%s has converged, and has a node that is outdated", p.name())
		}
	}
}
