package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Proposal is one cluster's actions before the guard, which looks at all clusters together.
// Nothing changes it, so it can be kept until its view does.
type Proposal struct {
	view View
	// cluster is the plan, or a stand-in that asks for an orphan's teardown.
	cluster *schema.Cluster
	record  *providers.StoredRecord
	// start is what the steps began with, and state what they would have stored.
	start, state providers.State
	plan         Plan
	age          age
	// origin is what the record says once this plan is the cluster's.
	origin providers.Origin
	// hold stops the whole cluster.
	hold *Hold
	// keysHold and restoreHold hold each of its actions.
	keysHold, restoreHold *Hold
	// rebuilt names the new ctlplane of a restore.
	rebuilt string
	// faulty is true when the plan cannot be met on its site.
	faulty    bool
	obstacles []string
	rollouts  rolloutState
	// ailment says how the cluster is not healthy, if that ends a soak.
	ailment string
	// asleep is true when its actions only switch the VMs, and deferred words the changes that then wait.
	asleep   bool
	deferred []string
	// pausesSoak is true when the record has yet to learn that a pause ends the soak.
	pausesSoak bool
	removal    *openRemoval
	// unbuildable says of a set why it can have no new node.
	unbuildable map[*schema.NodeSet]string
}

// Propose runs the first four steps.
func Propose(view View) *Proposal {
	home := view.Home()
	cluster := view.Cluster
	if cluster == nil {
		cluster = &schema.Cluster{Name: view.Name, Site: home.Name, Hash: "orphan", PublicHash: "orphan", Absent: true, Windows: view.Fleet.Windows}
	}
	return propose(view, cluster, startingState(view, cluster, home.Record))
}

// propose runs them from a given state, which may hold an approval or a turn that the record does not yet.
func propose(view View, cluster *schema.Cluster, start providers.State) *Proposal {
	p := runSteps(view, cluster, start, nil)
	if len(p.unbuildable) > 0 {
		// Only the later steps can tell that a node would go and leave a gap.
		return runSteps(view, cluster, start, p.unbuildable)
	}
	return p
}

func runSteps(view View, cluster *schema.Cluster, start providers.State, unbuildable map[*schema.NodeSet]string) *Proposal {
	p := &Proposal{view: view, cluster: cluster, record: view.Home().Record, start: start}
	nodes := lifecycle(view, cluster, start, unbuildable)
	p.plan, p.age = nodes.status(), nodes.age
	p.plan.Usage = view.usage()
	if p.stopIfBlocked(nodes) {
		return p
	}
	if nodes.asleep {
		p.deferChanges(nodes)
		return p
	}
	sites := expand(nodes, p.knownAddresses())
	nodes.noteAPI(sites)
	nodes.askForDNS(sites)
	if p.stopIfBlocked(nodes) {
		return p
	}

	differences := &differ{nodes: nodes, attempts: nodes.state.Attempts}
	actions := slices.Clone(nodes.actions)
	for _, want := range sites {
		found := differences.diff(want)
		nodes.priceGrowth(found, want.Resources)
		actions = append(actions, nodes.planDisks(want, found)...)
	}
	actions = nodes.amendSetUpdate(actions)
	holdLostAddresses(actions)
	p.unbuildable = unbuildableSets(cluster, sites, actions)
	p.plan.Actions = order(nodes.withParts(nodes.switchover(sites, actions)))
	nodes.foretell(&p.plan)
	nodes.keepLingering(p.plan.Actions)
	nodes.installLast(p.plan.Actions)

	p.collect(nodes, sites, differences)
	p.planSoak(nodes)
	return p
}

// stopIfBlocked leaves a cluster for which nothing can be planned with the one action that says why.
func (p *Proposal) stopIfBlocked(nodes *nodePlan) bool {
	reason, why := p.clusterBlocked(nodes)
	if why != nil {
		p.state, p.hold = p.start, why
		p.plan.Actions = []Action{reportOn(p.cluster, reason, why)}
	}
	return why != nil
}

