package guest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ReadyCondition returns the zero value for a Node that has none.
func ReadyCondition(n *corev1.Node) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// IsNodeReady reports whether that condition is true.
func IsNodeReady(n *corev1.Node) bool { return ReadyCondition(n).Status == corev1.ConditionTrue }

// IsPodReady does the same for a pod.
func IsPodReady(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
