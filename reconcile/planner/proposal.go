package planner

import (
	"fmt"
	"slices"
	"strings"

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
	// start is what the stages began with, and state what they would have stored.
	start, state providers.State
	plan         Plan
	age          age
	// origin is what the record says once this plan is the cluster's.
	origin providers.Origin
	// hold stops the whole cluster.
	hold *Hold
	// faulty is true when the plan cannot be met on its site.
	faulty    bool
	obstacles []string
	wantsTurn bool
	// unbuildable says of a set why it can have no new node.
	unbuildable map[*schema.NodeSet]string
}

// Propose runs the first four stages.
func Propose(view View) *Proposal {
	home := view.Home()
	cluster := view.Cluster
	if cluster == nil {
		cluster = &schema.Cluster{Name: view.Name, Site: home.Name, Hash: "orphan", PublicHash: "orphan", Absent: true, Windows: view.Fleet.Windows}
	}
	return repropose(view, cluster, startingState(view, cluster, home.Record))
}

func repropose(view View, cluster *schema.Cluster, start providers.State) *Proposal {
	d := runStages(view, cluster, start, nil)
	if len(d.unbuildable) > 0 {
		// Only the later stages can tell that a node would go and leave a gap.
		return runStages(view, cluster, start, d.unbuildable)
	}
	return d
}

func runStages(view View, cluster *schema.Cluster, start providers.State, unbuildable map[*schema.NodeSet]string) *Proposal {
	d := &Proposal{view: view, cluster: cluster, record: view.Home().Record, start: start}
	course := lifecycle(view, cluster, start, unbuildable)
	d.plan = status(course)
	d.state, d.wantsTurn, d.age = course.state, course.wantsTurn, course.age
	if reason, why := d.standstill(course); why != nil {
		d.state, d.hold, d.wantsTurn = start, why, false
		d.plan.Actions = []Action{reportOn(d.cluster, reason, why)}
		return d
	}

	sites := expand(course, d.knownAddresses())
	difference := diff(course, sites)
	holdLostAddresses(difference.actions)
	d.plan.Actions = order(course.switchover(sites, difference.actions))
	for _, a := range d.plan.Actions {
		if n := course.byName[a.Node]; n != nil && n.lingers() && !cluster.Absent && a.Destroys() {
			keepTraffic(d.plan.Actions, a, n.hold)
		}
	}
	d.unbuildable = unbuildableSets(cluster, sites, difference.actions)
	d.faulty = len(course.faults)+len(difference.faults) > 0
	d.plan.Errors = distinct(course.faults, difference.faults, view.Guest.Errors)
	d.plan.Notes = distinct(course.notes, difference.notes, view.Guest.Notes)
	d.plan.Unchecked = distinct(course.unchecked, view.Guest.Unchecked)
	d.plan.Retained = slices.SortedFunc(slices.Values(difference.retained), func(a, b RetainedDisk) int { return strings.Compare(a.Name, b.Name) })
	named, warnings := course.checkNames()
	d.origin, d.plan.Warnings = d.ownOrigin(named), warnings
	d.plan.CredentialsExpire = view.Guest.CredentialsExpire
	d.state.Attempts = difference.attempts
	for _, site := range sites {
		d.plan.Notes = append(d.plan.Notes, site.Notes...)
		d.plan.Unchecked = append(d.plan.Unchecked, site.Unchecked...)
		d.plan.Endpoints = append(d.plan.Endpoints, site.Endpoints...)
		d.obstacles = append(d.obstacles, site.Obstacles...)
		d.state.Kinds = withKinds(d.state.Kinds, site.Resources)
		if site.site.Name == cluster.Site && !cluster.Absent {
			d.state.Addresses = site.Addresses
		}
	}
	return d
}

