package capi

import (
	"slices"
	"strings"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Cluster API replaces a group's Machines when one of a few fields changes. All others, such as
// the timeouts and the ctlplanes' zones, reach the Machines in place or only the next ones.

const (
	kindCluster    = "Cluster"
	kindDeployment = "MachineDeployment"
)

// LeavesMachines foretells, for a diff without a site, that a change of a set reaches none of those fields.
func LeavesMachines(role schema.Role, change providers.Change) bool {
	return role == schema.RoleCtlplane && change.Field == settingZones
}

func decides(kind kubeschema.GroupVersionKind) bool {
	return strings.HasSuffix(kind.Group, "cluster.x-k8s.io") && slices.Contains([]string{kindCluster, "KubeadmControlPlane", kindDeployment}, kind.Kind)
}

// A decider is a Cluster, KubeadmControlPlane or MachineDeployment, of v1beta1 or v1beta2.
type decider struct {
	Spec struct {
		ClusterNetwork struct {
			Pods, Services struct{ CIDRBlocks []string }
			ServiceDomain  string
		}
		Replicas int
		machineFields
	}
}

// machineFields are those of a group that replace its Machines.
type machineFields struct {
	RolloutAfter string
	Rollout      struct{ After string }

	// Of a control plane.
	Version           string
	KubeadmConfigSpec doc
	MachineTemplate   struct {
		InfrastructureRef reference
		Spec              struct{ InfrastructureRef reference }
	}

	// Of a deployment.
	Template struct {
		Spec struct {
			Version, FailureDomain string
			InfrastructureRef      reference
			Bootstrap              struct {
				ConfigRef      reference
				DataSecretName string
			}
		}
	}
}

// A reference leaves out the API version, which replaces nothing.
type reference struct{ Kind, Name string }

func (d *decider) machines() machineFields {
	// Cluster API updates CoreDNS in the running cluster.
	if config, ok := d.Spec.KubeadmConfigSpec["clusterConfiguration"].(doc); ok {
		delete(config, "dns")
	}
	return d.Spec.machineFields
}