// collect takes over what the steps have found besides their actions.
func (p *Proposal) collect(nodes *nodePlan, sites []desired, differences *differ) {
	guest := p.view.Guest
	p.state, p.rollouts, p.removal = nodes.state, nodes.rollouts, nodes.removal
	p.keysHold, p.restoreHold = nodes.keysHold, nodes.restoreHold
	if nodes.rebuilt != nil {
		p.rebuilt = nodes.rebuilt.name
	}
	p.state.Attempts = openAttempts(differences.attempts, p.plan.Actions)
	p.faulty = len(nodes.faults)+len(differences.faults) > 0
	p.plan.Errors = distinct(nodes.faults, differences.faults, guest.Errors)
	p.plan.Notes = distinct(nodes.notes, differences.notes, guest.Notes)
	p.plan.Unchecked = distinct(nodes.unchecked, guest.Unchecked)
	p.plan.Retained = nodes.sortedRetained()
	p.plan.CredentialsExpire = guest.CredentialsExpire
	named, warnings := nodes.checkRequests()
	p.origin, p.plan.Warnings = p.ownOrigin(named), slices.Concat(warnings, distinct(nodes.warnings))
	for _, want := range sites {
		p.plan.Notes = append(p.plan.Notes, want.Notes...)
		p.plan.Unchecked = append(p.plan.Unchecked, want.Unchecked...)
		p.plan.Endpoints = append(p.plan.Endpoints, want.Endpoints...)
		p.obstacles = append(p.obstacles, want.Obstacles...)
		p.state.Kinds = withKinds(p.state.Kinds, want.Resources)
		if want.site.Name == p.cluster.Site && !p.cluster.Absent {
			p.state.Addresses = want.Addresses
		}
	}
}

// clusterBlocked returns why nothing at all can be planned for the cluster.
func (p *Proposal) clusterBlocked(nodes *nodePlan) (reason string, why *Hold) {
	for _, site := range p.view.Sites {
		switch record := site.Record; {
		case record == nil:
		case record.Unreadable != nil:
			return record.Unreadable.Error(), hold(HoldNoRecord, "planctl leaves a cluster alone whose record it cannot read")
		case record.Halted != "":
			return "its record says to leave it alone", hold(HoldHalted, "%s", record.Halted)
		case record.Tombstone():
		case site.Former && p.view.Cluster != nil:
			return "it runs on site " + site.Name, hold(HoldImmutable,
				"a cluster cannot move: put the site's cloud back, and tear the cluster down there or build one of another name")
		case site.Name != p.cluster.Site:
			return fmt.Sprintf("site %s -> %s", site.Name, p.cluster.Site), hold(HoldImmutable,
				"a cluster cannot move: set site back to %q, and tear it down there or build one of another name", site.Name)
		}
	}
	if p.plan.Orphan && p.view.Home().Former {
		return fmt.Sprintf("its plan and its site are gone, and it has %d nodes", len(nodes.nodes)), hold(HoldOrphan,
			`left untouched; to remove it, put the site back, and add a plan with state: "absent"`)
	}
	if p.plan.Orphan && !p.view.Fleet.Prune {
		return fmt.Sprintf("its plan is gone, and it has %d nodes", len(nodes.nodes)), hold(HoldOrphan,
			`left untouched; to remove it, add: cluster: %q: {site: %q, state: "absent"}`, p.view.Name, p.cluster.Site)
	}
	if name := p.unreachedSite(); name != "" {
		return "it has nodes on site " + name, hold(HoldImmutable, "the plans no longer lead to that host: put the site back "+
			"until its nodes have moved, with lost: true if the host is gone")
	}
	return cmp.Or(nodes.holdReason, "the plan does not fit the live cluster"), nodes.hold
}

// View returns what the proposal was made from.
func (p *Proposal) View() View { return p.view }

// pausedInPlans is false for a cluster that only its record pauses. That is a brake, and no reason for others to go past it.
func (p *Proposal) pausedInPlans() bool { return p.view.Fleet.PausedBy(p.cluster) != "" }

// isNew reports whether nothing of the cluster exists yet.
func (p *Proposal) isNew() bool {
	return !p.cluster.Absent && (p.record == nil || p.record.Tombstone()) && p.hold == nil && len(p.view.VMs()) == 0
}

func distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
