package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A nodePlan is the outcome of the first part: what becomes of each of a cluster's nodes next.
type nodePlan struct {
	view    View
	cluster *schema.Cluster
	// state is what the record should say. It begins as what the record does say.
	state  providers.State
	age    age
	nodes  []*node
	byName map[string]*node
	// actions are those that no provider makes, such as a change of etcd's members.
	actions []Action
	notes   []string
	faults  []string
	// warnings are for the operator, and hold nothing.
	warnings []string
	// unchecked says what could not be compared with the plan.
	unchecked []string
	retained  []RetainedDisk
	// setUpdate is nil unless the site manages whole sets.
	setUpdate *setUpdate
	// hold stops the whole cluster. holdReason says what is held, if that is more than a misfit of the plan.
	hold       *Hold
	holdReason string
	// inParts is true when the actions are to be read in the order of their parts.
	inParts bool

	// keys are the cluster's, once they are known, and pin is the hash of kubeadm's CA.
	keys *clusterkeys.Keys
	pin  string
	// keysHold is why no action may run for lack of them.
	keysHold *Hold
	// newSettings are the changes of the plan's that the record has yet to take up.
	newSettings []providers.Change
	// rebuilt is the new ctlplane of a restore, and restoreHold holds all actions until that is approved.
	rebuilt     *node
	restoreHold *Hold

	// openShift is nil unless the cluster is known to run that.
	openShift *OpenShiftStatus
	// installFailed is true when another try is offered for that reason. reinstallID is the approval of another try.
	installFailed bool
	reinstallID   approvalID
	// reboots is why no node is taken down while OpenShift reboots them. upgradeDue is true until it has taken up the plan's version.
	reboots    *Hold
	upgradeDue bool

	// firstCreation is true until a voter has started, or with kubeadm until the first has made the CAs.
	firstCreation bool
	// removal is set if a voter's removal begins, or begins anew, in this pass.
	removal *openRemoval
	// bootstrapHold is why bootstrap does not end although the plan says so.
	bootstrapHold *Hold
	// sizes counts the nodes that each set has, by its name, but for those on their way out.
	sizes map[string]int
	// asleep is true when nothing is planned but the VMs' power.
	asleep bool
	// unhealthy counts the nodes of each set that are in need of repair.
	unhealthy map[*schema.NodeSet]int
	// rolls is true when a rollout keeps the cluster's turn, if it has that.
	rolls    bool
	rollouts rolloutState
	// unbuildable caches the answers of noSuccessor, and oldest those of oldestOf.
	unbuildable map[*schema.NodeSet]string
	oldest      map[*schema.NodeSet]*providers.Object
}

// lifecycle is the first step. It knows of roles, bootstrap, quorum and rollouts, and of no cloud.
//
// It takes the nodes group by group: the voters, bootstrap, each other set, and the nodes without
// a set. In each group it counts, has the rules decide, makes those wait whose turn has not
// come, and adds the nodes that are missing.
func lifecycle(view View, cluster *schema.Cluster, state providers.State, unbuildable map[*schema.NodeSet]string) *nodePlan {
	p := &nodePlan{
		view: view, cluster: cluster, state: state, age: ageOf(view, cluster),
		byName: map[string]*node{}, unhealthy: map[*schema.NodeSet]int{}, unbuildable: map[*schema.NodeSet]string{},
		oldest: map[*schema.NodeSet]*providers.Object{}, rollouts: rolloutState{asked: map[string][]disruption{}},
	}
	maps.Copy(p.unbuildable, unbuildable)
	p.nodes, p.faults = listNodes(view, cluster)
	for _, n := range p.nodes {
		p.byName[n.name] = n
	}
	if !cluster.Absent {
		p.state.TearingDown, p.state.TornDown = false, time.Time{}
		p.planProtection()
	}
	if manager, ok := view.Home().Expander.(providers.SetManager); ok {
		p.planManaged(manager)
		return p
	}
	if cluster.Absent {
		p.decide(p.nodes)
		p.dropKeys("teardown")
		return p
	}

	p.takeRequests()
	p.countNodes()
	p.planCounts()
	if p.asleep = p.planSleep(); p.asleep {
		return p
	}
	p.state.Endpoint = EndpointOf(cluster)
	p.state.Endpoint.RetiredLB = retiredLB(view, cluster)
	p.checkRoles()
	p.checkMinimums()
	p.planInstall()
	if p.planReinstall() {
		return p
	}
	p.planOpenShiftUpgrade()
	if !cluster.HasKeys() {
		p.state.Keys, p.state.API = providers.KeysReference{}, providers.API{}
		p.dropKeys("the plan has neither kubeadm nor openshift.install")
	}
	restores := p.planRestore()
	if !restores {
		p.planKubeadm()
		p.clearAfterRestore()
		p.planVoters()
		p.planSettingsChange()
	}
	p.noteNoBackup()
	workersWait := p.planBootstrap()
	for _, set := range cluster.Sets {
		if !set.Voter && set.Role != schema.RoleBootstrap {
			p.planSet(set, workersWait)
		}
		p.noteUnchecked(set)
	}
	p.planRemovedSets()
	if !restores && p.hold == nil {
		p.planReboots()
		p.undoStops()
	}
	p.holdJoins()
	p.giveAssets()
	p.followInstall()
	p.planGuest()
	p.awaitEtcd()
	p.endRollout()
	return p
}

