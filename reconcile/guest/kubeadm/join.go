package kubeadm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A node waits until its token is in the cluster. This file says whose turn it is, and token.go makes the writes.

const (
	kindToken providers.Kind = "join-token"

	afterCtlplanes = "workers join when the ctlplanes have"
	afterRestore   = "it joins once the restore has ended"
	// networkLimit is how long a Node may be without a pod network that the plan does not bring.
	networkLimit = time.Minute
	// returnLimit is how long after a restore a worker that has outlived it may take to register by itself.
	returnLimit = 10 * time.Minute
)

// A joining is all that decides whose turn it is.
type joining struct {
	session
	tokens  tokens
	members *planner.Etcd
}

func (j joining) inspect(nodes guest.Nodes) (joins map[string]planner.Join, actions []planner.Action) {
	if !j.tokens.initEnded() {
		actions = append(actions, tokenAction(planner.Delete, standIn(j.keys.First), "planctl has sealed the CAs"))
	}
	joins, current := map[string]planner.Join{}, map[clusterkeys.VM]bool{}
	for _, vm := range joiners(j.view) {
		join, next := j.joinOf(vm, nodes)
		joins[vm.ID], actions, current[identity(vm)] = join, append(actions, next...), true
	}
	for _, vm := range j.tokens.holders() {
		if !current[vm] && !j.view.HasSiteDown() {
			actions = append(actions, tokenAction(planner.Delete, standIn(vm), "its VM is gone"))
		}
	}
	return joins, actions
}

// joinOf returns how far a VM has got, and its next step.
func (j joining) joinOf(vm providers.Object, nodes guest.Nodes) (planner.Join, []planner.Action) {
	node := nodes.OfVM[vm.ID]
	join := planner.Join{Registered: node != nil, Began: j.view.Now, Lacks: j.lacksNetwork(node)}
	revoke := func(reason string) []planner.Action { return []planner.Action{tokenAction(planner.Delete, vm, reason)} }
	spentAt, spent := j.tokens.spent(identity(vm))
	issuedAt, issued := j.tokens.issued(identity(vm))
	switch failed := j.view.Guest.Joins[vm.ID].Failure != ""; {
	case j.view.State().Kubeadm.Restore.Rebuilds(vm.Name) && !isRestored(node, vm):
	case rebuilding(j.view) && node == nil:
		// It may have joined after the backup was taken, and then needs no token. Any that the backup has is as old as that.
		if join.Waits = afterRestore; issued {
			return join, []planner.Action{tokenAction(planner.Delete, standIn(identity(vm)), "it is from before the restore")}
		}
	case spent && node == nil:
		join.Began, join.Lacks = time.Time{}, "it has no Node, and its token is spent: restart its kubelet if it had one, or else retire it"
	case spent:
		join.Began = spentAt
	case identity(vm) == j.keys.First:
	case node != nil:
		return join, revoke("the node has joined")
	case issued && failed:
		return join, revoke("the node has failed to join")
	case issued && j.view.Now.Sub(issuedAt) > j.patience(vm):
		return join, revoke("the node has not used it in time")
	case issued:
		join.Began = issuedAt
	case !failed && !j.mayReturn(vm, nodes):
		if join.Waits = j.turnOf(vm); join.Waits == "" && vm.Phase == providers.Ready {
			return join, []planner.Action{tokenAction(planner.Create, vm, "lets the node join")}
		}
	}
	return join, nil
}

// mayReturn reports whether a VM is older than a restore that has just been made. If it joined after the
// backup, its token is spent although the cluster's list lacks it.
func (j joining) mayReturn(vm providers.Object, nodes guest.Nodes) bool {
	return slices.ContainsFunc(joiners(j.view), func(rebuilt providers.Object) bool {
		node := nodes.OfVM[rebuilt.ID]
		return isRestored(node, rebuilt) && vm.Created.Before(rebuilt.Created) && j.view.Now.Sub(node.CreationTimestamp.Time) < returnLimit
	})
}

// patience is how long a node may take to use its token.
func (s session) patience(vm providers.Object) time.Duration {
	if set := s.view.Cluster.Set(vm.Mark.Set); set != nil {
		return set.Ready.Timeout
	}
	return 0
}

// turnOf says what a VM waits for before it may join.
func (j joining) turnOf(vm providers.Object) string {
	if vm.Mark.Role == schema.RoleWorker {
		wanted := j.view.Cluster.Replicas(schema.RoleCtlplane) + j.view.Cluster.Replicas(schema.RoleArbiter)
		if !j.tokens.hadWorkers() && j.liveVoters() < wanted {
			return afterCtlplanes
		}
		return ""
	}
	// One Secret holds the CAs, for one voter.
	switch other := j.tokens.certsFor; {
	case !j.tokens.initEnded() || other != nil && *other != identity(vm) || !j.isBeingAdded(vm):
		return "voters join one at a time"
	case !j.members.Sound():
		return "a voter joins only while all of etcd's are healthy"
	}
	return ""
}

// liveVoters leaves out one whose VM has gone, as the record names it until it has left etcd.
func (j joining) liveVoters() int {
	voters := j.view.State().Voters
	return len(slices.DeleteFunc(joiners(j.view), func(vm providers.Object) bool { return !slices.Contains(voters, vm.Name) }))
}

func tokenAction(verb planner.Verb, vm providers.Object, reason string) planner.Action {
	key := providers.Key{Kind: kindToken, Name: vm.Name}
	return planner.Action{Verb: verb, Key: key, Node: vm.Mark.Node, Reason: reason, Object: &providers.Object{Key: key, ID: vm.ID, Mark: vm.Mark}}
}

// standIn is for a VM that may be gone.
func standIn(vm clusterkeys.VM) providers.Object {
	return providers.Object{Key: providers.Key{Name: vm.Node}, Mark: providers.Mark{Nonce: vm.Nonce}}
}

// lacksNetwork says what to do about a Node, which may be nil, that waits for a pod network which planctl does not bring.
func (s session) lacksNetwork(node *corev1.Node) string {
	brings := slices.ContainsFunc(s.view.Cluster.Kubernetes.PostInstall, func(m schema.Manifest) bool { return m.PodNetwork })
	if node == nil || brings || s.view.Now.Sub(node.CreationTimestamp.Time) < networkLimit || s.view.State().Formed {
		return ""
	}
	if !guest.IsNodeReady(node) && strings.Contains(guest.ReadyCondition(node).Message, "NetworkPluginNotReady") {
		return fmt.Sprintf("it waits for a pod network: name a CNI's manifest in kubeadm.cni, or apply one with the output of planctl kubeconfig %s", s.view.Name)
	}
	return ""
}
