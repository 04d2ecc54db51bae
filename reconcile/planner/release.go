package planner

import (
	"maps"
	"slices"
)

// A release is what some digests let one cluster do.
type release struct {
	ids       []approvalID
	skipsSoak bool
	// uses is for State.Used: the tag of the cluster's plan and that of a kind.
	uses []string
}

// approve returns a cluster as it is once it has accepted the digests that are for it. One may be
// for what another leaves held, as a diff shows that with the other accepted.
func (f *fleetSummary) approve(g *guarded) *guarded {
	if g.digest == "" && len(g.rollouts.due) == 0 {
		return g
	}
	own := readDigests(g.cluster.Approve)
	for {
		given, planned := f.given.release(g), f.planned.release(g).and(own.release(g))
		by := f.Approver
		switch {
		case given.any():
		case planned.any():
			by = f.PlanApprover
		default:
			return g
		}
		all := given.and(planned)
		next := f.check(g.accept(all, by))
		lifts := func(code HoldCode) bool {
			return slices.ContainsFunc(g.actions, func(a Action) bool {
				return a.Hold != nil && a.Hold.Code == code && slices.Contains(all.ids, a.Hold.approvalID)
			})
		}
		next.liftsBudget = g.liftsBudget || lifts(HoldBudget)
		next.overridesStale = g.overridesStale || lifts(HoldStale) || g.age == behind && lifts(HoldUnknown)
		g = next
	}
}

func (r release) and(other release) release {
	return release{slices.Concat(r.ids, other.ids), r.skipsSoak || other.skipsSoak, distinct(r.uses, other.uses)}
}

func (r release) any() bool { return len(r.ids) > 0 || r.skipsSoak }

func (d digests) release(g *guarded) (r release) {
	if len(d.whole) == 0 {
		return r
	}
	if shareable := g.shareable(); d.names(g.digest, shareable) || d.names(g.cautiousDigest(), shareable) {
		r.ids = heldApprovals(g.actions)
	}
	r.skipsSoak = d.names(g.soakDigest(), true)
	for _, kinds := range slices.Sorted(maps.Keys(d.plans)) {
		plan := g.planTag(kinds)
		if !d.plans[kinds][plan] {
			continue
		}
		held := g.heldKinds()
		for _, kind := range splitTags(kinds) {
			if len(held[kind]) > 0 && !slices.Contains(g.start.Used, plan+kind) {
				r = r.and(release{ids: held[kind], uses: []string{plan + kind}})
			}
		}
	}
	return r
}

// stillUsed forgets a digest that the plans no longer have. To add it again is another approval.
func (f *fleetSummary) stillUsed(g *guarded) []string {
	return slices.DeleteFunc(slices.Clone(g.state.Used), func(use string) bool {
		plan := use[:min(tagLength, len(use))]
		for _, d := range []digests{f.given, f.planned, readDigests(g.cluster.Approve)} {
			for _, plans := range d.plans {
				if plans[plan] {
					return false
				}
			}
		}
		return true
	})
}
