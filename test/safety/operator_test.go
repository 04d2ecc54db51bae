package safety

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

const kindKubeNode providers.Kind = "kube-node"

// An operator manages the etcd of edge as OpenShift's does without the Machine API, and wins every
// race. While all members are healthy, it adds a learner for a Node that has no member and whose
// etcd was last reported to be waiting for one. It promotes a learner that has caught up, and removes none.
type operator struct {
	// nodes holds the Kubernetes Nodes of the voters, by server. They outlast their VMs until planctl deletes them.
	nodes  map[string]*kubeNode
	leader string
	// reachedThrough, if set, is the one voter that the kubeconfig leads to.
	reachedThrough string
	// reportsShutdown has a kubelet's last report, as its VM shuts down, be that etcd waits.
	reportsShutdown bool
	added           int
}

type kubeNode struct {
	name string
	// waits is the kubelet's last report, and removed is true once planctl has taken its member away.
	waits, removed bool
}

// installOperator hands the membership of edge to the cluster itself.
func (w *world) installOperator(reportsShutdown bool) *operator {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.operator = newOperator(reportsShutdown)
	return w.operator
}

func newOperator(reportsShutdown bool) *operator {
	return &operator{nodes: map[string]*kubeNode{}, leader: "edge-ctlplane-1", reportsShutdown: reportsShutdown}
}

// operate is one round of the kubelets and the operator. It is called with the world locked.
func (w *world) operate(guests []vm) {
	o, members := w.operator, w.etcd["edge"]
	if o == nil || members == nil {
		return
	}
	ready := map[string]bool{}
	for _, g := range guests {
		ready[g.ID] = g.ready
		if g.ready && o.nodes[g.ID] == nil && g.cluster == "edge" && (g.set == "ctlplane" || g.set == "arbiter") {
			o.nodes[g.ID] = &kubeNode{name: g.Name}
		}
		if node := o.nodes[g.ID]; node != nil {
			node.waits = g.ready && members.on(g.ID) == "" || !g.ready && (node.waits || o.reportsShutdown)
		}
	}
	healthy := true
	for _, name := range slices.Sorted(maps.Keys(members)) {
		m := members[name]
		healthy = healthy && m.healthy(ready[m.server])
		if _, exists := ready[m.server]; m.learner && !exists {
			// It has never started, so it is known only by its ID.
			delete(members, name)
			members[m.server] = m
		}
	}
	if !healthy {
		return
	}
	for _, server := range slices.Sorted(maps.Keys(o.nodes)) {
		switch node, name := o.nodes[server], members.on(server); {
		case name == "" && node.waits && members[node.name] == nil:
			members[node.name] = newLearner(server)
			o.added++
			return
		case name != "" && members[name].learner:
			members[name].learner = false
			if node.removed {
				w.violate("the operator makes %s a voter again", name)
			}
		}
	}
}

// on returns the member whose data is on a server, if there is one.
func (e etcd) on(server string) string {
	for name, m := range e {
		if m.server == server {
			return name
		}
	}
	return ""
}

// judgeStop allows a voter's VM to be stopped only once nothing depends on it.
func (w *world) judgeStop(write string, before snapshot) {
	name, isStop := strings.CutSuffix(strings.TrimPrefix(write, "POST servers/"), "/action os-stop")
	switch down := slices.DeleteFunc(before.down("edge"), func(other string) bool { return other == name }); {
	case !isStop:
	case w.operator == nil:
		w.violate("%s stops a VM that could leave etcd while it runs", write)
	case w.operator.leader == name:
		w.violate("%s stops the leader", write)
	case slices.Contains(w.members(), name):
		w.violate("%s stops a VM that the balancer still uses", write)
	case len(down) > 0 || len(before.voters["edge"]) < 3:
		w.violate("%s stops one of the voters %v", write, before.voters["edge"])
	}
}

// kubernetes is one process's way to what the operator's cluster has besides its members. List it after membership.
type kubernetes struct{ membership }

func (k kubernetes) Inspect(_ context.Context, view planner.View) func(*planner.GuestState) {
	w := k.world
	w.mu.Lock()
	defer w.mu.Unlock()
	o := w.operator
	if o == nil || view.Name != "edge" {
		return nil
	}
	var leftovers []planner.Action
	for server, node := range o.nodes {
		if w.shift == nil && !slices.ContainsFunc(view.VMs(), func(vm providers.Object) bool { return vm.ID == server }) {
			key := providers.Key{Kind: kindKubeNode, Name: node.name}
			leftovers = append(leftovers, planner.Action{Verb: planner.Delete, Key: key, Node: node.name, Object: &providers.Object{ID: server}})
		}
	}
	strays, lost := map[string]bool{}, o.reachedThrough != "" && !w.snapshot().voters[view.Name][o.reachedThrough]
	lost = lost || w.shift != nil && !w.shift.answers
	for name, m := range w.etcd[view.Name] {
		strays[name] = m.learner && o.nodes[m.server] == nil
	}
	return func(state *planner.GuestState) {
		state.Actions, state.Etcd.SelfManaged = leftovers, true
		for i := range state.Etcd.Members {
			state.Etcd.Members[i].Stray = strays[state.Etcd.Members[i].Node]
		}
		if lost {
			state.Etcd = &planner.Etcd{Err: errNoQuorum}
		}
	}
}

func (k kubernetes) Act(ctx context.Context, view planner.View, action planner.Action) (bool, error) {
	o := k.world.operator
	switch action.Kind {
	case kindKubeNode:
		if view.Cluster.HasAPI() {
			return false, nil
		}
		return true, k.change(ctx, view, "delete Node "+action.Name, func(etcd) { delete(o.nodes, action.Object.ID) })
	case planner.KindLeadership:
		return true, k.change(ctx, view, "move the leadership of member "+action.Name, func(members etcd) {
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(name string) bool { return name == action.Name || members[name].learner })
			if o.leader == action.Name {
				o.leader = others[0]
			}
		})
	}
	return false, nil
}
