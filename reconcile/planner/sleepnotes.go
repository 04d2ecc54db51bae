package planner

import (
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

// firstKubeletLife is how long the certificates last with which OpenShift's nodes begin.
const firstKubeletLife = 24 * time.Hour

// deferChanges is the rest of the steps for a cluster that is asleep. What they find is told, and is no action.
func (p *Proposal) deferChanges(nodes *nodePlan) {
	p.asleep, p.state, p.plan.Actions, p.deferred = true, nodes.state, order(nodes.actions), nodes.deferredChanges()
	differences := &differ{nodes: nodes, attempts: nodes.state.Attempts}
	for _, want := range expand(nodes, p.knownAddresses()) {
		for _, a := range nodes.planDisks(want, differences.diff(want)) {
			if a.Kind == providers.KindStaleRecord {
				p.plan.Actions = append(p.plan.Actions, a)
			} else if a.Writes() && a.Kind != providers.KindNode && p.state.Formed {
				p.deferred = append(p.deferred, fmt.Sprint(a.Verb, " ", a.Key))
			}
		}
		p.plan.Endpoints = append(p.plan.Endpoints, want.Endpoints...)
	}
	named, warnings := nodes.checkRequests()
	p.origin, p.plan.Retained = p.ownOrigin(named), nodes.sortedRetained()
	p.plan.Warnings = slices.Concat(warnings, distinct(nodes.warnings, nodes.faults, differences.faults))
	p.plan.Errors, p.plan.Unchecked, p.plan.Notes = distinct(p.view.Guest.Errors), distinct(p.view.Guest.Unchecked), nodes.notes
	for _, site := range p.view.Sites {
		if site.Down {
			p.plan.Unchecked = append(p.plan.Unchecked, "site "+site.Name+" does not answer, so its nodes may be on or off")
		}
	}
	if p.cluster.Stopped && len(p.plan.Actions) == 0 {
		p.plan.Notes = append(p.plan.Notes, `it is powered off, as its plan says state: "stopped"`)
	} else if !p.plan.Wakes.IsZero() {
		p.plan.Notes = append(p.plan.Notes, "it sleeps until "+p.plan.Wakes.Format(timeLayout))
	}
	if len(p.deferred) > 0 {
		p.plan.Notes = append(p.plan.Notes, "this waits until it is awake: "+firstFew(p.deferred))
	}
}

// deferredChanges words those of the nodes.
func (p *nodePlan) deferredChanges() (changes []string) {
	for _, set := range p.cluster.Sets {
		if has, want := p.sizes[set.Name], p.desired(set); has != want {
			changes = append(changes, fmt.Sprintf("%s goes from %d to %d nodes", set.Name, has, want))
		}
		if outdated := filter(p.nodesOf(set.Name), (*node).differs); len(outdated) > 0 {
			changes = append(changes, fmt.Sprintf("%s changes: %s", set.Name, describe(outdated[0].changes)))
		}
	}
	for _, n := range p.nodes {
		if op := n.request.stored.Op; op == providers.ReplaceNode || op == providers.RebootNode {
			changes = append(changes, fmt.Sprint(op, " ", n.name))
		} else if n.set == nil || n.request.removes() {
			changes = append(changes, "delete "+n.name)
		}
	}
	return changes
}

// firstExpiry returns the earliest end of a certificate that is known, or zero.
func (p *nodePlan) firstExpiry() time.Time {
	first := p.view.Guest.CredentialsExpire
	for _, certificate := range p.view.Guest.Certificates {
		if first.IsZero() || certificate.Expires.Before(first) {
			first = certificate.Expires
		}
	}
	return first.UTC()
}

// warnOfExpiry looks at this sleep, or else at the next. Nothing renews a certificate meanwhile.
func (p *nodePlan) warnOfExpiry() {
	from, expires := p.view.Now, p.firstExpiry()
	if p.state.Sleep.Asleep() {
		expires = p.state.Sleep.Expires
	}
	if !p.cluster.Asleep(from) {
		from = p.cluster.Sleeps(from)
	}
	if from.IsZero() || len(p.nodes) == 0 {
		return
	}
	until := p.cluster.Wakes(from)
	if until.IsZero() {
		until = from.Add(renewalLead)
	}
	text := "a certificate of the cluster expires at " + expires.Format(timeLayout)
	switch {
	case expires.IsZero():
	case expires.Before(until):
		p.warnings = append(p.warnings, text+", before its sleep ends: wake it in time, and have that renewed")
	case p.cluster.Stopped:
		p.notes = append(p.notes, text+": wake it a month before")
	}
	oldest := slices.MinFunc(p.nodes, func(a, b *node) int { return a.vm.Created.Compare(b.vm.Created) }).vm.Created
	if end := oldest.Add(firstKubeletLife); (p.cluster.InstallsOpenShift() || p.cluster.Assets != "") && end.After(from) && end.Before(until) {
		p.warnings = append(p.warnings, "its kubelets' first certificates expire during its sleep, at "+end.UTC().Format(timeLayout)+
			": planctl approves new ones as it wakes, which takes longer")
	}
}
