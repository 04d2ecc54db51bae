package capi

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// These types hold what v1beta1 and v1beta2 of Cluster API have to tell.

const (
	labelControlPlane = "cluster.x-k8s.io/control-plane"
	labelDeployment   = "cluster.x-k8s.io/deployment-name"
	annotationRelease = "meta.helm.sh/release-name"

	ctlplaneSet = string(schema.RoleCtlplane)
)

type clusterObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		ControlPlaneEndpoint struct {
			Host string
			Port int
		}
	}
}

// A group is a KubeadmControlPlane or a MachineDeployment.
type group struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas int
		// A control plane has the first, and a deployment the second.
		Version  string
		Template struct{ Spec struct{ Version string } }
	}
	Status struct {
		ObservedGeneration int64
		Replicas           int
		// The first is v1beta1's name, and the second v1beta2's.
		UpdatedReplicas, UpToDateReplicas int
	}
	set string
}

type machine struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ ClusterName, Version, FailureDomain string }
	Status   struct {
		Phase, FailureMessage string
		Addresses             []struct{ Type, Address string }
		Conditions            []condition
		// NodeRef is set once the node has joined, and stays so.
		NodeRef struct{ Name string }
	}
	// set is empty for one that the release did not bring about.
	set string
}

// assignToClusters gives each cluster its groups and Machines, and those their sets.
func assignToClusters(l listing, in map[string]*cluster) {
	type ref struct{ namespace, name string }
	foreign := map[ref]bool{}
	for i, g := range slices.Concat(l.controlPlanes, l.deployments) {
		switch c := in[g.Metadata.Namespace]; {
		case c == nil || c.nameTaken:
		case g.Metadata.Annotations[annotationRelease] != c.name:
			foreign[ref{g.Metadata.Namespace, g.Metadata.Name}] = true
		default:
			g.set = ctlplaneSet
			if i >= len(l.controlPlanes) {
				g.set = c.setOf(g.Metadata.Name)
			}
			c.groups = append(c.groups, g)
		}
	}
	for _, m := range l.machines {
		c := in[m.Metadata.Namespace]
		if c == nil || c.nameTaken || m.Spec.ClusterName != c.name {
			continue
		}
		if _, isCtlplane := m.Metadata.Labels[labelControlPlane]; isCtlplane {
			m.set = ctlplaneSet
		} else if name := m.Metadata.Labels[labelDeployment]; name != "" && !foreign[ref{m.Metadata.Namespace, name}] {
			m.set = c.setOf(name)
		}
		c.machines = append(c.machines, m)
	}
}

// setOf returns the set of a MachineDeployment. One that no revision knows is a set of its own.
func (c *cluster) setOf(deployment string) string {
	name := strings.TrimPrefix(deployment, c.name+"-")
	for _, o := range c.appliedInputs() {
		for set, chosen := range o.Sets {
			if slices.Contains(chosen.Groups, name) {
				return set
			}
		}
	}
	return name
}

func roleOf(set string) schema.Role {
	if set == ctlplaneSet {
		return schema.RoleCtlplane
	}
	return schema.RoleWorker
}

// busy says what Cluster API has yet to do about the group.
func (g group) busy() string {
	switch outdated := g.Status.Replicas - max(g.Status.UpdatedReplicas, g.Status.UpToDateReplicas); {
	case deleting(g.Metadata):
		return g.Metadata.Name + " is being removed"
	case g.Status.ObservedGeneration < g.Metadata.Generation:
		return "Cluster API has not taken up the last change"
	case outdated > 0:
		return fmt.Sprintf("%d still to replace", outdated)
	}
	return ""
}

func (m machine) node() providers.Object {
	o := providers.Object{
		Key: providers.Key{Kind: providers.KindNode, Name: m.Metadata.Name}, ID: string(m.Metadata.UID), Parent: m.Metadata.Namespace,
		Mark:    providers.Mark{Set: m.set, Node: m.Metadata.Name, Role: roleOf(m.set)},
		Created: m.Metadata.CreationTimestamp.UTC(), Changed: deletedAt(m.Metadata),
	}
	o.Phase, o.Detail = m.phase()
	for _, a := range m.Status.Addresses {
		switch address, err := netip.ParseAddr(a.Address); {
		case err != nil:
		case a.Type == "InternalIP":
			o.Addresses = append(o.Addresses, address)
		case a.Type == "ExternalIP":
			o.Floating = address
		}
	}
	return o
}

func oneLine(text string) string {
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
}