// planProtection lifts the protection only for a plan that says so.
func (p *nodePlan) planProtection() {
	protected := p.cluster.Protect || p.state.Protected && !p.cluster.ProtectStated
	if why := p.unprovenHold(approvalNamed("lift protection")); why != nil && p.state.Protected && !protected {
		p.actions = append(p.actions, reportOn(p.cluster, "the plan lifts its protection", why))
		return
	}
	p.state.Protected = protected
}

// checkRoles stops a cluster whose live nodes would take on another job.
func (p *nodePlan) checkRoles() {
	etcdSet := slices.ContainsFunc(p.cluster.Sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleEtcd })
	for _, n := range p.nodes {
		switch {
		case n.set != nil && n.role != "" && n.role != n.set.Role:
			p.hold = hold(HoldImmutable, "the role of set %s cannot change from %s to %s: put it back, "+
				"and add a set of another name", n.setName, n.role, n.set.Role)
		case p.votes(n) && etcdSet != (n.role == schema.RoleEtcd):
			p.hold = hold(HoldImmutable, "etcd runs on the %s nodes and cannot move: undo the change "+
				"to the etcd set, or build a new cluster", n.role)
		}
	}
}

func (p *nodePlan) nodesOf(set string) []*node {
	return filter(p.nodes, func(n *node) bool { return n.setName == set })
}

// add enters a node that has no VM, or none that is known. Unless a rule decides otherwise, it is created.
func (p *nodePlan) add(set *schema.NodeSet, name, reason string) *node {
	n := &node{name: name, set: set, site: p.cluster.Site, state: NodeAbsent, decision: decision{reason: reason}}
	n.request = requestFor(p.cluster, set, name)
	if set != nil {
		n.setName, n.role, n.site = set.Name, set.Role, p.cluster.SiteOf(set, name)
	}
	if p.view.site(n.site).Down {
		n.state, n.detail = NodeUnknown, "site "+n.site+" does not answer"
		p.report(n, hold(HoldUnhealthy, "it is taken as neither there nor gone until site %s answers", n.site))
	}
	p.nodes, p.byName[name] = append(p.nodes, n), n
	return n
}

func (p *nodePlan) report(n *node, why *Hold) {
	p.actions = append(p.actions, Action{
		Verb: Report, Key: providers.Key{Kind: providers.KindNode, Name: n.name},
		Site: n.site, Node: n.name, Reason: n.detail, Hold: why,
	})
}

// newNames returns the names of a set's next nodes. One that keeps its name comes back
// to what it left behind, ahead of any lower index.
func (p *nodePlan) newNames(set *schema.NodeSet, n int) []string {
	var names []string
	taken := func(name string) bool { return p.byName[name] != nil || slices.Contains(names, name) }
	for _, site := range p.view.Sites {
		for _, part := range site.Objects {
			name := part.Mark.Node
			if part.Mark.Set == set.Name && set.KeepsName(name) && !taken(name) && !requestFor(p.cluster, set, name).retire {
				names = append(names, name)
			}
		}
	}
	slices.SortFunc(names, func(a, b string) int { return schema.NodeIndex(a) - schema.NodeIndex(b) })
	if len(names) >= n {
		return names[:max(n, 0)]
	}
	return append(names, p.cluster.FreeNames(set, n-len(names), taken)...)
}
