package safety

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
)

// The judge of stages knows the plans, the servers and the guests' true health. Of a record it reads only whether the cluster
// has a turn to roll. It admits a change when such a record is stored while the earlier stages allow it, and demands an
// admission for each step of a rollout.

const (
	// newsTime is how old a writer's knowledge of another cluster may be.
	newsTime = 40 * time.Second
	// dateSlack is there as a site tells its time in whole seconds.
	dateSlack = 2 * time.Second
)

// A machine is what a node of a set is made of.
type machine struct{ set, image, flavor string }

// A target is the machines that a plan asks for.
type target struct{ ctlplane, worker machine }

func (p plan) target() target {
	return target{
		machine{"ctlplane", cmp.Or(p.VoterImage, "rhcos"), cmp.Or(p.VoterFlavor, "m1.large")},
		machine{"worker", cmp.Or(p.WorkerImage, "rhcos"), cmp.Or(p.WorkerFlavor, "m1.large")},
	}
}

func (t target) of(set string) machine {
	if set == "worker" {
		return t.worker
	}
	return t.ctlplane
}

func (t target) outdates(m machine) bool { return m != t.of(m.set) }

func (p plan) replicas(set string) int {
	if set == "worker" {
		return p.Workers
	}
	return max(p.Ctlplanes, 1)
}

// A standing is how a cluster truly stood from some time on.
type standing struct {
	from     time.Time
	machines map[machine]bool
	// ill is true with a node that will not become ready, and unready also with one that boots or is missing.
	ill, unready, stopped, unreachable bool
	// calmSince is when it last gained or lost a kind of machine, or had trouble that a daemon has seen.
	calmSince time.Time
}

func (s standing) lags(t target) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.machines)), t.outdates)
}

// progress is what the judge remembers of a cluster.
type progress struct {
	// past ends with the present, and begins no later than newsTime ago.
	past    []standing
	hasTurn bool
	// left holds the images and flavors that it has run while a plan asked for others, each as a machine with only that.
	left map[machine]bool
	// admitted lasts as long as the turn. approved and unsoaked are a person's word, and last until their change is done.
	admitted, approved, unsoaked map[target]bool
	// refusal is why the last turn was no admission.
	refusal string
}

func (p *progress) now() *standing { return &p.past[len(p.past)-1] }

type stageJudge struct {
	// images names each by its ID.
	images   map[string]string
	clusters map[string]*progress
	// stored is the record that the write under judgement has stored, if any.
	stored *providers.Record
}

func (j *stageJudge) of(cluster string) *progress {
	if j.clusters[cluster] == nil {
		j.clusters[cluster] = &progress{
			past: []standing{{}}, left: map[machine]bool{}, admitted: map[target]bool{}, approved: map[target]bool{}, unsoaked: map[target]bool{},
		}
	}
	return j.clusters[cluster]
}

func (j *stageJudge) noteRecord(body []byte, response *http.Response) {
	var image struct {
		Record string `json:"planctl_record"`
	}
	if response == nil || response.StatusCode >= http.StatusBadRequest || json.Unmarshal(body, &image) != nil {
		return
	}
	if record, err := providers.DecodeRecord([]byte(image.Record)); err == nil {
		j.stored = &record
	}
}

func (j *stageJudge) machineOf(g vm) machine { return machine{g.set, j.images[g.ImageID], g.Flavor} }

// nodesOf returns a cluster's live servers, of the sets that have a target.
func (c snapshot) nodesOf(cluster string, sets ...string) []vm {
	return slices.DeleteFunc(slices.Clone(c.guests), func(g vm) bool { return g.cluster != cluster || !g.alive() || !slices.Contains(sets, g.set) })
}

// noteStandings is called with the world locked, whenever a standing may have changed.
func (w *world) noteStandings(now snapshot) {
	for _, p := range w.tip.Plans {
		progress, nodes := w.stages.of(p.name()), now.nodesOf(p.name(), "ctlplane", "worker")
		last := *progress.now()
		next := standing{
			from: time.Now(), calmSince: last.calmSince, machines: map[machine]bool{},
			unready: now.readyWorkers(p.name()) < p.Workers, stopped: len(nodes) > 0, unreachable: p.Site == "west" && w.westDown.Load(),
		}
		for _, g := range nodes {
			next.machines[w.stages.machineOf(g)] = true
			next.ill = next.ill || w.sick[g.ID] || g.Flavor == brokenFlavor
			next.unready, next.stopped = next.unready || !g.ready, next.stopped && g.Status == "SHUTOFF"
		}
		if !maps.Equal(next.machines, last.machines) {
			next.calmSince = next.from
		}
		progress.past = append(progress.past, next)
		progress.forget()
	}
}

// forget drops the standings that no writer can still believe in.
func (p *progress) forget() {
	for len(p.past) > 1 && time.Since(p.past[1].from) > newsTime {
		p.past = p.past[1:]
	}
}

// judgeStages checks one write. It is called with the world locked.
func (w *world) judgeStages(write string, writer *process, before, after snapshot) {
	j := &w.stages
	stored := j.stored
	j.stored = nil
	if len(w.tip.Rules.Stages) == 0 {
		return
	}
	for _, g := range after.guests {
		if j.images[g.ImageID] == "" && !before.has(g.ID) {
			j.images[g.ImageID] = writer.commitFor(g.cluster).plan(g.cluster).target().of(g.set).image
		}
	}
	w.noteStandings(after)
	for _, p := range w.tip.Plans {
		by := writer.commitFor(p.name())
		switch p = by.plan(p.name()); {
		case p.Stage == "" || p.Absent:
		case stored != nil && stored.Cluster == p.name():
			w.judgeTurn(by, p, stored.Rolling)
		case j.rolls(write, p, before, after):
			w.judgeStep(write, by, p)
		}
	}
}

