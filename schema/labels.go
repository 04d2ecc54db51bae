package schema

import "regexp"

// Of the labels in Kubernetes' own domains, a kubelet may set only a few.
var (
	reservedLabel = regexp.MustCompile(`^([^/]*\.)?(kubernetes|k8s)\.io/`)
	kubeletLabel  = regexp.MustCompile(`^([^/]*\.)?(node|kubelet)\.kubernetes\.io/|^topology\.kubernetes\.io/(zone|region)$`)
)

// KubeletMaySet reports whether a Node can have a label from its kubelet's flags. With any other, the kubelet does not start.
func KubeletMaySet(label string) bool {
	return !reservedLabel.MatchString(label) || kubeletLabel.MatchString(label)
}
