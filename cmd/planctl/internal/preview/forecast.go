package preview

import (
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// forecast plans the head against sites that match the base. It leaves out what the base
// has pending too, such as workers that wait for bootstrap.
func (p pair) forecast(now time.Time) map[string]planner.Plan {
	var before, after []*planner.Proposal
	for _, name := range p.clusterNames() {
		was, is := p.base.Fleet.Cluster(name), p.head.Fleet.Cluster(name)
		if was == nil && len(p.base.Fleet.Errors()) > 0 {
			continue
		}
		if was != nil && (was.Absent || p.renamed()) {
			was = nil
		}
		if is == nil && (was == nil || !p.head.Fleet.Whole || p.head.Fleet.Sites[was.Site] == nil) {
			continue
		}
		if was != nil {
			before = append(before, planner.Propose(simulate(p.base.Fleet, name, was, was, now)))
		}
		after = append(after, planner.Propose(simulate(p.head.Fleet, name, was, is, now)))
	}

	pending, baseUsage := map[string][]planner.Action{}, map[string][]planner.Usage{}
	for _, plan := range planner.Guard(before, planner.FleetView{Fleet: p.base.Fleet}) {
		pending[plan.Cluster], baseUsage[plan.Cluster] = plan.Actions, plan.Usage
	}
	plans := map[string]planner.Plan{}
	for _, plan := range planner.Guard(after, planner.FleetView{Fleet: p.head.Fleet, Earlier: p.base.Fleet.Approve}) {
		plan.Actions = slices.DeleteFunc(plan.Actions, func(a planner.Action) bool {
			return a.Kind == planner.KindRecord || a.Kind == kindVolume && a.Verb == planner.Create || slices.ContainsFunc(pending[plan.Cluster], func(b planner.Action) bool {
				return a.Key == b.Key && a.Verb == b.Verb && a.Reason == b.Reason && a.Held() == b.Held()
			})
		})
		plan.Usage = sinceBase(baseUsage[plan.Cluster], plan.Usage)
		// What the sites hold from before the base is unknown.
		plan.Warnings, plan.FoundNothing = nil, false
		plans[plan.Cluster] = plan
	}
	return plans
}

// simulate returns the view that a plan has of a cluster which was built from another. Either may be nil.
func simulate(fleet *schema.Fleet, name string, built, plan *schema.Cluster, now time.Time) planner.View {
	view := planner.View{Fleet: fleet, Name: name, Cluster: withoutUnavailable(plan), Now: now, Forecast: true}
	if plan != nil {
		// A change that waits for the cluster to wake is a change all the same.
		view.Cluster.Sleep, view.Cluster.Stopped = nil, plan.Stopped && built != nil && !built.Stopped
	}
	site := func(name string) *planner.SiteView {
		i := slices.IndexFunc(view.Sites, func(s planner.SiteView) bool { return s.Name == name })
		if i < 0 {
			i = len(view.Sites)
			view.Sites = append(view.Sites, planner.SiteView{Name: name, Place: name, Expander: nodesOnly{fleet.Sites[name]}})
			if fleet.Sites[name].Capabilities().ManagesSets {
				view.Sites[i].Expander = managedSets{built}
			}
		}
		return &view.Sites[i]
	}
	if plan != nil {
		for _, name := range plan.Sites() {
			site(name)
		}
	}
	if plan != nil && plan.Restore != "" && (built == nil || built.Restore != plan.Restore) {
		taken, _ := schema.BackupTime(name, plan.Restore) // The loader has checked it.
		view.Guest.Backup = &planner.Backup{Taken: taken}
	}
	if built == nil {
		return view
	}

	bootstrap := built.Bootstrap()
	installing := bootstrap != nil && bootstrap.Until == schema.UntilManual && bootstrap.Replicas > 0
	state := providers.State{Formed: true, BootstrapEnded: !installing, Protected: built.Protect, Endpoint: planner.EndpointOf(built)}
	state.Counts = map[string]int{}
	if built.Kubeadm != nil {
		state.Kubeadm = providers.Kubeadm{Initialized: true, Settings: planner.KubeadmSettings(built.Kubeadm), Restored: built.Restore}
	}
	if built.InstallsOpenShift() {
		state.Install = providers.Install{Started: true, Complete: true, Domain: built.OpenShift.BaseDomain}
		view.Guest.ClusterVersion = &planner.ClusterVersion{Running: built.OpenShift.Version, Installed: true}
	}
	origin := providers.Origin{CountsFrom: map[string]string{}}
	etcd := &planner.Etcd{NodesJoin: built.Kubeadm != nil}
	view.Guest.Health = map[string]planner.Health{}
	for _, set := range built.Sets {
		if set.CountFrom != "" {
			origin.CountsFrom[set.Name] = set.CountFrom
		}
		if set.Role == schema.RoleBootstrap && !installing || set.Role == schema.RoleWorker && installing {
			continue
		}
		if set.Autoscale != nil {
			state.Counts[set.Name] = set.Replicas // Only the record knows it, and at its max a change does the most.
		}
		for _, node := range built.FreeNames(set, set.Replicas, nil) {
			host := site(built.SiteOf(set, node))
			mark := providers.Mark{Fleet: fleet.Name, Cluster: name, Set: set.Name, Node: node, Role: set.Role, Inputs: set.Machine.Inputs}
			if built.Kubeadm != nil && set.Role.Joins() {
				mark.Nonce = node
			}
			if set.Asset != "" {
				mark.InfraID = name
			}
			host.Objects = append(host.Objects, simulateNode(fleet.Sites[host.Name], mark, set.Machine)...)
			view.Guest.Health[node] = planner.Health{Ready: true, Since: now}
			if set.Voter {
				state.Voters = append(state.Voters, node)
				etcd.Members = append(etcd.Members, planner.Member{Node: node, Healthy: true})
			}
		}
	}
	if home := site(built.Site); home.Expander == (managedSets{built}) {
		home.Objects = append(home.Objects, providers.Object{Key: release(name), ID: name, Phase: providers.Ready})
	}
	slices.Sort(state.Voters)
	site(built.Site).Record = &providers.StoredRecord{Record: providers.Record{Fleet: fleet.Name, Cluster: name, Origin: origin, State: state}}
	if plan != nil && (plan.Etcd != nil || plan.HasKeys() || viaOpenShift(plan)) {
		view.Guest.Etcd = etcd
	}
	return view
}

const kindVolume providers.Kind = "volume"

func diskKey(node string, disk schema.Disk) providers.Key {
	return providers.Key{Kind: kindVolume, Name: providers.DiskName(node, disk.Name)}
}

// simulateNode returns a node's VM and its kept disks. The other disks are the VM's own.
func simulateNode(site *schema.Site, mark providers.Mark, machine schema.Machine) (objects []providers.Object) {
	vm := providers.Object{
		Key: providers.Key{Kind: providers.KindNode, Name: mark.Node}, ID: mark.Node, Phase: providers.Ready, Mark: mark,
		Zone: machine.Zones.At(schema.NodeIndex(mark.Node)), Size: new(sizeByPlans(site, machine).VM),
	}
	for _, disk := range machine.Disks {
		if !disk.Keep {
			vm.OwnDisks = append(vm.OwnDisks, disk.Name)
			continue
		}
		key := diskKey(mark.Node, disk)
		vm.Needs = append(vm.Needs, key)
		objects = append(objects, providers.Object{
			Key: key, ID: key.Name, Phase: providers.Ready, Mark: mark, HoldsData: true,
			Disk: &providers.Disk{Name: disk.Name, SizeGiB: disk.SizeGiB, Keep: providers.KeepYes},
		})
	}
	return append(objects, vm)
}

// withoutUnavailable keeps the planner from holding a rollout for a secret that only this run lacks.
func withoutUnavailable(cluster *schema.Cluster) *schema.Cluster {
	if cluster == nil {
		return nil
	}
	plan := *cluster
	if plan.Kubeadm != nil {
		bare := *plan.Kubeadm
		bare.Config, bare.Patches = nil, nil
		plan.Kubeadm = &bare
	}
	plan.Sets = slices.Clone(plan.Sets)
	for i, set := range plan.Sets {
		if unavailable(set) != "" {
			bare := *set
			bare.Machine.Ignition, bare.Machine.CloudInit, bare.Machine.Files, bare.Machine.Units = nil, nil, nil, nil
			plan.Sets[i] = &bare
		}
	}
	return &plan
}

// nodesOnly is a site that knows no resource but the VM and its kept disks. Its plan is nil once that has left the repository.
type nodesOnly struct{ plan *schema.Site }

func (nodesOnly) Expand(request providers.Request) (expansion providers.Expansion) {
	for _, node := range request.Intents {
		var summary []string
		for _, in := range node.Set.Machine.Inputs {
			if (in.IsSize() || in.Field == "image") && in.Value != schema.Undeclared && !strings.HasPrefix(in.Value, schema.HashPrefix) {
				summary = append(summary, in.Field+" "+in.Value)
			}
		}
		mark := request.NodeMark(node)
		mark.Role = node.Set.Role
		for _, disk := range node.Set.Machine.Disks {
			if disk.Keep {
				expansion.Resources = append(expansion.Resources, providers.Resource{Key: diskKey(node.Name, disk), Mark: mark})
			}
		}
		expansion.Resources = append(expansion.Resources, providers.Resource{
			Key:  providers.Key{Kind: providers.KindNode, Name: node.Name},
			Mark: mark, Summary: strings.Join(summary, ", "),
		})
	}
	return expansion
}

func (s nodesOnly) Drift(_ *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	return slices.DeleteFunc(providers.InputChanges(set.Machine, vm.Mark), func(c providers.Change) bool {
		return s.plan.Capabilities().IgnoresInput(c.Field)
	}), nil
}
