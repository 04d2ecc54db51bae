package kubernetes

import (
	"context"
	"maps"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/schema"
)

// followInstall takes the place of an inspection, while planctl's own install has yet to give it a way in.
func (s *inspection) followInstall(ctx context.Context) (underWay bool) {
	installer, installs := s.distribution.(guest.Installer)
	if !installs {
		return false
	}
	found, underWay := installer.Install(ctx, s.view)
	switch {
	case underWay && s.view.State().Kubeadm.Restore != nil:
		// Unlike those of a new cluster, its workers may run pods.
		maps.Copy(s.found.Health, found.Health)
		s.found.Joins, s.found.Unchecked = found.Joins, found.Unchecked
		s.setUnknown("the control plane is being restored")
	case underWay:
		s.found = found
		s.setUnchecked("the cluster has yet to start")
	}
	return underWay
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
	if found.Certificates != nil {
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
