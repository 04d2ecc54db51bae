package adoption

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const adopting = "its adoption has not ended: run planctl adopt again, or planctl adopt --release"

// A Proposal is what adopting a cluster would do.
type Proposal struct {
	Cluster *schema.Cluster
	Matches []Match
	// Refusals forbid the whole adoption.
	Refusals []string
	Notes    []string
	// unfinished is true when an earlier run has left the cluster halted.
	unfinished bool
}

// A Match is a VM and the node that it is to become.
type Match struct {
	providers.Takeover
	site string
	// Differences say how the VM differs from its set's machine, and Unmanaged what it has that stays unmarked.
	Differences, Unmanaged []string
}

// Empty reports whether there is nothing to write.
func (p Proposal) Empty() bool { return len(p.Matches) == 0 && !p.unfinished }

// Propose matches the plan's nodes with what runs. It writes nothing.
func (j *Job) Propose(ctx context.Context) (Proposal, error) {
	cluster := j.Fleet.Cluster(j.Cluster)
	view, err := j.observe(ctx, cluster.Sites())
	if err != nil {
		return Proposal{}, err
	}
	vms := map[string][]providers.VM{}
	for _, name := range cluster.Sites() {
		found, err := j.sites[name].Discover(ctx)
		if err != nil {
			return Proposal{}, fmt.Errorf("site %s: %w", name, err)
		}
		vms[name] = found.VMs
	}
	p := propose(view, vms)
	if cluster.Kubeconfig == nil || len(p.Matches) == 0 {
		return p, nil
	}
	var matched []providers.VM
	for _, m := range p.Matches {
		matched = append(matched, m.VM)
	}
	machines, err := j.Machines(ctx, cluster, matched)
	if err != nil {
		p.refuse("Kubernetes cannot be asked whether its Machine API manages the VMs: %v", err)
	}
	for _, vm := range matched {
		if machine := machines[vm.ID]; machine != "" && vm.Manager == "" {
			p.refuse("%s", Managed(vm.Name, "its Node belongs to the Machine "+machine))
		}
	}
	return p, nil
}

// Adopt writes the marks of a proposal, if it is still the one that Propose gives.
func (j *Job) Adopt(ctx context.Context, shown Proposal) error {
	cluster := shown.Cluster
	held, err := j.lock(ctx, cluster.Sites(), adopting)
	if err != nil {
		return err
	}
	now, err := j.Propose(ctx)
	if err == nil && (len(now.Refusals) > 0 || !reflect.DeepEqual(now.Matches, shown.Matches)) {
		err = errChanged
	}
	if err != nil {
		return held.undo(ctx, err)
	}
	var state providers.State
	if held.original != nil {
		state = held.original.State
	}
	state.Halted = adopting
	for _, m := range now.Matches {
		state.Kinds = sortedSet(state.Kinds, j.sites[m.site].Kinds(m.Takeover)...)
	}
	if err := held.Store(ctx, state, nil); err != nil {
		return held.abandon(ctx, err)
	}
	err = held.write(ctx, len(now.Matches), func(ctx context.Context, i int) error {
		m := now.Matches[i]
		deed := history.Deed{Verb: "adopted", Key: providers.Key{Kind: providers.KindNode, Name: m.Mark.Node}, Reason: "planctl adopt"}
		if err := held.note(deed, j.sites[m.site].Adopt(ctx, m.Takeover)); err != nil {
			return fmt.Errorf("adopting %s: %w", m.VM.Name, err)
		}
		return nil
	})
	var view planner.View
	if err == nil {
		view, err = j.observe(ctx, cluster.Sites())
	}
	if err == nil {
		err = checkListed(view, now.Matches)
	}
	if err != nil {
		return held.abandon(ctx, err)
	}
	held.inventory.VMs = ledger.Inventory(view.Home().Objects).VMs
	state, origin := recordOf(view, state)
	return held.finish(ctx, &state, &origin)
}

// checkListed keeps the cluster halted while a writer would miss an adopted VM, and build a duplicate.
func checkListed(view planner.View, matches []Match) error {
	vms := view.VMs()
	for _, m := range matches {
		if !slices.ContainsFunc(vms, func(vm providers.Object) bool { return vm.Name == m.Mark.Node }) {
			return fmt.Errorf("site %s does not show the mark of %s yet", m.site, m.VM.Name)
		}
	}
	return nil
}

// recordOf returns the state and the origin of a cluster that has long been running.
func recordOf(view planner.View, state providers.State) (providers.State, providers.Origin) {
	state.Halted, state.BootstrapEnded, state.Formed, state.Protected = "", true, true, view.Cluster.Protect
	state.TearingDown, state.TornDown = false, time.Time{}
	state.Adopted = maps.Collect(maps.All(state.Adopted))
	for _, vm := range view.VMs() {
		if set := view.Cluster.Set(vm.Mark.Set); set != nil && set.Voter && vm.Mark.Adopted != "" {
			state.Voters, state.Adopted[vm.Mark.Adopted] = sortedSet(state.Voters, vm.Name), vm.Name
			state.NeverStarted = slices.DeleteFunc(slices.Clone(state.NeverStarted), func(name string) bool { return name == vm.Name })
		}
	}
	// The first sync would store the kinds in use, and until then the diff would not be empty.
	view.Sites = slices.Clone(view.Sites)
	record := providers.Record{Version: providers.FormatVersion, State: state}
	if old := view.Sites[0].Record; old != nil {
		record.Origin = old.Origin
	}
	view.Sites[0].Record = &providers.StoredRecord{Record: record}
	plan := planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.FleetView{Fleet: view.Fleet})[0]
	for _, action := range plan.Actions {
		if action.State != nil {
			state.Kinds = action.State.Kinds
			state.Endpoint = cmp.Or(state.Endpoint, action.State.Endpoint)
			state.Addresses = action.State.Addresses
		}
	}
	return state, plan.Origin
}

func sortedSet[T ~string](items []T, more ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(items, more))))
}
