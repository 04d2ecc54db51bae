package kubeadm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A node waits until its token is in the cluster. This file says whose turn it is, and token.go makes the writes.

const (
	kindToken providers.Kind = "join-token"

	afterCtlplanes = "workers join when the ctlplanes have"
	// networkLimit is how long a Node may be without a pod network that the plan does not bring.
	networkLimit = time.Minute
)

func (s session) inspectJoins(ctx context.Context, nodes guest.Nodes) planner.GuestState {
	found := planner.GuestState{Joins: map[string]planner.Join{}}
	tokens, err := s.readTokens(ctx)
	if err != nil {
		found.Unchecked = []string{"the nodes' join tokens cannot be read: " + kubeconfig.Brief(err)}
		for _, vm := range joiners(s.view) {
			found.Joins[vm.ID] = planner.Join{Registered: nodes.OfVM[vm.ID] != nil}
		}
		return found
	}

	if !tokens.initEnded() {
		found.Actions = append(found.Actions, tokenAction(planner.Delete, standIn(s.keys.First), "planctl has sealed the CAs"))
	}
	current := map[clusterkeys.VM]bool{}
	for _, vm := range joiners(s.view) {
		join, actions := s.joinOf(vm, nodes.OfVM[vm.ID], tokens)
		found.Joins[vm.ID], found.Actions = join, append(found.Actions, actions...)
		current[identity(vm)] = true
	}
	for _, vm := range tokens.holders() {
		if !current[vm] && !slices.ContainsFunc(s.view.Sites, func(site planner.SiteView) bool { return site.Down }) {
			found.Actions = append(found.Actions, tokenAction(planner.Delete, standIn(vm), "its VM is gone"))
		}
	}
	return found
}

// joinOf returns how far a VM has got, and its next step. node is nil until it has one.
func (s session) joinOf(vm providers.Object, node *corev1.Node, tokens tokens) (planner.Join, []planner.Action) {
	join := planner.Join{Registered: node != nil, Began: s.view.Now, Lacks: s.lacksNetwork(node)}
	spentAt, spent := tokens.spent(identity(vm))
	issuedAt, issued := tokens.issued(identity(vm))
	switch {
	case spent:
		join.Began = spentAt
	case identity(vm) == s.keys.First:
	case node != nil:
		return join, []planner.Action{tokenAction(planner.Delete, vm, "the node has joined")}
	case s.view.Guest.Joins[vm.ID].Failure != "" && issued:
		return join, []planner.Action{tokenAction(planner.Delete, vm, "the node has failed to join")}
	case issued:
		join.Began = issuedAt
	case s.view.Guest.Joins[vm.ID].Failure != "":
	default:
		if join.Waits = s.turnOf(vm, tokens); join.Waits == "" && vm.Phase == providers.Ready {
			return join, []planner.Action{tokenAction(planner.Create, vm, "lets the node join")}
		}
	}
	return join, nil
}

// turnOf says what a VM waits for before it may join.
func (s session) turnOf(vm providers.Object, tokens tokens) string {
	state := s.view.State()
	if vm.Mark.Role == schema.RoleWorker {
		wanted := s.view.Cluster.Replicas(schema.RoleCtlplane) + s.view.Cluster.Replicas(schema.RoleArbiter)
		if !tokens.hadWorkers() && len(state.Voters) < wanted {
			return afterCtlplanes
		}
		return ""
	}
	// One Secret holds the CAs, for one voter.
	busy := !tokens.initEnded() || tokens.certsFor != nil && *tokens.certsFor != identity(vm)
	if change := state.VoterChange; busy || change == nil || change.Op != providers.AddVoter || change.Node != vm.Name {
		return "voters join one at a time"
	}
	return ""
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
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue && strings.Contains(c.Message, "NetworkPluginNotReady") {
			return fmt.Sprintf("it waits for a pod network: name a CNI's manifest in kubeadm.cni, or apply one with the output of planctl kubeconfig %s", s.view.Name)
		}
	}
	return ""
}
