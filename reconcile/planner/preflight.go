package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A quota is one limit of one place.
type quota struct{ place, name string }

// preflight holds all the creates of a cluster that does not fit into what is free, so
// that none is left half built. Clusters that exist are served before new ones.
func preflight(reviews []*review, free map[string][]providers.Amount) {
	left := map[quota]int{}
	for place, amounts := range free {
		for _, amount := range amounts {
			left[quota{place, amount.Quota}] = amount.N
		}
	}
	for _, exists := range []bool{true, false} {
		for _, r := range reviews {
			if !r.stopped && (r.record != nil) == exists {
				r.claim(left)
			}
		}
	}
}

// claim takes what the cluster's creates cost out of what is left, or holds them.
func (r *review) claim(left map[quota]int) {
	needs := r.cost()
	var shortfalls []string
	for q, need := range needs {
		if free, limited := left[q]; limited && need > free {
			shortfalls = append(shortfalls, fmt.Sprintf("%s: needs %d, %d free", q.name, need, max(free, 0)))
		}
	}
	if len(shortfalls) == 0 {
		for q, need := range needs {
			if _, limited := left[q]; limited {
				left[q] -= need
			}
		}
		return
	}
	slices.Sort(shortfalls)
	why := hold(HoldPreflight, "quota is short (%s): free some, have it raised, or ask for less", strings.Join(shortfalls, "; "))
	for i := range r.actions {
		if a := &r.actions[i]; a.Verb == Create && !a.Inside && !r.cluster.Absent && (a.Kind != KindRecord || r.isNew()) {
			a.Hold = why
		}
	}
	r.keepFront(why)
}

// holdForFault holds all but the plain deletes of a cluster whose plan cannot be met. A
// replacement waits, as nothing could take the place of what it removes.
func (r *review) holdForFault() {
	r.stopped = true
	leaving, deletes := map[string]bool{}, false
	for _, a := range r.actions {
		if a.Verb == Delete && !a.Inside {
			deletes = true
			leaving[a.Node] = leaving[a.Node] || a.Kind == providers.KindNode
		}
	}
	why := hold(HoldPreflight, "the cluster has an error")
	for i := range r.actions {
		a := &r.actions[i]
		goesOn := a.Verb == Delete && !a.Inside || a.Inside && leaving[a.Node] || a.Kind == KindRecord && deletes
		if a.Verb != Report && !goesOn {
			a.Hold = why
		}
	}
	r.keepFront(why)
}

// cost adds up the creates that will run, now or when their time comes. One that takes
// the place of an object that is still there costs nothing more.
func (r *review) cost() map[quota]int {
	replaced := map[providers.Key]bool{}
	for _, a := range r.actions {
		if a.removes {
			replaced[a.Key] = true
		}
	}
	needs := map[quota]int{}
	for _, a := range r.actions {
		willRun := !a.NeedsPerson() || a.Hold.Code == HoldBootstrap || a.Hold.Code == HoldBlocked
		if a.Verb != Create || a.Resource == nil || replaced[a.Key] || !willRun {
			continue
		}
		for _, amount := range a.Resource.Cost {
			if amount.N > 0 {
				needs[quota{r.view.site(a.Site).Place, amount.Quota}] += amount.N
			}
		}
	}
	return needs
}
