package safety

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// consent is what the judge needs to tell whether a store's nodes and disks were lost with consent.
type consent struct {
	// madeBy gives the commit whose plan made each server of a store, by ID.
	madeBy map[string]*commit
	// meant names each disk that a plan with keep has made or marked, by ID, and kept those that a server has run with.
	meant, kept map[string]string
	// approved holds the plans whose held actions a person has approved.
	approved []plan
}

func newConsent() consent {
	return consent{madeBy: map[string]*commit{}, kept: map[string]string{}, meant: map[string]string{}}
}

// A sourceRecorder notes which plans a process works from. Its writes follow from its last inspection.
type sourceRecorder struct{ *process }

func (sourceRecorder) Concerns(*schema.Cluster) bool { return true }

func (sourceRecorder) Act(context.Context, planner.View, planner.Action) (bool, error) {
	return false, nil
}

func (p sourceRecorder) Inspect(_ context.Context, view planner.View) func(*planner.GuestState) {
	p.sources.Store(view.Name, cmp.Or(view.Source.Commit, view.Source.Checkout))
	return func(*planner.GuestState) {}
}

// commitFor returns the commit that its writes for a cluster follow from, or an empty one. It is called with the world locked.
func (p *process) commitFor(cluster string) *commit {
	if hash, _ := p.sources.Load(cluster); hash != nil && hash != "" {
		return p.world.commitOf(hash.(string))
	}
	return &commit{}
}

func inStore(name string) bool { return strings.HasPrefix(name, "edge-db") }

func (c *commit) edge() plan { return c.plan("edge") }

// plan returns that of a cluster, or the zero value.
func (c *commit) plan(cluster string) plan {
	if i := slices.IndexFunc(c.Plans, func(p plan) bool { return p.name() == cluster }); i >= 0 {
		return c.Plans[i]
	}
	return plan{}
}

// judgeConsent checks what one write did to the stores. It is called with the world locked.
func (w *world) judgeConsent(write string, by *commit, before, after snapshot) {
	for _, g := range after.guests {
		for _, id := range g.Volumes {
			if name, meant := w.consent.meant[id]; meant && g.Status == "ACTIVE" {
				w.consent.kept[id] = name
			}
		}
	}
	if !strings.Contains(write, "edge-db") {
		return
	}
	// A teardown inspects nothing.
	if w.tearingDown["edge"] {
		by = w.tip
	}
	w.judgeDisks(write, by)
	for _, g := range after.guests {
		i := slices.IndexFunc(before.guests, func(old vm) bool { return old.ID == g.ID })
		switch {
		case !inStore(g.Name):
		case i < 0:
			w.consent.madeBy[g.ID] = by
		case before.guests[i].alive() && !g.alive() && !w.mayDelete(by, g, before):
			w.violate("%s, from commit %d, has no consent", write, by.number)
		}
	}
}

func (w *world) judgeDisks(write string, by *commit) {
	volumes := slices.DeleteFunc(w.cloud.Inventory(), func(item sandbox.Item) bool { return item.Kind != "volume" || item.Status == "deleting" })
	for _, v := range volumes {
		made := strings.HasSuffix(write, "/volumes "+v.Name) && v.Status == "creating"
		marked := strings.Contains(write, "/volumes/"+v.Name+"/metadata")
		if (made || marked) && !by.edge().Store.Plain {
			w.consent.meant[v.ID] = v.Name
		}
	}
	for id, name := range w.consent.kept {
		if slices.ContainsFunc(volumes, func(v sandbox.Item) bool { return v.ID == id }) {
			continue
		}
		if by.edge().Store.Discard != name {
			w.violate("%s, from commit %d, loses the kept disk %s", write, by.number, name)
		}
		delete(w.consent.kept, id)
		delete(w.consent.meant, id)
	}
}

// mayDelete reports whether a commit's plans are consent to delete a node of a store.
func (w *world) mayDelete(by *commit, g vm, now snapshot) bool {
	p := by.edge()
	// A default that is written out gives the same plan.
	same := func(other plan) bool { return other.cue() == p.cue() }
	if w.tearingDown["edge"] || slices.ContainsFunc(w.consent.approved, same) {
		return true
	}
	others := slices.DeleteFunc(slices.Clone(now.guests), func(other vm) bool { return other.set != g.set || other.ID == g.ID || !other.alive() })
	if p.Absent || p.Store.Name != g.set || p.Store.Uncounted || len(others) < p.Store.Replicas {
		return false
	}
	// It takes a plan that is no older than the one that made the node, or one that says the same.
	maker := w.consent.madeBy[g.ID]
	return slices.ContainsFunc(w.commits, func(c *commit) bool { return c.number >= maker.number && same(c.edge()) })
}
