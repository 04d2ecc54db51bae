// Package openshift holds what planctl knows of OpenShift: the guest.Distribution, and the
// install-config.yaml that openshift-install needs for a cluster's plan.
package openshift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The kinds of action that only OpenShift has.
const (
	kindGuard  providers.Kind = "quorum-guard"
	kindSecret providers.Kind = "etcd-secret"
)

// AdminGroup is bound to cluster-admin.
const AdminGroup = "system:cluster-admins"

// The bootstrapper asks for the first certificate of each node. Its groups are sorted.
const bootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

var bootstrapperGroups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator"}

// Distribution is OpenShift's guest.Distribution. It also serves clusters whose plan does not
// say what they run, so it finds nothing where OpenShift's objects are missing.
type Distribution struct{}

var _ guest.Distribution = Distribution{}

// Name implements guest.Distribution.
func (Distribution) Name() string { return schema.OpenShiftDistribution.Name }

// ManagesEtcd implements guest.Distribution. OpenShift runs etcd on the ctlplanes only.
func (Distribution) ManagesEtcd(cluster *schema.Cluster) bool {
	return !slices.ContainsFunc(cluster.Sets, func(set *schema.NodeSet) bool { return set.Role == schema.RoleEtcd })
}

// Inspect implements guest.Distribution.
func (d Distribution) Inspect(ctx context.Context, api *kubeconfig.Connection, view planner.View, nodes guest.Nodes) planner.GuestState {
	c, err := newClient(api)
	if err != nil {
		return planner.GuestState{Etcd: &planner.Etcd{SelfManaged: true, Err: err}}
	}
	s := session{c, view}
	var found, pointers planner.GuestState
	var version *planner.ClusterVersion
	var jobs sync.WaitGroup
	jobs.Go(func() { version = s.inspectVersion(ctx, nodes.All) })
	jobs.Go(func() { pointers = s.inspectPointers(ctx) })
	if d.ManagesEtcd(view.Cluster) {
		found = s.inspectEtcd(ctx, nodes.All)
	}
	jobs.Wait()
	found.ClusterVersion, found.Pointers, found.CredentialsExpire = version, pointers.Pointers, api.Expires
	found.Notes = append(found.Notes, pointers.Notes...)
	return found
}

var acts = map[providers.Kind]func(session, context.Context, planner.Action) error{
	planner.KindMember:     session.removeMember,
	planner.KindLeadership: session.moveLeadership,
	planner.KindUpgrade:    session.changeUpgrade,
	kindGuard:              session.changeGuard,
	kindSecret:             session.removeSecret,
}

// Act implements guest.Distribution.
func (Distribution) Act(ctx context.Context, api *kubeconfig.Connection, view planner.View, action planner.Action) (handled bool, err error) {
	act := acts[action.Kind]
	if act == nil {
		return false, nil
	}
	c, err := newClient(api)
	if err != nil {
		return true, err
	}
	return true, act(session{c, view}, ctx, action)
}

// BootstrapWaitsFor implements guest.Distribution. Of OpenShift's two signals, the first comes
// while the bootstrap node may still be a member of etcd.
func (Distribution) BootstrapWaitsFor(ctx context.Context, api *kubeconfig.Connection) (string, error) {
	c, err := newClient(api)
	if err != nil {
		return "", err
	}
	progress, err := c.core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, "bootstrap", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if progress.Data["status"] != "complete" {
		return "the ConfigMap kube-system/bootstrap has status: complete", nil
	}
	operator, err := c.readOperator(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if !bootstrapMemberRemoved(operator.Status.Conditions) {
		return "etcd/cluster says that the bootstrap member is removed", nil
	}
	return "", nil
}

// bootstrapMemberRemoved also takes the reason that every release gives a moment later, as those
// before 4.15 lack the condition or misspell it.
func bootstrapMemberRemoved(conditions []metav1.Condition) bool {
	running := meta.FindStatusCondition(conditions, "EtcdRunningInCluster")
	return meta.IsStatusConditionTrue(conditions, "EtcdBootstrapMemberRemoved") ||
		running != nil && running.Status == metav1.ConditionTrue && running.Reason == "BootstrapAlreadyRemoved"
}

// CheckRequester implements guest.Distribution, by the rule of OpenShift's machine approver.
func (Distribution) CheckRequester(user string, groups []string) error {
	if user != bootstrapper {
		return fmt.Errorf("it comes from %.80q, not from the node bootstrapper", user)
	}
	if !slices.Equal(slices.Sorted(slices.Values(groups)), bootstrapperGroups) {
		return errors.New("its groups are not exactly the node bootstrapper's")
	}
	return nil
}

// MachineAnnotation implements guest.Distribution.
func (Distribution) MachineAnnotation() string { return "machine.openshift.io/machine" }
