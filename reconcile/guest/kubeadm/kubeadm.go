// Package kubeadm is the guest.Distribution of the clusters that planctl brings up itself. The nodes
// run kubeadm from their boot data. This package collects the CAs from the first, lets each of the
// others in when its turn has come, reaches etcd through the API, and gives a live cluster new settings.
// It remembers nothing.
package kubeadm

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/transport"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Distribution is kubeadm's guest.Distribution. A test sets its fields in place of the network.
type Distribution struct {
	WrapTransport transport.WrapperFunc
	Etcd          Etcd
	Receiver      Receiver
	APIServers    APIServers
}

var _ guest.Distribution = Distribution{}

// A session is the API of one cluster whose keys are complete.
type session struct {
	api     *kubeconfig.Connection
	core    *typedcorev1.CoreV1Client
	view    planner.View
	keys    clusterkeys.Keys
	etcd    Etcd
	servers APIServers
}

func (d Distribution) open(api *kubeconfig.Connection, view planner.View) (s session, err error) {
	s = session{api: api, view: view, etcd: d.Etcd, servers: d.APIServers}
	if s.keys, err = completeKeys(view); err == nil {
		s.core, err = typedcorev1.NewForConfigAndClient(api.Config, api.HTTP)
	}
	return s, err
}

// Name implements guest.Distribution.
func (Distribution) Name() string { return schema.KubeadmDistribution.Name }

// ManagesEtcd implements guest.Distribution.
func (Distribution) ManagesEtcd(*schema.Cluster) bool { return true }

// Inspect implements guest.Distribution.
func (d Distribution) Inspect(ctx context.Context, api *kubeconfig.Connection, view planner.View, nodes guest.Nodes) planner.GuestState {
	s, err := d.open(api, view)
	if err != nil {
		return planner.GuestState{Etcd: &planner.Etcd{Err: err}, Unchecked: []string{"Kubernetes cannot be asked: " + err.Error()}}
	}
	var found planner.GuestState
	var jobs sync.WaitGroup
	var tokens tokens
	var health map[string]planner.Health
	var change, certificates planner.GuestState
	var removed *planner.RemovedAPIs
	jobs.Go(func() { change = s.inspectChange(ctx) })
	jobs.Go(func() { certificates = s.inspectCertificates(ctx, nodes) })
	jobs.Go(func() { removed = s.inspectRemovedAPIs(ctx, nodes) })
	jobs.Go(func() { tokens, err = s.readTokens(ctx) })
	jobs.Go(func() { health = s.inspectNewVoter(ctx, nodes) })
	if view.State().Formed || slices.ContainsFunc(nodes.All, func(n corev1.Node) bool { return guest.IsNodeReady(&n) }) {
		s.inspectEtcd(ctx, &found)
	} else {
		found.Etcd = &planner.Etcd{Err: errors.New("no node is ready yet")}
	}
	jobs.Wait()
	found.Health, found.Applied, found.RemovedAPIs = health, change.Applied, removed
	found.Certificates, found.CredentialsExpire = certificates.Certificates, certificates.CredentialsExpire
	found.Notes = slices.Concat(found.Notes, change.Notes, certificates.Notes)
	found.Unchecked = append(found.Unchecked, change.Unchecked...)
	if err != nil {
		found.Unchecked = append(found.Unchecked, "the nodes' join tokens cannot be read: "+kubeconfig.Brief(err))
		return found
	}
	found.Joins, found.Actions = joining{s, tokens, found.Etcd}.inspect(nodes)
	return found
}

// Act implements guest.Distribution.
func (d Distribution) Act(ctx context.Context, api *kubeconfig.Connection, view planner.View, action planner.Action) (handled bool, err error) {
	var act func(session) error
	switch {
	case action.Kind == planner.KindMember && action.Verb == planner.Delete:
		act = func(s session) error { return s.removeMember(ctx, action.Name) }
	case action.Kind == kindToken && action.Verb == planner.Create:
		act = func(s session) error { return s.issue(ctx, *action.Object) }
	case action.Kind == kindToken:
		act = func(s session) error { return s.revoke(ctx, *action.Object) }
	case action.Kind == planner.KindConfig || action.Kind == planner.KindAddons:
		act = func(s session) error { return s.applyChange(ctx, action) }
	default:
		return false, nil
	}
	s, err := d.open(api, view)
	if err != nil {
		return true, err
	}
	return true, act(s)
}

// BootstrapWaitsFor implements guest.Distribution. There is no bootstrap node.
func (Distribution) BootstrapWaitsFor(context.Context, *kubeconfig.Connection) (string, error) {
	return "", nil
}

// CheckRequester implements guest.Distribution.
func (Distribution) CheckRequester(string, []string) error {
	return errors.New("with kubeadm, the controller manager approves a kubelet's client certificate")
}

// MachineAnnotation implements guest.Distribution.
func (Distribution) MachineAnnotation() string { return "" }

func identity(vm providers.Object) clusterkeys.VM {
	return clusterkeys.VM{Node: vm.Name, Nonce: vm.Mark.Nonce}
}

// joiners returns the VMs that were given a token, and are not on their way out.
func joiners(view planner.View) []providers.Object {
	return slices.DeleteFunc(view.VMs(), func(vm providers.Object) bool {
		return vm.ID == "" || vm.Mark.Nonce == "" || vm.Phase == providers.Deleting || vm.Phase == providers.Failed
	})
}
