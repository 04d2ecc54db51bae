package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// A labelling edits a Node, and lists its changes.
type labelling struct {
	node    *corev1.Node
	changes []string
}

func (s *inspection) findLabels() {
	for _, vm := range s.vms {
		n := s.nodeOf[vm.ID]
		if n == nil || vm.Phase == providers.Deleting {
			continue
		}
		if changes := s.relabel(n.DeepCopy(), vm); len(changes) > 0 {
			a := actionOn(planner.Update, kindNode, n.ObjectMeta, strings.Join(changes, ", "))
			a.Node, a.Object.Parent = vm.Name, vm.ID
			s.add(a)
		}
	}
}

func (s session) label(ctx context.Context, a planner.Action) error {
	vms := s.view.VMs()
	i := slices.IndexFunc(vms, func(vm providers.Object) bool { return vm.ID == a.Object.Parent })
	if i < 0 {
		return fmt.Errorf("node %s has no VM", a.Node)
	}
	return s.editNode(ctx, a, func(n *corev1.Node) { s.relabel(n, vms[i]) })
}

// relabel gives a Node its mark, and its set's labels and taints. It returns what it has changed.
func (s session) relabel(n *corev1.Node, vm providers.Object) []string {
	l := &labelling{node: n}
	// A Node whose set has left the plan keeps what it has until it goes.
	if set := s.cluster.Set(vm.Mark.Set); set != nil {
		l.keepList(markLabels, l.setLabels(set))
		l.keepList(markTaints, l.setTaints(set))
		// The autoscaler knows a Node by nothing else. A cloud provider that has yet to initialize it will set its own.
		awaitsCloud := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == uninitializedTaint })
		if set.Autoscale != nil && n.Spec.ProviderID == "" && !awaitsCloud {
			n.Spec.ProviderID, l.changes = s.view.ProviderID(vm), append(l.changes, "give it a provider ID")
		}
	}
	if i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == schema.UnlabelledTaint.Key }); i >= 0 {
		n.Spec.Taints = slices.Delete(n.Spec.Taints, i, i+1)
		l.changes = append(l.changes, "let pods in, now that it has its labels")
	}
	if n.Annotations[markOwner] != s.owner() || n.Annotations[markVM] != vm.ID {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, markOwner, s.owner())
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, markVM, vm.ID)
		l.changes = append(l.changes, "mark it as this VM's")
	}
	return l.changes
}

// keepList stores which labels or taints are planctl's.
func (l *labelling) keepList(mark string, keys []string) {
	slices.Sort(keys)
	text := strings.Join(keys, " ")
	if l.node.Annotations[mark] != text && len(l.changes) == 0 {
		l.changes = append(l.changes, "note which "+strings.TrimPrefix(mark, "planctl/")+" are the plan's")
	}
	if text == "" {
		delete(l.node.Annotations, mark)
	} else {
		metav1.SetMetaDataAnnotation(&l.node.ObjectMeta, mark, text)
	}
}

func (l *labelling) setLabels(set *schema.NodeSet) (keys []string) {
	keys = slices.Sorted(maps.Keys(set.Labels))
	for _, key := range keys {
		if have, found := l.node.Labels[key]; !found || have != set.Labels[key] {
			metav1.SetMetaDataLabel(&l.node.ObjectMeta, key, set.Labels[key])
			l.changes = append(l.changes, fmt.Sprintf("label %s=%s", key, cmp.Or(set.Labels[key], `""`)))
		}
	}
	for key := range strings.FieldsSeq(l.node.Annotations[markLabels]) {
		if !slices.Contains(keys, key) {
			delete(l.node.Labels, key)
			l.changes = append(l.changes, "remove label "+key)
		}
	}
	return keys
}

func (l *labelling) setTaints(set *schema.NodeSet) (keys []string) {
	spec := &l.node.Spec
	drop := func(key string) {
		spec.Taints = slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool { return taintKey(t) == key })
	}
	for _, planned := range set.Taints {
		want := corev1.Taint{Key: planned.Key, Value: planned.Value, Effect: corev1.TaintEffect(planned.Effect)}
		key := taintKey(want)
		keys = append(keys, key)
		if !slices.ContainsFunc(spec.Taints, func(t corev1.Taint) bool { return taintKey(t) == key && t.Value == want.Value }) {
			drop(key)
			spec.Taints = append(spec.Taints, want)
			l.changes = append(l.changes, "taint "+planned.String())
		}
	}
	for key := range strings.FieldsSeq(l.node.Annotations[markTaints]) {
		if !slices.Contains(keys, key) {
			drop(key)
			l.changes = append(l.changes, "remove taint "+key)
		}
	}
	return keys
}

// taintKey is how markTaints lists a taint.
func taintKey(t corev1.Taint) string { return t.Key + ":" + string(t.Effect) }
