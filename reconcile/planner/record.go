package planner

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// startingState returns the record's state without what a change of plan has voided.
func startingState(view View, cluster *schema.Cluster, record *providers.StoredRecord) providers.State {
	vms := view.VMs()
	if record == nil {
		// With VMs and no record, assume what makes planctl do least.
		hasBootstrap := slices.ContainsFunc(vms, func(vm providers.Object) bool { return vm.Mark.Role == schema.RoleBootstrap })
		state := providers.State{BootstrapEnded: len(vms) > 0 && !hasBootstrap, Formed: len(vms) > 0, Voters: presumedVoters(vms)}
		if presumeRestored(view, state.Voters) {
			state.Kubeadm.Restored = cluster.Restore
		}
		return state
	}
	state := record.State
	if state.TearingDown && !cluster.Absent && len(vms) == 0 {
		// The teardown took every node, so this is a new cluster of the same name.
		return providers.State{Kinds: state.Kinds, Approvals: state.Approvals, Skips: state.Skips, Requests: providers.Requests{Pause: state.Pause}}
	}
	// Format 1 names a plan by the hash that covers its secrets.
	isPlan := func(hash string) bool { return hash == cluster.PublicHash || hash == cluster.Hash }
	if state.Approval != nil && !isPlan(state.Approval.Plan) {
		state.Approval = nil
	}
	if !isPlan(state.OverBudget) {
		state.OverBudget = ""
	}
	state.Attempts = slices.DeleteFunc(slices.Clone(state.Attempts), func(a providers.Attempt) bool { return a.Plan != cluster.Hash })
	return state
}

func presumedVoters(vms []providers.Object) []string {
	var etcd, ctlplanes []string
	for _, vm := range vms {
		switch vm.Mark.Role {
		case schema.RoleEtcd:
			etcd = with(etcd, vm.Name)
		case schema.RoleCtlplane, schema.RoleArbiter:
			ctlplanes = with(ctlplanes, vm.Name)
		}
	}
	if len(etcd) > 0 {
		return etcd
	}
	return ctlplanes
}

func withKinds(kinds []providers.Kind, resources []providers.Resource) []providers.Kind {
	for _, resource := range resources {
		if i, found := slices.BinarySearch(kinds, resource.Kind); !found {
			kinds = slices.Insert(slices.Clone(kinds), i, resource.Kind)
		}
	}
	return kinds
}

func (p *Proposal) recordAction(verb Verb, reason string) Action {
	return Action{Verb: verb, Key: providers.Key{Kind: KindRecord, Name: p.view.Name}, Site: p.cluster.Site, Reason: reason}
}

// withRecord returns the actions behind the one that stores the state, if that has changed,
// and ahead of the one that ends a teardown.
func (p *Proposal) withRecord(actions []Action, state providers.State) []Action {
	if p.cluster.Absent {
		last, found := p.lastRecordAction(actions, state)
		if found {
			actions = append(actions, last)
		}
		if len(actions) == 0 || found && len(actions) == 1 {
			return actions
		}
	}
	action := p.recordAction(Update, "")
	action.State = &state
	if p.record == nil {
		action.Verb, action.Reason = Create, "what planctl must remember of the cluster"
	} else {
		action.Reason = describeStateChange(p.record.State, state)
		action.Outage = p.endpointHold() != nil
		if action.Reason == "" && p.storesAddresses(actions, state) {
			action.Reason = "the addresses that others know"
		}
	}
	if action.Reason == "" {
		return actions
	}
	for i := range actions {
		after := []int{0}
		for _, j := range actions[i].After {
			after = append(after, j+1)
		}
		actions[i].After = after
	}
	return slices.Insert(actions, 0, action)
}

