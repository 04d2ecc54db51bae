package safety

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const (
	bootTime    = time.Second
	catchUpTime = time.Second
	// brokenFlavor gives a VM that is on and never becomes ready.
	brokenFlavor = "broken"
)

// A vm is one of the fleet's servers as it truly is.
type vm struct {
	sandbox.Server
	cluster, set string
	ready        bool
}

func (g vm) alive() bool {
	return !g.Deleting && g.Status != "ERROR" && g.Status != "SOFT_DELETED"
}

// A member is one of etcd's. Its data is on one server, and no other can stand in.
type member struct {
	server  string
	learner bool
	added   time.Time
	// applied counts the client's writes that it has.
	applied int
}

func newLearner(server string) *member {
	return &member{server: server, learner: true, added: time.Now()}
}

func (m *member) healthy(serverReady bool) bool {
	return serverReady && time.Since(m.added) >= catchUpTime
}

// An etcd holds a cluster's members by node name.
type etcd map[string]*member

// A snapshot is the true state at one instant.
type snapshot struct {
	guests []vm
	// voters says of each voting member whether it works, by cluster and node.
	voters map[string]map[string]bool

	// inService and upgrading are for an OpenShift cluster.
	inService map[string]bool
	upgrading bool

	// The rest is for a kubeadm cluster.
	voterServers []string
	versions     versions
	lostWrites   int
}

// snapshot is called with the world locked.
func (w *world) snapshot() snapshot {
	c := snapshot{voters: map[string]map[string]bool{}}
	ready := map[string]bool{}
	for _, s := range w.cloud.Servers() {
		if w.foreign[s.ID] != "" {
			continue
		}
		g := vm{Server: s}
		g.cluster, g.set, _ = strings.Cut(s.Name, "-")
		g.set, _, _ = strings.Cut(g.set, "-")
		switch since, on := w.onSince[s.ID]; {
		case s.Deleting || s.Status != "ACTIVE" && s.Status != "VERIFY_RESIZE":
			delete(w.onSince, s.ID)
		case !on:
			w.onSince[s.ID] = time.Now()
			if m := w.etcd[g.cluster][s.Name]; m != nil && m.server == "" {
				m.server = s.ID
			}
		default:
			g.ready = time.Since(since) >= bootTime && s.Flavor != brokenFlavor && !w.sick[s.ID]
		}
		c.guests, ready[s.ID] = append(c.guests, g), g.ready
	}
	maps.DeleteFunc(w.onSince, func(id string, _ time.Time) bool { return !c.has(id) })
	if s := w.shift; s != nil {
		w.runShift(c.guests)
		for _, g := range c.guests {
			ready[g.ID] = g.ready
		}
		c.inService, c.upgrading = s.inService(c.guests), s.cluster.busy()
	}
	w.operate(c.guests)
	w.runNodes(c.guests)
	c.voterServers, c.versions, c.lostWrites = w.etcd["edge"].voters(), w.kube.versions(c.guests), w.kube.lostWrites(c.guests)
	for cluster, members := range w.etcd {
		c.voters[cluster] = map[string]bool{}
		for name, m := range members {
			if !m.learner {
				c.voters[cluster][name] = ready[m.server]
			}
		}
	}
	return c
}

func (c snapshot) down(cluster string) (names []string) {
	for name, works := range c.voters[cluster] {
		if !works {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c snapshot) hasQuorum(cluster string) bool {
	return 2*len(c.down(cluster)) < len(c.voters[cluster])
}

func (c snapshot) readyWorkers(cluster string) (n int) {
	for _, g := range c.guests {
		if g.cluster == cluster && g.set == "worker" && g.ready {
			n++
		}
	}
	return n
}

func (c snapshot) has(id string) bool {
	return slices.ContainsFunc(c.guests, func(g vm) bool { return g.ID == id })
}

func (c snapshot) isReady(id string) bool {
	return slices.ContainsFunc(c.guests, func(g vm) bool { return g.ID == id && g.ready })
}

// probes answers readiness checks in place of the network.
type probes struct{ *world }

func (probes) Concerns(cluster *schema.Cluster) bool { return cluster.Kubeadm == nil }

func (probes) Act(context.Context, planner.View, planner.Action) (bool, error) { return false, nil }

func (p probes) Inspect(_ context.Context, view planner.View) func(*planner.GuestState) {
	now := p.look()
	return func(state *planner.GuestState) {
		for _, g := range now.guests {
			if g.Status == "ACTIVE" && !p.blind.Load() {
				state.Health[g.ID] = planner.Health{Ready: g.ready, Detail: "connection refused"}
			}
		}
		for _, vm := range view.VMs() {
			set := view.Cluster.Set(vm.Mark.Set)
			if set != nil && (set.Ready.Check == schema.CheckKubernetes || set.Ready.Probe.Floating && !vm.Floating.IsValid()) {
				delete(state.Health, vm.ID) // there is nothing to probe
			}
		}
	}
}

// membership is one process's way to the simulated etcd.
type membership struct{ *process }

var errNoQuorum = errors.New("etcd has no leader")

func (m membership) Concerns(cluster *schema.Cluster) bool {
	return !m.world.noEtcd && cluster.Kubeadm == nil
}

func (m membership) Inspect(_ context.Context, view planner.View) func(*planner.GuestState) {
	members, err := m.members(view)
	return func(state *planner.GuestState) { state.Etcd = &planner.Etcd{Members: members, Err: err} }
}

func (m membership) Act(ctx context.Context, view planner.View, action planner.Action) (bool, error) {
	if action.Kind != planner.KindMember {
		return false, nil
	}
	changes := map[planner.Verb]func(context.Context, planner.View, string) error{
		planner.Create: m.add, planner.Update: m.promote, planner.Delete: m.remove,
	}
	return true, changes[action.Verb](ctx, view, action.Name)
}

func (m membership) members(view planner.View) (members []planner.Member, err error) {
	w := m.world
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.snapshot()
	if !now.hasQuorum(view.Name) {
		return nil, errNoQuorum
	}
	for _, name := range slices.Sorted(maps.Keys(w.etcd[view.Name])) {
		e := w.etcd[view.Name][name]
		members = append(members, planner.Member{Node: name, Learner: e.learner, Healthy: e.healthy(now.isReady(e.server))})
	}
	return members, nil
}

func (m membership) change(ctx context.Context, view planner.View, what string, edit func(etcd)) error {
	return m.write(ctx, what, func() error {
		if !m.world.snapshot().hasQuorum(view.Name) {
			return errNoQuorum
		}
		edit(m.world.etcd[view.Name])
		return nil
	})
}

func (m membership) add(ctx context.Context, view planner.View, node string) error {
	return m.change(ctx, view, "add member "+node, func(members etcd) {
		for _, vm := range view.VMs() {
			if vm.Name == node && members[node] == nil {
				members[node] = newLearner(vm.ID)
			}
		}
	})
}

func (m membership) promote(ctx context.Context, view planner.View, node string) error {
	return m.change(ctx, view, "promote member "+node, func(members etcd) {
		if members[node] != nil {
			members[node].learner = false
		}
	})
}

func (m membership) remove(ctx context.Context, view planner.View, node string) error {
	return m.change(ctx, view, "remove member "+node, func(members etcd) {
		if m.world.refusesRemoval.Load() {
			return
		}
		if o, gone := m.world.operator, members[node]; o != nil && gone != nil && o.nodes[gone.server] != nil {
			o.nodes[gone.server].removed = true
		}
		delete(members, node)
	})
}