// rolls reports whether a write is a step of a rollout: it makes a node beyond the count, or resizes one, or takes a ready
// one that is outdated and needed. A scale-up, a scale-down and a repair are none of those.
func (j *stageJudge) rolls(write string, p plan, before, after snapshot) bool {
	for _, set := range []string{"ctlplane", "worker"} {
		were, are := before.nodesOf(p.name(), set), after.nodesOf(p.name(), set)
		if len(are) > max(len(were), p.replicas(set)) && strings.HasPrefix(write, "POST servers ") {
			return true
		}
		for _, g := range were {
			taken := write == "DELETE servers/"+g.Name && len(were) <= p.replicas(set) && g.ready
			if p.target().outdates(j.machineOf(g)) && (taken || write == "POST servers/"+g.Name+"/action resize") {
				return true
			}
		}
	}
	return false
}

func (w *world) judgeStep(write string, by *commit, p plan) {
	progress := w.stages.of(p.name())
	switch {
	case by.Rules.Frozen:
		w.violate("%s, from commit %d, rolls in a freeze", write, by.number)
	case by.pauses(p):
		w.violate("%s, from commit %d, rolls a paused cluster", write, by.number)
	case by.Rules.Stages[by.rank(p)].Approval && !progress.approved[p.target()]:
		w.violate("%s, from commit %d, rolls without approval", write, by.number)
	case !progress.admitted[p.target()]:
		w.violate("%s, from commit %d, rolls though %s", write, by.number, cmp.Or(progress.refusal, "that change has had no turn"))
	}
}

// judgeTurn takes note of a record that has been stored.
func (w *world) judgeTurn(by *commit, p plan, hasTurn bool) {
	progress, wanted := w.stages.of(p.name()), p.target()
	for m := range progress.now().machines {
		for i, part := range m.parts() {
			progress.left[part] = progress.left[part] || part != wanted.of(m.set).parts()[i]
		}
	}
	hadTurn := progress.hasTurn
	if !hasTurn {
		progress.hasTurn, progress.refusal = false, ""
		clear(progress.admitted)
		if hadTurn && !progress.now().lags(wanted) {
			delete(progress.approved, wanted)
			delete(progress.unsoaked, wanted)
		}
		return
	}
	if progress.refusal = w.refusal(by, p); progress.refusal == "" {
		progress.admitted[wanted] = true
	}
	progress.hasTurn = true
}

func (m machine) parts() [2]machine {
	return [2]machine{{set: m.set, image: m.image}, {set: m.set, flavor: m.flavor}}
}

// reverts reports whether all that a change brings is what the cluster has left, or what its turn has admitted already.
func (p *progress) reverts(t target) bool {
	for m := range p.now().machines {
		for i, part := range t.of(m.set).parts() {
			underWay := slices.ContainsFunc(slices.Collect(maps.Keys(p.admitted)), func(a target) bool { return a.of(m.set).parts()[i] == part })
			if part != m.parts()[i] && !p.left[part] && !underWay {
				return false
			}
		}
	}
	return true
}

// refusal says why the earlier stages do not admit a cluster's change now, if they do not.
func (w *world) refusal(by *commit, p plan) string {
	progress, soak := w.stages.of(p.name()), by.Rules.Stages[by.rank(p)].Soak
	reverts := progress.reverts(p.target())
	if reverts && (progress.hasTurn || slices.ContainsFunc(progress.past, func(s standing) bool { return s.unready })) {
		return ""
	}
	if reverts || progress.unsoaked[p.target()] {
		soak = 0
	}
	for _, earlier := range by.Plans {
		if earlier.Absent || by.rank(earlier) >= by.rank(p) || by.pauses(earlier) {
			continue
		}
		past := w.stages.of(earlier.name()).past
		if !slices.ContainsFunc(past, func(s standing) bool { return s.objection(earlier, soak) == "" }) {
			return earlier.name() + " " + past[len(past)-1].objection(earlier, soak)
		}
	}
	return ""
}

// objection says why a cluster in this standing holds the later stages, if it does.
func (s standing) objection(p plan, soak time.Duration) string {
	switch calm := time.Since(s.calmSince); {
	case s.unreachable:
		return "is unknown"
	case s.stopped:
	case s.lags(p.target()):
		return "has not taken its own change"
	case s.ill:
		return "is not healthy"
	case calm < soak-dateSlack:
		return fmt.Sprintf("has soaked for %s of %s", calm, soak)
	}
	return ""
}

func (c *commit) rank(p plan) int {
	return slices.IndexFunc(c.Rules.Stages, func(s stage) bool { return s.Name == p.Stage })
}

func (c *commit) pauses(p plan) bool { return p.Paused || p.Site == "west" && c.Rules.WestPaused }

// meddle makes a change to the world, and lets the judge see it.
func (w *world) meddle(change func()) {
	change()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteStandings(w.snapshot())
}

// restartSoak tells the judge that a daemon has seen a cluster's trouble, which ends now.
func (w *world) restartSoak(cluster string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stages.of(cluster).now().calmSince = time.Now()
}

// consentTo tells the judge that a person approves the changes which some plans ask for.
func (w *world) consentTo(plans ...plan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range plans {
		w.stages.of(p.name()).approved[p.target()] = true
	}
}

// waiveSoak tells it that a person lets them skip their soak.
func (w *world) waiveSoak(plans ...plan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range plans {
		w.stages.of(p.name()).unsoaked[p.target()] = true
	}
}
