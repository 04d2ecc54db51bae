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
	// Unfinished is true when an earlier run has left the cluster halted.
	Unfinished bool
}

// A Match is a VM and the node that it is to become.
type Match struct {
	providers.Takeover
	Site string
	// Differences tell how the VM is unlike its set's machine, and Left what it has that stays unmarked.
	Differences, Left []string
}

// Empty reports whether there is nothing to write.
func (p Proposal) Empty() bool { return len(p.Matches) == 0 && !p.Unfinished }

// Propose matches the plan's nodes with what runs. It writes nothing.
func (j *Job) Propose(ctx context.Context) (Proposal, error) {
	cluster := j.Fleet.Cluster(j.Cluster)
	view, err := j.observe(ctx, cluster.Sites())
	if err != nil {
		return Proposal{}, err
	}
	vms := map[string][]providers.VM{}
	for _, name := range cluster.Sites() {
		survey, err := j.sites[name].Discover(ctx)
		if err != nil {
			return Proposal{}, fmt.Errorf("site %s: %w", name, err)
		}
		vms[name] = survey.VMs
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
	t, err := j.lock(ctx, cluster.Sites(), adopting)
	if err != nil {
		return err
	}
	now, err := j.Propose(ctx)
	if err == nil && (len(now.Refusals) > 0 || !reflect.DeepEqual(now.Matches, shown.Matches)) {
		err = ErrChanged
	}
	if err != nil {
		return t.undo(ctx, err)
	}
	var facts providers.State
	if t.before != nil {
		facts = t.before.State
	}
	facts.Halted = adopting
	for _, m := range now.Matches {
		facts.Kinds = sortedSet(facts.Kinds, j.sites[m.Site].Kinds(m.Takeover)...)
	}
	if err := t.Store(ctx, facts, nil); err != nil {
		return t.abandon(ctx, err)
	}
	err = t.write(ctx, len(now.Matches), func(ctx context.Context, i int) error {
		m := now.Matches[i]
		if err := j.sites[m.Site].Adopt(ctx, m.Takeover); err != nil {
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
		return t.abandon(ctx, err)
	}
	t.holdings.VMs = ledger.Inventory(view.Home().Objects).VMs
	facts, origin := recordOf(view, facts)
	return t.end(ctx, &facts, &origin)
}

// checkListed keeps the cluster halted while a writer would miss an adopted VM, and build its twin.
func checkListed(view planner.View, matches []Match) error {
	vms := view.VMs()
	for _, m := range matches {
		if !slices.ContainsFunc(vms, func(vm providers.Object) bool { return vm.Name == m.Mark.Node }) {
			return fmt.Errorf("site %s does not show the mark of %s yet", m.Site, m.VM.Name)
		}
	}
	return nil
}

// recordOf returns the facts and the origin of a cluster that has long been running.
func recordOf(view planner.View, facts providers.State) (providers.State, providers.Origin) {
	facts.Halted, facts.BootstrapEnded, facts.Formed, facts.Protected = "", true, true, view.Cluster.Protect
	facts.TearingDown, facts.TornDown = false, time.Time{}
	facts.Adopted = maps.Collect(maps.All(facts.Adopted))
	for _, vm := range view.VMs() {
		if set := view.Cluster.Set(vm.Mark.Set); set != nil && set.Voter && vm.Mark.Adopted != "" {
			facts.Voters, facts.Adopted[vm.Mark.Adopted] = sortedSet(facts.Voters, vm.Name), vm.Name
			facts.NeverStarted = slices.DeleteFunc(slices.Clone(facts.NeverStarted), func(name string) bool { return name == vm.Name })
		}
	}
	// The first sync would store the kinds in use, and until then the diff would not be empty.
	view.Sites = slices.Clone(view.Sites)
	record := providers.Record{Version: providers.FormatVersion, State: facts}
	if old := view.Sites[0].Record; old != nil {
		record.Origin = old.Origin
	}
	view.Sites[0].Record = &providers.StoredRecord{Record: record}
	plan := planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.Rules{Fleet: view.Fleet})[0]
	for _, action := range plan.Actions {
		if action.State != nil {
			facts.Kinds = action.State.Kinds
			facts.Endpoint = cmp.Or(facts.Endpoint, action.State.Endpoint)
			facts.Addresses = action.State.Addresses
		}
	}
	return facts, plan.Origin
}

func sortedSet[T ~string](items []T, more ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(items, more))))
}
