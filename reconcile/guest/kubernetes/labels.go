package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A labelling is what it takes to give a Node its mark, and its set's labels and taints.
type labelling struct {
	changes             []string
	labels, annotations doc
	taints              []taint
}

func (s *survey) findLabels() {
	for _, vm := range s.vms {
		n := s.nodeOf[vm.ID]
		if n == nil || vm.Phase == providers.Deleting {
			continue
		}
		if changes := s.labelling(n, vm).changes; len(changes) > 0 {
			step := actionOn(planner.Update, kindNode, n.Metadata, strings.Join(changes, ", "))
			step.Node, step.Object.Parent = vm.Name, vm.ID
			s.step(step)
		}
	}
}

func (s session) label(ctx context.Context, a planner.Action) error {
	vms := s.view.VMs()
	i := slices.IndexFunc(vms, func(vm providers.Object) bool { return vm.ID == a.Object.Parent })
	if i < 0 {
		return fmt.Errorf("node %s has no VM", a.Node)
	}
	return s.editNode(ctx, a, func(n *node) (meta, spec doc) {
		l := s.labelling(n, vms[i])
		return doc{"labels": l.labels, "annotations": l.annotations}, doc{"taints": l.taints}
	})
}

func (s session) labelling(n *node, vm providers.Object) *labelling {
	l := &labelling{labels: doc{}, annotations: doc{markOwner: s.owner(), markVM: vm.ID}, taints: slices.Clone(n.Spec.Taints)}
	marks := n.Metadata.Annotations
	// A Node whose set has left the plan keeps what it has until it goes.
	if set := s.cluster.Set(vm.Mark.Set); set != nil {
		l.keepList(marks, markLabels, l.setLabels(n, set))
		l.keepList(marks, markTaints, l.setTaints(n, set))
	}
	if marks[markOwner] != s.owner() || marks[markVM] != vm.ID {
		l.changes = append(l.changes, "mark it as this VM's")
	}
	return l
}

// keepList stores which labels or taints are planctl's.
func (l *labelling) keepList(marks map[string]string, mark string, keys []string) {
	slices.Sort(keys)
	text := strings.Join(keys, " ")
	if l.annotations[mark] = text; text == "" {
		l.annotations[mark] = nil
	}
	if marks[mark] != text && len(l.changes) == 0 {
		l.changes = append(l.changes, "note which "+strings.TrimPrefix(mark, "planctl/")+" are the plan's")
	}
}

func (l *labelling) setLabels(n *node, set *schema.NodeSet) (keys []string) {
	keys = slices.Sorted(maps.Keys(set.Labels))
	for _, key := range keys {
		if have, found := n.Metadata.Labels[key]; !found || have != set.Labels[key] {
			l.labels[key] = set.Labels[key]
			l.changes = append(l.changes, fmt.Sprintf("label %s=%s", key, cmp.Or(set.Labels[key], `""`)))
		}
	}
	for key := range strings.FieldsSeq(n.Metadata.Annotations[markLabels]) {
		if !slices.Contains(keys, key) {
			l.labels[key] = nil
			l.changes = append(l.changes, "remove label "+key)
		}
	}
	return keys
}

func (l *labelling) setTaints(n *node, set *schema.NodeSet) (keys []string) {
	drop := func(key string) {
		l.taints = slices.DeleteFunc(l.taints, func(t taint) bool { return t.Key+":"+t.Effect == key })
	}
	for _, want := range set.Taints {
		key := want.Key + ":" + want.Effect
		keys = append(keys, key)
		if !slices.ContainsFunc(l.taints, func(t taint) bool { return t.Taint == want }) {
			drop(key)
			l.taints = append(l.taints, taint{Taint: want})
			l.changes = append(l.changes, "taint "+want.String())
		}
	}
	for key := range strings.FieldsSeq(n.Metadata.Annotations[markTaints]) {
		if !slices.Contains(keys, key) {
			drop(key)
			l.changes = append(l.changes, "remove taint "+key)
		}
	}
	return keys
}
