package kubernetes

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/guest"
)

// The API server enforces disruption budgets. This file only predicts its answer, so that
// a diff, which may not try an eviction, can name what is in the way.

// budgets holds those of each namespace that has been looked at.
type budgets map[string][]policyv1.PodDisruptionBudget

// take counts a pod's eviction against its budget, or says what forbids it.
func (all budgets) take(ctx context.Context, c *client, p *corev1.Pod) (obstacle string, err error) {
	if p.Status.Phase == corev1.PodPending {
		return "", nil
	}
	namespace := p.Namespace
	if _, read := all[namespace]; !read {
		listed, _, err := kubeconfig.List[policyv1.PodDisruptionBudget](ctx, c.policy.PodDisruptionBudgets(namespace).List, metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		all[namespace] = listed
	}
	var b *policyv1.PodDisruptionBudget
	var names []string
	for i := range all[namespace] {
		candidate := &all[namespace][i]
		if selector, err := metav1.LabelSelectorAsSelector(candidate.Spec.Selector); err == nil && selector.Matches(labels.Set(p.Labels)) {
			b, names = candidate, append(names, namespace+"/"+candidate.Name)
		}
	}
	switch {
	case b == nil:
	case len(names) > 1:
		return "Kubernetes evicts no pod with several disruption budgets: " + strings.Join(names, ", "), nil
	case !guest.IsPodReady(p) && letsUnreadyGo(b):
	case b.Status.DisruptionsAllowed <= 0 || b.Status.ObservedGeneration < b.Generation:
		return fmt.Sprintf("the disruption budget %s allows no eviction", names[0]), nil
	default:
		b.Status.DisruptionsAllowed--
	}
	return "", nil
}

func letsUnreadyGo(b *policyv1.PodDisruptionBudget) bool {
	return ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
}
