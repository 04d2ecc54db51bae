package manifests

import (
	"path"
	"slices"
	"strings"
)

// MachineConfigGroup is the API group of what OpenShift writes to its nodes.
const MachineConfigGroup = "machineconfiguration.openshift.io"

// Identity tells an object from any other, whatever the version of its API.
func Identity(apiVersion, kind, namespace, name string) string {
	group := path.Dir(apiVersion)
	// These have no namespace, and OpenShift's installer writes one for some all the same.
	if group == "config.openshift.io" || group == MachineConfigGroup {
		namespace = ""
	}
	return strings.Join([]string{group, kind, namespace, name}, "/")
}

// BuildsMachines reports whether an object of a kind would have its cluster build VMs of its own.
func BuildsMachines(apiVersion, kind string) bool {
	switch path.Dir(apiVersion) {
	case "machine.openshift.io", "cluster.x-k8s.io":
		return slices.Contains([]string{"Machine", "MachineSet", "ControlPlaneMachineSet", "MachineDeployment", "MachinePool"}, kind)
	case "infrastructure.cluster.x-k8s.io":
		return strings.HasSuffix(kind, "Machine")
	}
	return false
}
