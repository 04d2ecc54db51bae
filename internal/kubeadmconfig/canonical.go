package kubeadmconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// A Reach says what a patch has an effect on.
type Reach int

// The reaches.
const (
	// EveryNode is the reach of the kubelet's patches.
	EveryNode Reach = iota
	// ControlPlane is that of the static pods' patches.
	ControlPlane
	// WholeCluster is that of a patch which only kubeadm init applies.
	WholeCluster
)

// PatchReach returns the reach of a patch by its file's name.
func PatchReach(name string) Reach {
	switch patchTarget(name) {
	case "kubeletconfiguration":
		return EveryNode
	case "corednsdeployment":
		return WholeCluster
	}
	return ControlPlane
}

func patchTarget(name string) string {
	if i := slices.IndexFunc(patchTargets, func(target string) bool { return strings.HasPrefix(name, target) }); i >= 0 {
		return patchTargets[i]
	}
	return ""
}

// CanonicalPatch returns what a patch does, without its layout or the free part of its name. It
// fails where CheckPatch does.
func CanonicalPatch(name string, content []byte) (string, error) {
	if err := CheckPatch(name, content); err != nil {
		return "", err
	}
	roots, _ := split(content) // CheckPatch has read it.
	var text strings.Builder
	for _, root := range roots {
		written, err := yaml.Marshal(root)
		if err != nil {
			return "", unreadable(root)
		}
		encoded, err := kubeyaml.YAMLToJSON(written)
		if err != nil {
			return "", unreadable(root)
		}
		fmt.Fprintf(&text, "%s %s %s\n", patchTarget(name), cmp.Or(patchName.FindStringSubmatch(name)[1], "strategic"), encoded)
	}
	return text.String(), nil
}
