package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A disruptive change is a replacement, a resize or an upgrade. It is told by what differs on the site, and not by
// the plan's hash, so that none can pass for another whatever has caused it.

const (
	// revertLimit is how long going back to a value counts as a revert, and mostReplaced how many are kept.
	revertLimit  = 30 * 24 * time.Hour
	mostReplaced = 32
)

// upkeep names the changes that come from no plan. Like a repair, they wait for no stage.
var upkeep = []string{fieldCertificates, fieldPin}

// A disruption is one field of one set that such a change gives another value. The strings are hashes.
type disruption struct {
	from, to string
	// alike is the same for all sets and clusters whose field gets this value.
	alike string
	// stray is true for a node that was made with another value than its set's oldest, as by a scale-up ahead of
	// the rollout. rejoins is true if the change gives it the oldest's.
	stray, rejoins bool
}

// disruptionsOf returns those among a set's changes. set is empty for what concerns the whole cluster.
func disruptionsOf(set string, changes ...providers.Change) (all []disruption) {
	for _, change := range changes {
		if from, to := change.Values(); !slices.Contains(upkeep, change.Field) {
			hash := func(set, value string) string { return shortHash(approvalDigits, set, change.Field, value) }
			all = append(all, disruption{from: hash(set, from), to: hash(set, to), alike: hash("", to)})
		}
	}
	return all
}

// disruptionsOfNode returns those of an outdated node.
func (p *nodePlan) disruptionsOfNode(n *node) (all []disruption) {
	oldest := p.oldestOf(n.set)
	for _, change := range n.changes {
		for _, d := range disruptionsOf(n.setName, change) {
			own, first := inputOf(n.vm, change.Field), inputOf(oldest, change.Field)
			_, to := change.Values()
			d.stray = first != "" && own != first && oldest.Created.Before(n.vm.Created)
			d.rejoins = d.stray && first == to
			all = append(all, d)
		}
	}
	return all
}

// oldestOf returns the oldest VM of a set that has one.
func (p *nodePlan) oldestOf(set *schema.NodeSet) *providers.Object {
	if p.oldest[set] == nil {
		for _, n := range p.nodesOf(set.Name) {
			if n.vm != nil && n.vm.ID != "" && (p.oldest[set] == nil || n.vm.Created.Before(p.oldest[set].Created)) {
				p.oldest[set] = n.vm
			}
		}
	}
	return p.oldest[set]
}

func inputOf(vm *providers.Object, field string) string {
	if i := slices.IndexFunc(vm.Mark.Inputs, func(in schema.Input) bool { return in.Field == field }); i >= 0 {
		return vm.Mark.Inputs[i].Value
	}
	return ""
}

// A rolloutState is how far a cluster's disruptive changes have got.
type rolloutState struct {
	// due holds all that the plan calls for.
	due []disruption
	// asked holds those that lack only their window and their turn. Each group, such as a set's, passes a gate by itself.
	asked map[string][]disruption
	// underWay is true when something has its turn, and wantsTurn when something lacks nothing else.
	underWay, wantsTurn bool
}

// The groups besides the sets', whose names have no blank. That of upkeep is empty, and so passes any gate.
const (
	wholeCluster = "whole cluster"
	upkeepGroup  = "all upkeep"
)

func (r rolloutState) allAsked() (all []disruption) {
	for _, group := range slices.Sorted(maps.Keys(r.asked)) {
		all = append(all, r.asked[group]...)
	}
	return all
}

func withDisruptions(list, more []disruption) []disruption {
	for _, d := range more {
		if !slices.Contains(list, d) {
			list = append(list, d)
		}
	}
	return list
}

// noteDue takes note of a change before anything can hold it.
func (p *nodePlan) noteDue(change []disruption) {
	p.rollouts.due = withDisruptions(p.rollouts.due, change)
}

// askToRoll returns a hold until a change has its window and its turn. Only the guard can give it that.
func (p *nodePlan) askToRoll(group string, change []disruption) *Hold {
	r := &p.rollouts
	fresh := notAdmitted(p.state, change)
	admitted := p.state.Rolling && len(fresh) == 0
	if r.underWay = r.underWay || admitted; !admitted {
		r.asked[group] = withDisruptions(r.asked[group], fresh)
	}
	// A cluster that has to wait again gives its turn back, unless its last rollout may have failed.
	p.rolls = p.rolls || admitted || slices.ContainsFunc(p.nodes, (*node).unhealthy)
	if why := windowHold(p.cluster, p.view); why != nil || admitted {
		return why
	}
	r.wantsTurn = true
	return hold(HoldRollout, "waits for its turn to roll")
}

func isAdmitted(state providers.State, d disruption) bool {
	return state.Rolling && slices.Contains(state.Admitted, d.to)
}

func notAdmitted(state providers.State, change []disruption) []disruption {
	return slices.DeleteFunc(slices.Clone(change), func(d disruption) bool { return isAdmitted(state, d) })
}

// keepTurn gives the cluster's turn back unless there is a reason to keep it.
func (p *nodePlan) keepTurn(reason bool) {
	if p.state.Rolling = p.state.Rolling && reason; !p.state.Rolling {
		p.state.Admitted = nil
	}
}

// recentlyReplaced returns the values to which the cluster can be reverted.
func (p *Proposal) recentlyReplaced() []providers.ReplacedValue {
	return slices.DeleteFunc(slices.Clone(p.start.Replaced), func(v providers.ReplacedValue) bool { return p.view.Now.Sub(v.At) > revertLimit })
}

func indexOfValue(values []providers.ReplacedValue, value string) int {
	return slices.IndexFunc(values, func(v providers.ReplacedValue) bool { return v.Value == value })
}

// reverts reports whether a change does nothing but go back to values that the cluster has lately had.
func (p *Proposal) reverts(change []disruption) bool {
	replaced := p.recentlyReplaced()
	return len(change) > 0 && !slices.ContainsFunc(change, func(d disruption) bool { return !d.rejoins && indexOfValue(replaced, d.to) < 0 })
}

// admit returns the proposal as it is once the cluster has a turn for a change.
func (p *Proposal) admit(change []disruption) *Proposal {
	state := p.start
	state.Rolling, state.Admitted, state.Replaced = true, nil, p.replacedAfter(change)
	for _, d := range p.rollouts.due {
		if slices.Contains(change, d) || isAdmitted(p.start, d) {
			state.Admitted = with(state.Admitted, d.to)
		}
	}
	return propose(p.view, p.cluster, state)
}

// replacedAfter returns the values to which the cluster can be reverted once a change has begun. Those that a revert
// undoes are not among them, nor a stray's or those of a rollout that has not ended, as any may be the bad one.
func (p *Proposal) replacedAfter(change []disruption) (values []providers.ReplacedValue) {
	before, undone := p.recentlyReplaced(), false
	for _, v := range before {
		wanted := slices.ContainsFunc(change, func(d disruption) bool { return d.to == v.Value })
		if undone = undone || wanted; wanted || !undone {
			values = append(values, v)
		}
	}
	for _, d := range change {
		if indexOfValue(before, d.to) < 0 && !d.stray && !slices.Contains(p.start.Admitted, d.from) {
			values = slices.DeleteFunc(values, func(v providers.ReplacedValue) bool { return v.Value == d.from })
			values = append(values, providers.ReplacedValue{Value: d.from, At: p.view.Now.UTC().Truncate(time.Second)})
		}
	}
	return values[max(len(values)-mostReplaced, 0):]
}
