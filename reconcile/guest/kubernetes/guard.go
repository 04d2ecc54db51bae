package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// With fewer than three voters, OpenShift's quorum guard stops the revision that a new member
// needs. The write that turns the guard off also marks that as planctl's doing. So every later
// inspection, by whichever process, sees that it has to be turned on again.

const (
	guardOverride = "useUnsupportedUnsafeNonHANonProductionUnstableEtcd"
	guardedVoters = 3
)

// findGuard takes no members to mean that they are unknown.
func (s *survey) findGuard(operator etcdOperator, members []member) {
	wanted := 0
	for _, set := range s.cluster.Sets {
		if set.Voter {
			wanted += set.Replicas
		}
	}
	change := s.facts().VoterChange
	voters, _ := countVoters(members)
	inTheWay := change != nil && change.Op != providers.ResizeVoter && wanted >= guardedVoters && voters < guardedVoters
	_, ours := operator.Metadata.Annotations[markGuard]
	off := string(operator.Spec.UnsupportedConfigOverrides[guardOverride]) == "true"
	switch {
	case ours && !inTheWay:
		s.step(action(planner.Create, kindGuard, s.view.Name, "turn it on again"))
	case ours:
		s.note("OpenShift's quorum guard is off until %s votes in etcd", change.Node)
	case inTheWay && !off && len(members) > 0:
		step := action(planner.Delete, kindGuard, s.view.Name, "turn it off until etcd has three voters again")
		step.Node = change.Node
		s.step(step)
	}
}

func (s session) changeGuard(ctx context.Context, a planner.Action) error {
	operator, err := get[etcdOperator](ctx, s.client, operatorPath)
	before, ours := operator.Metadata.Annotations[markGuard]
	if err != nil || ours == (a.Verb == planner.Delete) {
		return err
	}
	overrides := operator.Spec.UnsupportedConfigOverrides
	var mark, override any
	switch {
	case a.Verb == planner.Delete:
		mark, override = cmp.Or(string(overrides[guardOverride]), "null"), doc{guardOverride: true}
	case before != "null" || len(overrides) > 1 || overrides[guardOverride] == nil && len(overrides) > 0:
		override = doc{guardOverride: json.RawMessage(before)}
	}
	// The operator rewrites its status all the time, so a resourceVersion would rarely hold.
	return s.patch(ctx, operatorPath, doc{
		"metadata": doc{"annotations": doc{markGuard: mark}},
		"spec":     doc{"unsupportedConfigOverrides": override},
	})
}

// findSecrets deletes the certificates of a voter that is gone, as they name its old address.
// The operator would make them anew for as long as the Node is there.
func (s *survey) findSecrets(ctx context.Context, members []member) error {
	secrets, _, err := list[head](ctx, s.client, request{
		path: namespaced(etcdNamespace, "secrets"), accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
	})
	if err != nil {
		return fmt.Errorf("listing etcd's secrets: %w", err)
	}
	for _, secret := range secrets {
		for _, prefix := range []string{"etcd-peer-", "etcd-serving-", "etcd-serving-metrics-"} {
			if name, found := strings.CutPrefix(secret.Metadata.Name, prefix); found && s.isFormerVoter(hostOf(name), members) {
				step := actionOn(planner.Delete, kindSecret, secret.Metadata, "its member has left etcd")
				step.Node = s.nodeCalled(hostOf(name))
				s.step(step)
			}
		}
	}
	return nil
}

func (s *survey) isFormerVoter(name string, members []member) bool {
	namesIt := func(set *schema.NodeSet) bool {
		return set.Voter && s.cluster.NodeName(set, schema.NodeIndex(name)) == name
	}
	return (slices.ContainsFunc(s.cluster.Sets, namesIt) || s.nodeCalled(name) != name) &&
		!slices.ContainsFunc(members, func(m member) bool { return m.node == name || hostOf(m.Name) == name }) &&
		!slices.ContainsFunc(s.vms, func(vm providers.Object) bool { return vm.Name == name || hostName(vm) == name }) &&
		!slices.ContainsFunc(s.nodes, func(n node) bool { return hostOf(n.Metadata.Name) == name })
}

func (s session) removeSecret(ctx context.Context, a planner.Action) error {
	return s.remove(ctx, namespaced(etcdNamespace, "secrets/"+a.Name), a.Object.ID)
}
