// Package kubernetes knows the Kubernetes cluster inside the VMs. Each file is one job: it finds
// the job's actions in a survey, which only reads, and carries one out in a session.
// Nothing is remembered between the two, so any write may be a process's last.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Clusters is the inside.Actor for clusters with a kubeconfig. It reads what the aspects
// listed before it have found: their readiness checks, and their way to etcd, which wins.
type Clusters struct {
	// Trusted lets a kubeconfig run a command and name any file.
	Trusted bool
	// ApplyLimit is how long one try at a manifest may take. The default is a minute.
	ApplyLimit time.Duration

	mu          sync.Mutex
	connections map[string]connection
}

// A connection lasts for as long as its cluster's plan is the same.
type connection struct {
	plan *schema.Cluster
	*client
}

// A session is one cluster's API, and what is known of its VMs.
type session struct {
	*client
	view       planner.View
	cluster    *schema.Cluster
	applyLimit time.Duration
}

var acts = map[providers.Kind]func(session, context.Context, planner.Action) error{
	kindNode:           session.changeNode,
	kindCSR:            session.approve,
	kindCordon:         session.changeCordon,
	kindPod:            session.evict,
	planner.KindMember: session.removeMember,
	kindGuard:          session.changeGuard,
	kindSecret:         session.removeSecret,
	kindManifest:       session.applyManifest,
	kindStorageClass:   session.changeClass,
}

// Concerns implements inside.Aspect.
func (*Clusters) Concerns(cluster *schema.Cluster) bool { return cluster.Kubeconfig != nil }

// Act implements guest.Check.
func (k *Clusters) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	if acts[action.Kind] == nil {
		return false, nil
	}
	s, err := k.open(view)
	if err != nil {
		return true, err
	}
	return true, acts[action.Kind](s, ctx, action)
}

func (k *Clusters) open(view planner.View) (session, error) {
	s := session{view: view, cluster: view.Cluster, applyLimit: k.ApplyLimit}
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.connections[view.Name]
	if old.plan == s.cluster {
		s.client = old.client
		return s, nil
	}
	content, err := s.cluster.Kubeconfig.Bytes()
	if err != nil {
		return s, err
	}
	config, err := kubeconfig.Config(content, s.cluster.Kubernetes.Files, k.Trusted)
	if err == nil {
		s.client, err = newClient(config)
	}
	if err != nil {
		return s, fmt.Errorf("kubeconfig %s is refused: %w", s.cluster.Kubeconfig, err)
	}
	if k.connections == nil {
		k.connections = map[string]connection{}
	}
	k.connections[view.Name] = connection{s.cluster, s.client}
	return s, nil
}

// owner is the value of markOwner.
func (s session) owner() string { return s.view.Fleet.Name + "/" + s.view.Name }

// facts returns what the cluster's record holds, if it has one.
func (s session) facts() providers.State {
	if record := s.view.Home().Record; record != nil {
		return record.State
	}
	return providers.State{}
}

// A survey is one inspection.
type survey struct {
	session
	vms   []providers.Object
	nodes []node
	// nodeOf holds each VM's own Node, by the VM's ID.
	nodeOf map[string]*node
	// skew is how far the API's clock is ahead of the site's.
	skew time.Duration

	// mu guards Steps, Notes and Errors. Each other finding has one job that writes it.
	mu    sync.Mutex
	found planner.GuestState
	// manifests are the entries of postInstall to apply, and installed is true once any has been.
	manifests []planner.Action
	installed bool
}

// Inspect implements inside.Aspect.
func (k *Clusters) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	session, err := k.open(view)
	s := &survey{session: session, vms: view.VMs(), nodeOf: map[string]*node{}}
	s.found = planner.GuestState{Health: map[string]planner.Health{}, Workloads: map[string]planner.Workload{}}
	switch {
	case err == nil:
		s.found.CredentialsExpire = s.expires
		s.look(ctx)
	case s.cluster.Kubeconfig.Unavailable != "":
		if why := fmt.Sprintf("Kubernetes cannot be asked: %v", err); len(s.vms) > 0 {
			s.found.Unchecked = []string{why}
		} else {
			s.note("%s", why)
		}
		s.blind("the kubeconfig is unavailable")
	default:
		s.fault("%v", err)
		s.blind("the kubeconfig is refused")
	}
	return s.addTo
}

