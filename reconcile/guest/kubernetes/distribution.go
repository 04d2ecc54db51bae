package kubernetes

import (
	"context"
	"maps"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// followInstall takes the place of an inspection, while planctl's own install has yet to give it a way in.
func (s *inspection) followInstall(ctx context.Context) (underWay bool) {
	if s.distribution == nil || !s.cluster.HasKeys() {
		return false
	}
	s.unfinished = s.distribution.Unfinished(s.view)
	found, underWay := s.distribution.Install(ctx, s.view)
	switch {
	case underWay && s.view.State().Kubeadm.Restore != nil:
		// Unlike those of a new cluster, its workers may run pods.
		maps.Copy(s.found.Health, found.Health)
		s.found.Joins, s.found.Unchecked = found.Joins, found.Unchecked
		s.found.Certificates, s.found.CredentialsExpire = s.view.Guest.Certificates, s.view.Guest.CredentialsExpire
		s.setUnknown("the control plane is being restored")
	case underWay:
		s.found = found
		s.setUnchecked("the cluster has yet to start")
	}
	return underWay
}

// afterInstall holds what would go ahead, while the install is unfinished.
func (s *inspection) afterInstall(actions ...planner.Action) []planner.Action {
	for i := range actions {
		if s.unfinished && actions[i].Hold == nil {
			actions[i].Hold = &planner.Hold{Code: planner.HoldTurn, Message: "waits until the install is complete"}
		}
	}
	return actions
}

// askDistribution adds the distribution's own findings, such as the members of its etcd.
func (s *inspection) askDistribution(ctx context.Context) {
	found := s.distribution.Inspect(ctx, s.api, s.view, guest.Nodes{All: s.nodes, OfVM: s.nodeOf})
	if found.Etcd != nil {
		found.Etcd.Err = brief(found.Etcd.Err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Etcd, s.found.Joins = found.Etcd, found.Joins
	s.found.Applied, s.found.RemovedAPIs = found.Applied, found.RemovedAPIs
	s.found.ClusterVersion, s.found.Pointers = found.ClusterVersion, found.Pointers
	if found.Certificates != nil || !found.CredentialsExpire.IsZero() {
		s.found.Certificates, s.found.CredentialsExpire = found.Certificates, found.CredentialsExpire
	}
	for id, health := range found.Health {
		if own, checked := s.found.Health[id]; own.Ready || !checked {
			s.found.Health[id] = health
		}
	}
	s.found.Actions = append(s.found.Actions, found.Actions...)
	s.found.Notes = append(s.found.Notes, found.Notes...)
	s.found.Unchecked = append(s.found.Unchecked, found.Unchecked...)
	s.found.Errors = append(s.found.Errors, found.Errors...)
}

func (s *inspection) findBootstrapEnd(ctx context.Context) {
	set := s.cluster.Bootstrap()
	if set == nil || set.Until != schema.UntilKubernetes || s.view.State().BootstrapEnded {
		return
	}
	switch awaited, err := s.distribution.BootstrapWaitsFor(ctx, s.api); {
	case err != nil:
		s.readFailed(err)
	case awaited != "":
		s.note("bootstrap stays until %s", awaited)
	default:
		s.found.BootstrapDone = true
	}
}
