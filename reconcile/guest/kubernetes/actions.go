package kubernetes

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The kinds of action within Kubernetes.
const (
	kindNode         providers.Kind = "kube-node"
	kindCSR          providers.Kind = "csr"
	kindCordon       providers.Kind = "cordon"
	kindPod          providers.Kind = "pod"
	kindDrain        providers.Kind = "drain"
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
)

func action(verb planner.Verb, kind providers.Kind, name, reason string) planner.Action {
	return planner.Action{Verb: verb, Key: providers.Key{Kind: kind, Name: name}, Reason: reason}
}

// actionOn is an action that may touch only this very object, and no successor of its name.
func actionOn(verb planner.Verb, kind providers.Kind, object metav1.ObjectMeta, reason string) planner.Action {
	a := action(verb, kind, object.Name, reason)
	a.Object = &providers.Object{Key: a.Key, ID: string(object.UID), Parent: object.Namespace}
	return a
}

// report is something that planctl leaves to a person.
func report(kind providers.Kind, name, reason string, code planner.HoldCode, advice string) planner.Action {
	a := action(planner.Report, kind, name, reason)
	a.Hold = &planner.Hold{Code: code, Message: advice}
	return a
}
