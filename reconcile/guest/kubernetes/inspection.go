package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An inspection is one look at a cluster, and what its jobs have found.
type inspection struct {
	session
	vms   []providers.Object
	nodes []corev1.Node
	// nodeOf holds each VM's own Node, by the VM's ID.
	nodeOf map[string]*corev1.Node
	// skew is how far the API's clock is ahead of the site's.
	skew time.Duration
	// unfinished is true while planctl's own install goes on.
	unfinished bool

	// mu guards Actions, Notes and Errors. Each other finding has one job that writes it.
	mu    sync.Mutex
	found planner.GuestState
	// manifests are the entries of postInstall to apply, and installed is true once any has been.
	manifests []planner.Action
	installed bool
}

// Inspect implements guest.Check.
func (k *Check) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	session, err := k.open(view)
	s := &inspection{session: session, vms: view.VMs(), nodeOf: map[string]*corev1.Node{}}
	s.found = planner.GuestState{Health: map[string]planner.Health{}, Workloads: map[string]planner.Workload{}}
	switch {
	case s.followInstall(ctx):
	case s.cluster.Kubeconfig != nil:
		s.enterWithKubeconfig(ctx, err)
	default:
		s.enterWithKeys(ctx, err)
	}
	return s.addTo
}

// enterWithKeys takes the error of the connection that the cluster's keys were to make.
func (s *inspection) enterWithKeys(ctx context.Context, err error) {
	// An API that does not answer may be one whose certificate has run out.
	s.found.Certificates, s.found.CredentialsExpire = s.view.Guest.Certificates, s.view.Guest.CredentialsExpire
	if err != nil {
		s.found.Unchecked = []string{fmt.Sprintf("Kubernetes cannot be asked: %v", err)}
		s.setUnknown("the cluster's keys cannot be used")
		return
	}
	s.inspect(ctx)
}

// enterWithKubeconfig takes that of the plan's kubeconfig.
func (s *inspection) enterWithKubeconfig(ctx context.Context, err error) {
	switch {
	case err == nil:
		s.found.CredentialsExpire = s.api.Expires
		s.inspect(ctx)
	case s.cluster.Kubeconfig.Unavailable != "":
		if why := fmt.Sprintf("Kubernetes cannot be asked: %v", err); len(s.vms) > 0 {
			s.found.Unchecked = []string{why}
		} else {
			s.note("%s", why)
		}
		s.setUnknown("the kubeconfig is unavailable")
	default:
		s.fail("%v", err)
		s.setUnknown("the kubeconfig is refused")
	}
}

func (s *inspection) inspect(ctx context.Context) {
	if len(s.vms) == 0 {
		// Whatever answered would be another cluster.
		s.setUnknown("the cluster has no VM")
		return
	}
	if err := s.readNodes(ctx); err != nil {
		s.setUnknown(s.readFailed(err))
		return
	}
	if s.isAnotherCluster() {
		s.fail("kubeconfig %s leads to another cluster: it has Nodes such as %s, and none of this one's", s.cluster.Kubeconfig, s.nodes[0].Name)
		s.setUnknown("the kubeconfig leads to another cluster")
		return
	}
	s.findHealth()
	s.findLeftovers()
	s.findLabels()
	var jobs sync.WaitGroup
	for _, job := range []func(context.Context){
		s.findBootstrapEnd, s.findCSRs, s.findDrains, s.askDistribution, s.findClasses, s.findManifests,
	} {
		jobs.Go(func() { job(ctx) })
	}
	jobs.Wait()
}

// setUnknown says that nothing is known. That holds what would take a node down, and no creation.
func (s *inspection) setUnknown(why string) {
	for _, vm := range s.vms {
		if vm.Mark.Role.Joins() && vm.Phase != providers.Failed {
			s.found.Workloads[vm.ID] = planner.Workload{Drain: cannotDrain(vm.Name, why)}
		}
	}
	if s.distribution != nil && s.distribution.ManagesEtcd(s.cluster) {
		s.found.Etcd = &planner.Etcd{Err: errors.New(why)}
	}
	s.setUnchecked(why)
}

// setUnchecked tells of all that the plan asks for within the cluster.
func (s *inspection) setUnchecked(why string) {
	if s.cluster.Kubernetes.Storage != nil {
		s.add(s.unchecked(kindStorageClass, s.view.Name, why))
	}
	s.uncheckedManifests(why)
	labelled := func(set *schema.NodeSet) bool {
		return len(set.Labels)+len(set.Taints) > 0 && set.Ready.Check != schema.CheckKubernetes
	}
	if len(s.vms) > 0 && len(s.found.Unchecked) == 0 && s.view.State().Formed && slices.ContainsFunc(s.cluster.Sets, labelled) {
		s.found.Unchecked = []string{"the Nodes' labels and taints are not compared with the plan: " + why}
	}
}

// unchecked stands for something of the plan that could not be compared with the cluster.
func (s *inspection) unchecked(kind providers.Kind, name, why string) planner.Action {
	if s.view.State().Formed && !s.unfinished {
		return report(kind, name, "cannot be checked", planner.HoldUnhealthy, why)
	}
	a := action(planner.Create, kind, name, "not in the cluster yet")
	a.Hold = untilReady()
	return a
}

func (s *inspection) addTo(state *planner.GuestState) {
	maps.Copy(state.Health, s.found.Health)
	maps.Copy(state.Workloads, s.found.Workloads)
	state.BootstrapDone, state.CredentialsExpire = s.found.BootstrapDone, s.found.CredentialsExpire
	state.Joins, state.Collected, state.ProviderIDs = s.found.Joins, s.found.Collected, s.found.ProviderIDs
	state.Certificates, state.Applied, state.RemovedAPIs = s.found.Certificates, s.found.Applied, s.found.RemovedAPIs
	state.ClusterVersion, state.Pointers = s.found.ClusterVersion, s.found.Pointers
	if state.Etcd == nil {
		state.Etcd = s.found.Etcd
	}
	state.Actions = slices.Concat(state.Actions, s.found.Actions, s.manifestActions(state.Health))
	state.Notes = append(state.Notes, s.found.Notes...)
	state.Unchecked = append(state.Unchecked, s.found.Unchecked...)
	state.Errors = append(state.Errors, s.found.Errors...)
}

func (s *inspection) add(actions ...planner.Action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Actions = append(s.found.Actions, actions...)
}

func (s *inspection) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Notes = append(s.found.Notes, fmt.Sprintf(format, args...))
}

func (s *inspection) fail(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Errors = append(s.found.Errors, fmt.Sprintf(format, args...))
}

// readFailed tells of a read that failed, and returns what it told.
func (s *inspection) readFailed(err error) string {
	text, outage := s.api.Diagnose(err, s.view.Now)
	if !outage && s.unfinished && kubeconfig.Status(err) == 0 {
		text, outage = fmt.Sprintf("the Kubernetes API at %s is not ready yet: %s", s.api.Server.Host, kubeconfig.Outage(err)), true
	}
	if outage {
		s.note("%s", text)
	} else {
		s.fail("%s", text)
	}
	return text
}
