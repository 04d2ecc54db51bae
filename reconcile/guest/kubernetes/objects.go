package kubernetes

import (
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The kinds of action within Kubernetes.
const (
	kindNode         providers.Kind = "kube-node"
	kindCSR          providers.Kind = "csr"
	kindCordon       providers.Kind = "cordon"
	kindPod          providers.Kind = "pod"
	kindDrain        providers.Kind = "drain"
	kindGuard        providers.Kind = "quorum-guard"
	kindSecret       providers.Kind = "etcd-secret"
	kindManifest     providers.Kind = "manifest"
	kindStorageClass providers.Kind = "storage-class"
)

// The annotations that planctl puts on objects. They are a stored format.
const (
	// markOwner is FLEET/CLUSTER, and markVM the ID of a Node's VM.
	markOwner = "planctl/owner"
	markVM    = "planctl/vm"
	// markLabels and markTaints list those that planctl has set, so that it removes no others.
	markLabels = "planctl/labels"
	markTaints = "planctl/taints"
	// markDraining is when a drain began. markCordoned is set if the cordon is planctl's.
	markDraining = "planctl/draining"
	markCordoned = "planctl/cordoned"
	// markGuard is set while planctl has the quorum guard off, to what the override was before.
	markGuard = "planctl/quorum-guard"
)

// The types here have only the fields that planctl reads.

type metadata struct {
	Name, Namespace, UID, ResourceVersion string
	CreationTimestamp, DeletionTimestamp  time.Time
	Generation                            int
	Labels, Annotations                   map[string]string
	OwnerReferences                       []struct{ Kind, Name, UID string }
}

// A head is any object of which only the metadata matters.
type head struct{ Metadata metadata }

type conditions []struct {
	Type, Status, Message string
	LastHeartbeatTime     time.Time
}

// status returns "True", "False", "Unknown", or "" for a condition that is not there.
func (all conditions) status(kind string) string {
	for _, c := range all {
		if c.Type == kind {
			return c.Status
		}
	}
	return ""
}

func (all conditions) holds(kind string) bool { return all.status(kind) == "True" }

type node struct {
	Metadata metadata
	Spec     struct {
		ProviderID    string
		Unschedulable bool
		Taints        []taint
	}
	Status struct {
		Conditions      conditions
		NodeInfo        struct{ SystemUUID string }
		VolumesAttached []struct{ Name string }
	}
}

func (n *node) ready() bool { return n.Status.Conditions.holds("Ready") }

type taint struct {
	schema.Taint
	TimeAdded string `json:"timeAdded,omitempty"`
}

type pod struct {
	Metadata metadata
	Spec     struct {
		NodeName string
		Volumes  []podVolume
	}
	Status struct {
		Phase      string
		Conditions conditions
	}
}

type podVolume struct{ PersistentVolumeClaim, Ephemeral *struct{} }

const nodesPath = "/api/v1/nodes"

func namespaced(namespace, resource string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource
}

func action(verb planner.Verb, kind providers.Kind, name, reason string) planner.Action {
	return planner.Action{Verb: verb, Key: providers.Key{Kind: kind, Name: name}, Reason: reason}
}

// actionOn is an action that may touch only this very object, and no successor of its name.
func actionOn(verb planner.Verb, kind providers.Kind, object metadata, reason string) planner.Action {
	a := action(verb, kind, object.Name, reason)
	a.Object = &providers.Object{Key: a.Key, ID: object.UID, Parent: object.Namespace}
	return a
}

// report is something that planctl leaves to a person.
func report(kind providers.Kind, name, reason string, code planner.HoldCode, advice string) planner.Action {
	a := action(planner.Report, kind, name, reason)
	a.Hold = &planner.Hold{Code: code, Message: advice}
	return a
}
