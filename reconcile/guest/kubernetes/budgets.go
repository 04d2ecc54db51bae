package kubernetes

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The API server enforces disruption budgets. This file only foretells its answer, so that
// a diff, which may not try an eviction, can name what is in the way.

type budget struct {
	Metadata metadata
	Spec     struct {
		Selector                   *metav1.LabelSelector
		UnhealthyPodEvictionPolicy string
	}
	Status struct{ DisruptionsAllowed, CurrentHealthy, DesiredHealthy, ObservedGeneration int }
}

// budgets holds those of each namespace that has been looked at.
type budgets map[string][]*budget

// take counts a pod's eviction against its budget, or says what forbids it.
func (all budgets) take(ctx context.Context, c *client, p pod) (obstacle string, err error) {
	if p.Status.Phase == "Pending" {
		return "", nil
	}
	namespace := p.Metadata.Namespace
	if _, read := all[namespace]; !read {
		if all[namespace], _, err = list[*budget](ctx, c, request{path: "/apis/policy/v1/namespaces/" + namespace + "/poddisruptionbudgets"}); err != nil {
			return "", err
		}
	}
	var b *budget
	var names []string
	for _, candidate := range all[namespace] {
		if selector, err := metav1.LabelSelectorAsSelector(candidate.Spec.Selector); err == nil && selector.Matches(labels.Set(p.Metadata.Labels)) {
			b, names = candidate, append(names, namespace+"/"+candidate.Metadata.Name)
		}
	}
	switch {
	case b == nil:
	case len(names) > 1:
		return "Kubernetes evicts no pod with several disruption budgets: " + strings.Join(names, ", "), nil
	case !p.Status.Conditions.holds("Ready") && b.letsUnreadyGo():
	case b.Status.DisruptionsAllowed <= 0 || b.Status.ObservedGeneration < b.Metadata.Generation:
		return fmt.Sprintf("the disruption budget %s allows no eviction", names[0]), nil
	default:
		b.Status.DisruptionsAllowed--
	}
	return "", nil
}

func (b *budget) letsUnreadyGo() bool {
	return b.Spec.UnhealthyPodEvictionPolicy == "AlwaysAllow" || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
}
