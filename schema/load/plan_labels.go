package load

import "github.com/planctl/planctl/schema/load/internal/fields"

func decodeClusterLabels(p *clusterPlan) { p.cluster.Labels = labelsOf(p.field.Get("labels")) }

// labelsOf holds labels to Kubernetes' syntax, which is also what a selector can name.
func labelsOf(field *fields.Field) (labels map[string]string) {
	for _, label := range field.Items() {
		checkLabel(label, label.Name, label)
		if labels == nil {
			labels = map[string]string{}
		}
		labels[label.Name] = label.Text()
	}
	return labels
}