// describeStateChange says how two states differ, or nothing if they do not.
// Only what it tells of is a reason to write the record.
func describeStateChange(old, next providers.State) string {
	var parts []string
	add := func(changed bool, text string) {
		if changed {
			parts = append(parts, text)
		}
	}
	flag := func(was, is bool, on, off string) {
		add(!was && is, on)
		add(was && !is, off)
	}
	add(next.Approvals != old.Approvals, "an approval is accepted")
	add(next.Approvals == old.Approvals && old.Approval != nil && next.Approval == nil, "an approval has ended")
	flag(old.Protected, next.Protected, "protection is on", "protection is lifted")
	if old.TornDown.IsZero() {
		flag(old.TearingDown, next.TearingDown, "teardown begins", "teardown is cancelled")
	} else {
		add(next.TornDown.IsZero(), "the cluster that was torn down is built anew")
	}
	flag(old.Formed, next.Formed, "quorum has formed", "the cluster starts anew")
	flag(old.BootstrapEnded, next.BootstrapEnded, "no bootstrap node is to come", "bootstrap starts anew")
	flag(old.Rolling, next.Rolling, "a rollout begins", "the rollout has ended")
	add(old.Rolling && next.Rolling && !slices.Equal(old.Admitted, next.Admitted), "a further change rolls")
	add(old.Soak != next.Soak && next.Soak.Machines != "" && !old.Sleep.Asleep(), "it is healthy, and its soak begins")
	add(old.Soak != next.Soak && next.Soak.Machines == "", "its soak ends")
	add(!slices.Equal(old.Voters, next.Voters), "the voters are "+cmp.Or(strings.Join(next.Voters, ", "), "gone"))
	add(!slices.Equal(old.NeverStarted, next.NeverStarted), "which voters have come up")
	if was, is := old.VoterChange, next.VoterChange; is != nil {
		add(was == nil || *was != *is, string(is.Op)+" voter "+is.Node)
	} else {
		add(was != nil, "no voter is changing")
	}
	sameCount := func(a, b providers.Attempt) bool { return a.ID == b.ID && a.Count == b.Count && a.Plan == b.Plan }
	add(!slices.EqualFunc(old.Attempts, next.Attempts, sameCount), "the count of failures")
	add(old.OverBudget != next.OverBudget, "whether its deletes are over the fleet's budget")
	add(old.Endpoint != next.Endpoint, "how the cluster is reached")
	add(old.Keys != next.Keys, "which object holds the keys")
	add(old.API != next.API, "the API's address")
	add(!slices.Equal(old.Nodes, next.Nodes), "the requests to replace or reboot nodes")
	add(!maps.Equal(old.Counts, next.Counts), "the counts of the autoscaled sets")
	parts = append(parts, describeSleepChange(old.Sleep, next.Sleep)...)
	parts = append(parts, describeInstallChange(old.Install, next.Install)...)
	parts = append(parts, describeKubeadmChange(old.Kubeadm, next.Kubeadm)...)
	add(!slices.Equal(old.Kinds, next.Kinds), "the kinds of resource in use")
	return strings.Join(parts, "; ")
}

func describeSleepChange(old, next providers.Sleep) []string {
	switch {
	case old == next:
		return nil
	case !next.Asleep():
		return []string{"the cluster is awake"}
	case next.Woken.IsZero():
		return []string{"the cluster goes to sleep"}
	}
	return []string{"the cluster wakes"}
}

func describeKubeadmChange(old, next providers.Kubeadm) (parts []string) {
	add := func(changed bool, text string) {
		if changed {
			parts = append(parts, text)
		}
	}
	add(!old.Initialized && next.Initialized, "kubeadm init has run, and never runs again")
	add(old.Initialized && !next.Initialized, "kubeadm starts anew")
	add(!slices.Equal(old.Settings, next.Settings), "kubeadm's settings")
	add(!reflect.DeepEqual(old.Change, next.Change), "how far the change of settings has got")
	add(!maps.EqualFunc(old.Expiring, next.Expiring, time.Time.Equal), "which certificates are due for renewal")
	add(!reflect.DeepEqual(old.Restore, next.Restore), "how far the restore has got")
	add(old.Restored != next.Restored, "which backup has been restored")
	add(!slices.Equal(old.Superseded, next.Superseded) || old.Unpinned != next.Unpinned, "what the restore has left to do")
	return parts
}

func describeInstallChange(old, next providers.Install) (parts []string) {
	add := func(changed bool, text string) {
		if changed {
			parts = append(parts, text)
		}
	}
	add((old.Refusal == nil) != (next.Refusal == nil), "the installer may run again")
	add(len(next.Condemned) > 0 && !slices.Equal(old.Condemned, next.Condemned), "the install is to be tried again")
	add(len(old.Condemned) > 0 && len(next.Condemned) == 0 && !next.Retrying, "another try at the install is called off")
	add(!old.Retrying && next.Retrying, "the install is tried again")
	add(old.Retrying && !next.Retrying, "nothing is left of the last install")
	add(!old.Started && next.Started, "a node has started from the assets")
	add(old.Overruled != next.Overruled, "the image is accepted")
	add(old.Domain != next.Domain, "the cluster's domain")
	add(old.Complete != next.Complete, "the install is complete")
	add(old.Upgrade != next.Upgrade, "which upgrade is under way")
	return parts
}
