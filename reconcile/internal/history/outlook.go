package history

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An Outlook is what a writer has before it. Its writes are those that count.
type Outlook struct {
	// Plan tells one plan of the cluster from the next. It depends on no secret.
	Plan string
	providers.Provenance
	// Now is the site's time.
	Now time.Time

	// Writes is true if some will run without a person or a window, Held if some will not, and Waits if
	// anything is waited for. Unknown is true if there may be more than shows.
	Writes, Held, Waits, Unknown bool
	// Builds is true if something is made anew. A plan foresees that, so it follows from no earlier wait.
	Builds bool
	// Approves is true if an approval is about to be stored.
	Approves bool
	// UnderWay is true if the record is in the midst of something, and Rolls if that is a rollout.
	UnderWay, Rolls bool
}

// ProvenanceOf returns where a view's plan comes from. author is that of its commit.
func ProvenanceOf(source planner.Source, author string) providers.Provenance {
	unreadable := source.Commit == "" && source.Unread.Ancestry != ""
	return providers.Provenance{Commit: source.Commit, Author: clip(author), Edited: source.Edited || unreadable}
}

// Foresee returns the outlook of a plan.
func Foresee(view planner.View, plan *planner.Plan, author string) Outlook {
	o := Outlook{
		Plan: "none", Provenance: ProvenanceOf(view.Source, author), Now: toSecond(view.Now),
		Unknown: len(plan.Errors)+len(plan.Unchecked) > 0,
	}
	if view.Cluster != nil {
		o.Plan = view.Cluster.PublicHash
	}
	record := view.Home().Record
	var state providers.State
	if record != nil {
		state = record.State
	}
	var queued, retries bool
	for _, a := range plan.Actions {
		if a.State != nil && a.Hold == nil {
			o.Approves, state = o.Approves || a.State.Approvals > state.Approvals, *a.State
		}
		switch _, counts := DeedOf(a, record); {
		case !counts:
			o.Waits = o.Waits || !a.Writes() && !a.Held()
		case a.Held():
			o.Held = true
		default:
			o.Writes, queued = o.Writes || a.Hold == nil, true
			o.Builds = o.Builds || a.Verb == planner.Replace || a.Verb == planner.Create && !a.InGuest && a.Kind != providers.KindKeys
			retries = retries || a.Object != nil && a.Object.Phase == providers.Failed
		}
	}
	// A write may wait its turn behind one that is held.
	o.Writes = o.Writes || queued && (o.Waits || !o.Held)
	o.Builds = o.Builds && !retries
	bootstraps := slices.ContainsFunc(plan.Nodes, func(n planner.NodeStatus) bool {
		return n.Role == schema.RoleBootstrap && n.ID != "" && n.State != planner.NodeDeleting
	})
	o.Rolls, o.UnderWay = state.Rolling, bootstraps || underWay(state)
	return o
}

// underWay reports whether a state is one that a later write of the record ends.
func underWay(s providers.State) bool {
	return s.Rolling || s.VoterChange != nil || s.TearingDown && s.TornDown.IsZero() || s.Sleep.Asleep() && !s.Sleep.Woken.IsZero() ||
		s.Kubeadm.Change != nil || s.Kubeadm.Restore != nil || s.Install.Started && !s.Install.Complete || s.Install.Upgrade != ""
}

func toSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
