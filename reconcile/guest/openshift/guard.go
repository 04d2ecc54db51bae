package openshift

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// With fewer than three voters, OpenShift's quorum guard stops the revision that a new member
// needs. The write that turns the guard off also marks that as planctl's doing. So every later
// inspection, by whichever process, sees that it has to be turned on again.

const (
	guardOverride = "useUnsupportedUnsafeNonHANonProductionUnstableEtcd"
	guardedVoters = 3
	// markGuard is an annotation, and a stored format. While planctl has the guard off, it holds
	// what the override was before.
	markGuard = "planctl/quorum-guard"
)

// findGuard takes no members to mean that they are unknown.
func (s session) findGuard(operator etcdOperator, members []member, found *planner.GuestState) {
	wanted := 0
	for _, set := range s.view.Cluster.Sets {
		if set.Voter {
			wanted += s.view.DesiredCount(set)
		}
	}
	change := s.view.State().VoterChange
	voters, _ := countVoters(members)
	inTheWay := change != nil && change.Op != providers.ResizeVoter && wanted >= guardedVoters && voters < guardedVoters
	_, ours := operator.Metadata.Annotations[markGuard]
	off := string(operator.Spec.UnsupportedConfigOverrides[guardOverride]) == "true"
	key := providers.Key{Kind: kindGuard, Name: s.view.Name}
	switch {
	case ours && !inTheWay:
		found.Actions = append(found.Actions, planner.Action{Verb: planner.Create, Key: key, Reason: "turn it on again"})
	case ours:
		found.Notes = append(found.Notes, fmt.Sprintf("OpenShift's quorum guard is off until %s votes in etcd", change.Node))
	case inTheWay && !off && len(members) > 0:
		found.Actions = append(found.Actions, planner.Action{
			Verb: planner.Delete, Key: key, Node: change.Node, Reason: "turn it off until etcd has three voters again",
		})
	}
}

// A guardPatch is a merge patch of etcd/cluster. What is nil in it is removed.
type guardPatch struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Overrides map[string]json.RawMessage `json:"unsupportedConfigOverrides"`
	} `json:"spec"`
}

func (s session) changeGuard(ctx context.Context, a planner.Action) error {
	operator, err := s.readOperator(ctx)
	if err != nil {
		return err
	}
	turnOff := a.Verb == planner.Delete
	before, ours := operator.Metadata.Annotations[markGuard]
	if ours == turnOff {
		return nil
	}
	overrides := operator.Spec.UnsupportedConfigOverrides
	hasOthers := len(overrides) > 1 || len(overrides) == 1 && overrides[guardOverride] == nil
	var patch guardPatch
	patch.Metadata.Annotations = map[string]*string{markGuard: nil}
	switch {
	case turnOff:
		patch.Metadata.Annotations[markGuard] = new(cmp.Or(string(overrides[guardOverride]), "null"))
		patch.Spec.Overrides = map[string]json.RawMessage{guardOverride: json.RawMessage("true")}
	case before != "null" || hasOthers:
		patch.Spec.Overrides = map[string]json.RawMessage{guardOverride: json.RawMessage(before)}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	// The operator rewrites its status all the time, so a resourceVersion would rarely hold.
	_, err = s.dynamic.Resource(operatorResource).Patch(ctx, operatorName, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}
