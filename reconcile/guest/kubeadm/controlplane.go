package kubeadm

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

// components are the static pods of a voter, beside etcd.
var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// inspectNewVoter returns the health of the voter that is being added or restored, if that is worse than its
// Node's. A Node can be Ready, and vote, with no control plane that could take over from another.
func (s session) inspectNewVoter(ctx context.Context, nodes guest.Nodes) map[string]planner.Health {
	for _, vm := range joiners(s.view) {
		node, restores := nodes.OfVM[vm.ID], s.view.State().Kubeadm.Restore.Rebuilds(vm.Name)
		if restores && !isRestored(node, vm) {
			return map[string]planner.Health{vm.ID: {Detail: "it has restored etcd, and runs kubeadm init"}}
		}
		if node != nil && (restores || s.isBeingAdded(vm)) {
			if why := s.lacksControlPlane(ctx, node); why != "" {
				return map[string]planner.Health{vm.ID: {Detail: why}}
			}
		}
	}
	return nil
}

func (s session) isBeingAdded(vm providers.Object) bool {
	return s.view.State().VoterChange.Is(providers.AddVoter, vm.Name)
}

func (s session) lacksControlPlane(ctx context.Context, node *corev1.Node) string {
	onNode := metav1.ListOptions{LabelSelector: "tier=control-plane", FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()}
	pods, _, err := kubeconfig.List[corev1.Pod](ctx, s.core.Pods(metav1.NamespaceSystem).List, onNode)
	if err != nil {
		return "its pods cannot be read: " + kubeconfig.Brief(err)
	}
	for _, component := range components {
		name := component + "-" + node.Name
		if !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Name == name && guest.IsPodReady(&p) && !isOfEarlierNode(p, node) }) {
			return fmt.Sprintf("the pod %s is not Ready", name)
		}
	}
	return ""
}

// isOfEarlierNode is true of the mirror of a static pod that a backup has brought back, however Ready that says it is.
func isOfEarlierNode(pod corev1.Pod, node *corev1.Node) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.UID != node.UID
}