// standstill returns why nothing at all can be planned for the cluster.
func (d *Proposal) standstill(c *nodePlan) (reason string, why *Hold) {
	for _, site := range d.view.Sites {
		switch record := site.Record; {
		case record == nil:
		case record.Unreadable != nil:
			return record.Unreadable.Error(), hold(HoldNoRecord, "planctl leaves a cluster alone whose record it cannot read")
		case record.Halted != "":
			return "its record says to leave it alone", hold(HoldHalted, "%s", record.Halted)
		case record.Tombstone():
		case site.Former && d.view.Cluster != nil:
			return "it runs on site " + site.Name, hold(HoldImmutable,
				"a cluster cannot move: put the site's cloud back, and tear the cluster down there or build one of another name")
		case site.Name != d.cluster.Site:
			return fmt.Sprintf("site %s -> %s", site.Name, d.cluster.Site), hold(HoldImmutable,
				"a cluster cannot move: set site back to %q, and tear it down there or build one of another name", site.Name)
		}
	}
	if d.plan.Orphan && d.view.Home().Former {
		return fmt.Sprintf("its plan and its site are gone, and it has %d nodes", len(c.nodes)), hold(HoldOrphan,
			`left untouched; to remove it, put the site back, and add a plan with state: "absent"`)
	}
	if d.plan.Orphan && !d.view.Fleet.Prune {
		return fmt.Sprintf("its plan is gone, and it has %d nodes", len(c.nodes)), hold(HoldOrphan,
			`left untouched; to remove it, add: cluster: %q: {site: %q, state: "absent"}`, d.view.Name, d.cluster.Site)
	}
	if name := d.unreachedSite(); name != "" {
		return "it has nodes on site " + name, hold(HoldImmutable, "the plans no longer lead to that host: put the site back "+
			"until its nodes have moved, with lost: true if the host is gone")
	}
	return "the plan does not fit the live cluster", c.hold
}

// View returns what the draft was made from.
func (d *Proposal) View() View { return d.view }

// isNew reports whether nothing of the cluster exists yet.
func (d *Proposal) isNew() bool {
	return !d.cluster.Absent && (d.record == nil || d.record.Tombstone()) && d.hold == nil && len(d.view.VMs()) == 0
}

func status(c *nodePlan) Plan {
	plan := Unobserved(c.cluster)
	plan.TornDown = c.cluster.Absent && c.view.Home().Record.Tombstone() && c.onlyKeptDisks()
	plan.Unplanned, plan.Paused = c.view.Cluster == nil, c.cluster.Paused || c.view.Fleet.Paused
	plan.Orphan = plan.Unplanned && !plan.TornDown
	plan.Absent = plan.Absent && (!plan.Orphan || c.view.Fleet.Prune && !c.view.Home().Former)
	plan.Quorum.Formed = c.state.Formed
	ready := map[string]int{}
	for _, n := range slices.SortedFunc(slices.Values(c.nodes), byIndex) {
		plan.Nodes = append(plan.Nodes, n.status())
		if n.ready() {
			ready[n.setName]++
		}
		if c.isVoter(n) || c.handover != nil && n.role == schema.RoleCtlplane {
			plan.Quorum.Voters++
			if n.ready() {
				plan.Quorum.Ready++
			}
		}
	}
	for i := range plan.Sets {
		set := &plan.Sets[i]
		set.Ready = ready[set.Name]
		if set.Role == schema.RoleBootstrap && c.state.BootstrapEnded {
			set.Desired = 0
		}
	}
	return plan
}

// Unobserved returns what can be told of a cluster from its plan alone.
func Unobserved(cluster *schema.Cluster) Plan {
	plan := Plan{Cluster: cluster.Name, Site: cluster.Site, Absent: cluster.Absent, Paused: cluster.Paused}
	for _, set := range cluster.Sets {
		status := SetStatus{Name: set.Name, Role: set.Role, Desired: set.Replicas}
		if cluster.Absent {
			status.Desired = 0
		}
		plan.Sets = append(plan.Sets, status)
	}
	return plan
}

func distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
