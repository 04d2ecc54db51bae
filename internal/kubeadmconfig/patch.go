package kubeadmconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var patchTargets = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubeletconfiguration", "corednsdeployment"}

var patchName = regexp.MustCompile(`^(?:` + strings.Join(patchTargets, "|") + `)[\w-]*(?:\+(strategic|merge|json))?\.(?:yaml|json)$`)

// CheckPatch tells whether kubeadm would apply a file of its patches folder. It passes over a
// file with any other name in silence.
func CheckPatch(name string, content []byte) error {
	match := patchName.FindStringSubmatch(name)
	if match == nil {
		return fmt.Errorf("name a patch TARGET[SUFFIX][+TYPE].yaml or .json, where TARGET is one of %s, SUFFIX has no dot, and TYPE is strategic, merge or json",
			strings.Join(patchTargets, ", "))
	}
	roots, err := split(content)
	if err != nil {
		return err
	}
	if len(roots) == 0 {
		return errors.New("the patch is empty: fill it or remove it")
	}
	for _, root := range roots {
		if err := checkPatchDocument(match[1] == "json", root); err != nil {
			return err
		}
	}
	return nil
}

func checkPatchDocument(isJSONPatch bool, root *yaml.Node) error {
	switch {
	case !isJSONPatch && root.Kind != yaml.MappingNode:
		return errorAt(root.Line, "this patch must be a mapping: for a list of operations, put +json before the file's extension")
	case !isJSONPatch:
		return nil
	case root.Kind != yaml.SequenceNode:
		return errorAt(root.Line, "a +json patch is a list of operations: for a mapping, take +json out of the file's name")
	}
	for _, item := range root.Content {
		var operation struct{ Op, Path *string }
		if item.Decode(&operation) != nil || operation.Op == nil || operation.Path == nil {
			return errorAt(item.Line, "each operation of a +json patch has op and path")
		}
	}
	return nil
}
