package capi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var _ providers.SetManager = (*inventory)(nil)

// changesOf compares a set with each revision that may have reached its nodes.
func (c *cluster) changesOf(set string, want setInputs, source string) []providers.Change {
	if c.replicas(set) == 0 && len(c.appliedInputs()) == 0 {
		return nil
	}
	for _, r := range c.applied() {
		if r.byHand() || r.inputs == nil {
			return []providers.Change{{Field: "values", From: fmt.Sprintf("revision %d, made by hand", r.number()), To: "the plan's", Effect: providers.Recreate}}
		}
		if old, found := r.inputs.Sets[set]; found {
			if changes := want.changesFrom(old); len(changes) > 0 {
				return changes
			}
			if was := r.Labels[labelSource]; was != "" && was != source {
				return []providers.Change{{Field: "the chart's source", From: schema.HashPrefix + was, To: schema.HashPrefix + source, Effect: providers.Recreate}}
			}
		}
	}
	return nil
}

// replicas is read from Cluster API's objects, so that it is true whoever set it.
func (c *cluster) replicas(set string) (n int) {
	for _, g := range c.groups {
		if g.set == set && !deleting(g.Metadata) {
			n += g.Spec.Replicas
		}
	}
	return n
}

// moves counts the nodes that an upgrade would take from one of a set's groups and give to another.
func (c *cluster) moves(set *schema.NodeSet) int {
	surplus := 0
	for _, g := range c.groups {
		if n, found := c.wanted(set, g); found {
			surplus += max(g.Spec.Replicas-n, 0)
		}
	}
	return max(surplus-max(c.replicas(set.Name)-c.size(set), 0), 0)
}

// An effect is what a write does to the nodes of a set that it neither adds nor deletes.
type effect struct {
	changes []providers.Change
	// kept names the groups that it leaves alone, and keeps counts their nodes.
	kept  []string
	keeps int
	// replaced names the others.
	replaced []string
}

// effectOn goes by the trial. Where that does not tell, any change counts as replacing all the set's nodes.
func (c *cluster) effectOn(d *desiredRelease, t *trial, set *schema.NodeSet) effect {
	declared := d.changes[set.Name]
	e := effect{changes: slices.Clone(declared)}
	for _, g := range c.groups {
		n, found := c.wanted(set, g)
		// The autoscaler may fill an empty group at any time, and that must not void an approval.
		fillable := found && (set.Autoscale != nil || n > 0 && g.bounds() != nil)
		switch name, staying := g.Metadata.Name, min(n, g.Spec.Replicas); {
		case staying == 0 && !fillable:
		case t.leaves(name, len(declared) == 0):
			e.kept, e.keeps = append(e.kept, name), e.keeps+staying
		case len(declared) == 0:
			// Somebody has edited the group, or the chart renders it otherwise than it did.
			e.changes = append(e.changes, providers.Change{Field: "the template of " + name, From: "as it is now", To: "the chart's", Effect: providers.Recreate})
			fallthrough
		default:
			e.replaced = append(e.replaced, name)
		}
	}
	if len(e.replaced) == 0 && len(e.kept) > 0 {
		for i := range e.changes {
			e.changes[i].Effect = providers.InPlace
		}
	}
	return e
}

func (inv *inventory) Sets(plan *schema.Cluster) (providers.Key, []providers.ManagedSet) {
	d := &desiredRelease{plan: plan}
	if !plan.Absent {
		d = inv.desiredOf(plan)
	}
	return releaseKey(plan.Name), inv.managedSets(d)
}

func (inv *inventory) managedSets(d *desiredRelease) []providers.ManagedSet {
	plan, c := d.plan, inv.cluster(d.plan.Name)
	busy := map[string]string{}
	for _, set := range plan.Sets {
		busy[set.Name] = ""
	}
	for _, m := range c.machines {
		busy[m.set] = ""
	}
	for _, g := range c.groups {
		busy[g.set] = cmp.Or(busy[g.set], g.busy())
	}
	delete(busy, "")
	var sets []providers.ManagedSet
	for _, name := range slices.Sorted(maps.Keys(busy)) {
		set := providers.ManagedSet{Name: name, Role: roleOf(name), Replicas: c.replicas(name), Autoscale: c.bounds(name)}
		if planned := plan.Set(name); planned != nil && !plan.Absent {
			set = c.managedSet(d, inv.trialOf(d), planned)
			set.Growth = inv.growthOf(d, planned)
		}
		set.Busy = busy[name]
		sets = append(sets, set)
	}
	return sets
}

func (c *cluster) managedSet(d *desiredRelease, t *trial, set *schema.NodeSet) providers.ManagedSet {
	e := c.effectOn(d, t, set)
	managed := providers.ManagedSet{
		Name: set.Name, Role: roleOf(set.Name), Replicas: c.replicas(set.Name), Autoscale: c.bounds(set.Name),
		Changes: e.changes, Keeps: e.keeps, Replaced: e.replaced, Kept: e.kept, Moves: c.moves(set),
	}
	if set.Autoscale != nil {
		managed.Needs = c.size(set)
	}
	return managed
}

func (inv *inventory) Drift(plan *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	d := inv.desiredOf(plan)
	e := inv.cluster(plan.Name).effectOn(d, inv.trialOf(d), set)
	isKept := func(m machine) bool {
		return m.Metadata.Name == vm.Name && (m.set == ctlplaneSet || slices.Contains(e.kept, m.Metadata.Labels[labelDeployment]))
	}
	if len(e.changes) == 0 || e.keeps > 0 && slices.ContainsFunc(inv.cluster(plan.Name).machines, isKept) {
		return nil, nil
	}
	return e.changes, nil
}
