package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// order sorts actions so that each follows those it needs, and fills in After. What is
// made comes after what it needs; what is deleted, after all that used it.
func order(actions []Action) []Action {
	actions = slices.Clone(actions)
	slices.SortStableFunc(actions, readingOrder)
	needs := dependencies(actions)

	sorted := make([]Action, 0, len(actions))
	const unseen, visiting = 0, -1
	position := make([]int, len(actions)) // in sorted, from 1
	var visit func(i int)
	visit = func(i int) {
		if position[i] != unseen {
			return
		}
		position[i] = visiting
		action := actions[i]
		for _, j := range needs[i] {
			// Skipping one that is being visited breaks a cycle.
			visit(j)
			if position[j] != visiting {
				action.After = append(action.After, position[j]-1)
			}
		}
		sorted = append(sorted, action)
		position[i] = len(sorted)
	}
	for i := range actions {
		visit(i)
	}
	return sorted
}

// A part is an action's place in an install, an upgrade or a restore. It orders the diff, and holds nothing.
type part int

const (
	partCheck part = iota - 2
	partBackup
	partConfig // and all that has no part of its own
	partAssets
	partStop
	partVoters
	partAddons
	partOldVoters
	partWorkers
	partLast
)

// withParts gives each node's actions the part of that node, unless they have one.
func (p *nodePlan) withParts(actions []Action) []Action {
	for i, a := range actions {
		switch n := p.byName[a.Node]; {
		case !p.inParts || a.part != partConfig || n == nil || !n.role.Joins() && n.role != schema.RoleBootstrap:
		case n.superseded:
			actions[i].part = partOldVoters
		case n.role == schema.RoleWorker:
			actions[i].part = partWorkers
		default:
			actions[i].part = partVoters
		}
	}
	return actions
}

// readingOrder puts the cluster's own resources first, then each node with its parts,
// and deletes last.
func readingOrder(a, b Action) int {
	group := func(a Action) int {
		switch {
		case a.removes && a.Node == "":
			return 3
		case a.removes:
			return 2
		case a.Node == "":
			return 0
		}
		return 1
	}
	stem := func(a Action) string { return strings.TrimRight(a.Node, "0123456789") }
	return cmp.Or(
		int(a.part-b.part),
		group(a)-group(b),
		strings.Compare(stem(a), stem(b)),
		schema.NodeIndex(a.Node)-schema.NodeIndex(b.Node),
		strings.Compare(string(a.Kind), string(b.Kind)),
		strings.Compare(a.Name, b.Name),
	)
}

// dependencies returns, for each action, the indexes of those that come first.
func dependencies(actions []Action) [][]int {
	type siteKey struct {
		site string
		providers.Key
	}
	on, departures := map[siteKey][]int{}, map[providers.Key][]int{}
	for i, a := range actions {
		key := siteKey{a.Site, a.Key}
		on[key] = append(on[key], i)
		if vm := (providers.Key{Kind: providers.KindNode, Name: a.Node}); a.afterTraffic {
			departures[vm] = append(departures[vm], i)
		}
	}

	needs, displaced := make([][]int, len(actions)), displacedKeys(actions)
	for i, a := range actions {
		if a.Verb == Create {
			// Its predecessor has to go, and any pause to end.
			needs[i] = append(needs[i], on[siteKey{a.Site, a.Key}]...)
		}
		if a.Power == PowerOff {
			needs[i] = append(needs[i], on[siteKey{a.Site, providers.Key{Kind: KindLeadership, Name: a.Name}}]...)
		}
		if a.Verb == Create && a.Resource != nil {
			for _, j := range on[siteKey{a.Site, a.Resource.Displaces}] {
				if actions[j].removes {
					needs[i] = append(needs[i], j)
				}
			}
		}
		if a.Resource != nil && a.Writes() {
			for _, key := range a.Resource.Needs {
				for _, j := range on[siteKey{a.Site, key}] {
					if !usable(actions[j]) {
						needs[i] = append(needs[i], j)
					}
				}
			}
		}
		if a.Object != nil && (a.removes || a.Verb == Update || a.Verb == Wait && a.Node == "") {
			for _, key := range a.Object.Needs {
				if a.switchover == redirects && displaced[key] {
					continue // it has nowhere to go until that is gone
				}
				for _, j := range departures[key] {
					if !a.removes && a.Node != key.Name {
						needs[j] = append(needs[j], i)
					}
				}
				for _, j := range on[siteKey{a.Site, key}] {
					if a.removes && actions[j].marksDisk {
						needs[i] = append(needs[i], j)
					}
					// A VM leaves its balancer first, also when it is replaced.
					if actions[j].removes && (a.removes || actions[j].Verb == Delete || actions[j].Kind == providers.KindNode) {
						needs[j] = append(needs[j], i)
					}
				}
			}
		}
	}
	return needs
}

// usable reports whether others may build on the action's object without waiting for the
// action: a VM that is on serves, though it be outdated or not ready yet. So does an object
// that has yet to give up its part in the old endpoint, and a node's part whose delete is held.
func usable(a Action) bool {
	on := a.Kind == providers.KindNode && a.Object != nil && a.Object.Phase == providers.Ready
	return on || a.switchover == dismantles && a.Verb == Update || a.Verb == Delete && a.Node != "" && a.Hold != nil && !a.InGuest && isLive(a.Object)
}

// keepLingering keeps the traffic on the nodes whose set has left the plan, while their delete is held.
func (p *nodePlan) keepLingering(actions []Action) {
	for _, a := range actions {
		if n := p.byName[a.Node]; n != nil && n.lingers() && !p.cluster.Absent && a.Destroys() {
			keepTraffic(actions, a, n.hold)
		}
	}
}

// keepTraffic holds the updates that would let go of a VM whose delete is held.
func keepTraffic(actions []Action, held Action, why *Hold) {
	isIts := func(key providers.Key) bool { return key.Name == held.Name }
	for _, j := range held.After {
		user := &actions[j]
		if held.Kind == providers.KindNode && user.Verb == Update && user.Object != nil && !slices.ContainsFunc(user.Resource.Needs, isIts) {
			user.Hold = stricter(user.Hold, why)
		}
	}
}

// spreadHolds holds each action that needs a held one.
func spreadHolds(actions []Action) {
	for i := range actions {
		for _, j := range actions[i].After {
			if actions[i].Writes() {
				actions[i].Hold = stricter(actions[i].Hold, actions[j].Hold)
			}
		}
	}
}