func (s *survey) look(ctx context.Context) {
	if len(s.vms) == 0 {
		// Whatever answered would be another cluster.
		s.blind("the cluster has no VM")
		return
	}
	if err := s.readNodes(ctx); err != nil {
		s.blind(s.failed(err))
		return
	}
	if s.leadsElsewhere() {
		s.fault("kubeconfig %s leads to another cluster: it has Nodes such as %s, and none of this one's", s.cluster.Kubeconfig, s.nodes[0].Metadata.Name)
		s.blind("the kubeconfig leads to another cluster")
		return
	}
	s.findHealth()
	s.findLeftovers()
	s.findLabels()
	var jobs sync.WaitGroup
	for _, job := range []func(context.Context){
		s.findBootstrapEnd, s.findCSRs, s.findDrains, s.findEtcd, s.findClasses, s.findManifests,
	} {
		jobs.Go(func() { job(ctx) })
	}
	jobs.Wait()
}

// blind says that nothing is known. That holds what would take a node down, and no creation.
func (s *survey) blind(why string) {
	for _, vm := range s.vms {
		if joins(vm.Mark.Role) && vm.Phase != providers.Failed {
			s.found.Workloads[vm.ID] = planner.Workload{Drain: cannotDrain(vm.Name, why)}
		}
	}
	if s.mayRunOpenShiftEtcd() {
		s.found.Etcd = &planner.Etcd{Err: errors.New(why)}
	}
	if s.cluster.Kubernetes.Storage != nil {
		s.step(s.unchecked(kindStorageClass, s.view.Name, why))
	}
	s.uncheckedManifests(why)
	labelled := func(set *schema.NodeSet) bool {
		return len(set.Labels)+len(set.Taints) > 0 && set.Ready.Check != schema.CheckKubernetes
	}
	if len(s.vms) > 0 && len(s.found.Unchecked) == 0 && s.facts().Formed && slices.ContainsFunc(s.cluster.Sets, labelled) {
		s.found.Unchecked = []string{"the Nodes' labels and taints are not compared with the plan: " + why}
	}
}

// joins reports whether the VMs of a role become Kubernetes Nodes.
func joins(role schema.Role) bool {
	return role != schema.RoleBootstrap && role != schema.RoleLB && role != schema.RoleEtcd
}

// unchecked stands for something of the plan that could not be compared with the cluster.
func (s *survey) unchecked(kind providers.Kind, name, why string) planner.Action {
	if s.facts().Formed {
		return report(kind, name, "cannot be checked", planner.HoldUnhealthy, why)
	}
	a := action(planner.Create, kind, name, "missing")
	a.Hold = untilReady()
	return a
}

func (s *survey) addTo(inside *planner.GuestState) {
	maps.Copy(inside.Health, s.found.Health)
	maps.Copy(inside.Workloads, s.found.Workloads)
	inside.BootstrapDone, inside.CredentialsExpire = s.found.BootstrapDone, s.found.CredentialsExpire
	if inside.Etcd == nil {
		inside.Etcd = s.found.Etcd
	}
	inside.Actions = slices.Concat(inside.Actions, s.found.Actions, s.manifestSteps(inside.Health))
	inside.Notes = append(inside.Notes, s.found.Notes...)
	inside.Unchecked = append(inside.Unchecked, s.found.Unchecked...)
	inside.Errors = append(inside.Errors, s.found.Errors...)
}

func (s *survey) step(actions ...planner.Action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Actions = append(s.found.Actions, actions...)
}

func (s *survey) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Notes = append(s.found.Notes, fmt.Sprintf(format, args...))
}

func (s *survey) fault(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Errors = append(s.found.Errors, fmt.Sprintf(format, args...))
}

// failed tells of a read that failed, and returns what it told.
func (s *survey) failed(err error) string {
	text, outage := s.diagnose(err, s.view.Now)
	if outage {
		s.note("%s", text)
	} else {
		s.fault("%s", text)
	}
	return text
}
