package capi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

// The chart always runs an autoscaler, which scales the groups that have these two annotations. For those it writes no
// replicas, so an upgrade leaves the count alone. When it stops writing them, Cluster API's webhook keeps the old count.
// Nothing brings a group within new bounds, so planctl does that after the upgrade.
const (
	annotationMin = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	annotationMax = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
)

// bounds is nil for a group that the autoscaler leaves alone.
func (g group) bounds() *schema.Bounds {
	least, noMin := strconv.Atoi(g.Metadata.Annotations[annotationMin])
	most, noMax := strconv.Atoi(g.Metadata.Annotations[annotationMax])
	if noMin != nil || noMax != nil || g.set == ctlplaneSet || deleting(g.Metadata) {
		return nil
	}
	return &schema.Bounds{Min: least, Max: most}
}

// bounds adds up those of a set's groups, so that they are true whoever set them. It is nil if none has any.
func (c *cluster) bounds(set string) (sum *schema.Bounds) {
	for _, g := range c.groups {
		switch b := g.bounds(); {
		case b == nil || g.set != set:
		case sum == nil:
			sum = b
		default:
			sum.Min, sum.Max = sum.Min+b.Min, sum.Max+b.Max
		}
	}
	return sum
}

// scaling is what a write of the release has to do with the autoscaler.
type scaling struct {
	// groups are those that the plan autoscales. The ones that shrink come last.
	groups []scaledGroup
	// fixed names those that it takes from the autoscaler.
	fixed []string
}

// A scaledGroup is a MachineDeployment with its share of a set's bounds.
type scaledGroup struct {
	name   string
	bounds schema.Bounds
	// least is above the min if the group takes over nodes from another.
	least int
}

func (c *cluster) scalingOf(plan *schema.Cluster) (s scaling) {
	var shrinking []scaledGroup
	for _, set := range plan.Sets {
		if set.Autoscale == nil {
			for _, g := range c.groups {
				if g.bounds() != nil && c.slotOf(set, g) >= 0 {
					s.fixed = append(s.fixed, g.Metadata.Name)
				}
			}
			continue
		}
		have, want := c.present(set), c.shares(set)
		for slot, name := range set.NodeGroups() {
			bounds := boundsAt(set, slot)
			g := scaledGroup{name: c.name + "-" + name, bounds: bounds, least: bounds.Min}
			if want[slot] > have[slot] {
				g.least = want[slot]
			}
			if want[slot] < have[slot] {
				shrinking = append(shrinking, g)
			} else {
				s.groups = append(s.groups, g)
			}
		}
	}
	s.groups = append(s.groups, shrinking...)
	return s
}

// refusalOf judges one object of a dry run. live and next are nil if it is new.
func (s scaling) refusalOf(object manifests.Object, live, next *decider) string {
	i := slices.IndexFunc(s.groups, func(g scaledGroup) bool { return g.name == object.Name })
	if i < 0 || object.Kind != kindDeployment {
		return ""
	}
	var rendered struct {
		Metadata metav1.ObjectMeta
		Spec     struct{ Replicas *int }
	}
	_ = json.Unmarshal(object.JSON, &rendered) // What cannot be read has no bounds.
	want, got := s.groups[i].bounds, group{Metadata: rendered.Metadata}.bounds()
	switch {
	case got == nil || *got != want || rendered.Spec.Replicas != nil:
		return fmt.Sprintf("the chart does not leave %s to the autoscaler: have it write machineCountMin and machineCountMax "+
			"into the autoscaler's annotations and no replicas, or state replicas for the set", object.Name)
	case live != nil && next.Spec.Replicas < min(live.Spec.Replicas, want.Max):
		return fmt.Sprintf("the management cluster would take %s from %d replicas to %d when the chart stops writing them: "+
			"upgrade its Cluster API, or state replicas for the set", object.Name, live.Spec.Replicas, next.Spec.Replicas)
	}
	return ""
}

// finishScaling does what an upgrade cannot. What a kill leaves outside the plan's bounds, the next plan has again.
func (s session) finishScaling(ctx context.Context, namespace string, spec scaling) error {
	// Helm leaves an annotation that somebody else has set.
	release := mustJSON(doc{"metadata": doc{"annotations": doc{annotationMin: nil, annotationMax: nil}}})
	for _, name := range spec.fixed {
		_, err := s.dynamic.Resource(s.resources.deployments).Namespace(namespace).
			Patch(ctx, name, types.MergePatchType, release, metav1.PatchOptions{FieldManager: "planctl"})
		if err != nil {
			return fmt.Errorf("taking %s from the autoscaler: %w", name, s.explain(err))
		}
	}
	for _, g := range spec.groups {
		if err := s.fit(ctx, namespace, g); err != nil {
			return fmt.Errorf("bringing %s within %s nodes: %w", g.name, g.bounds, s.explain(err))
		}
	}
	return nil
}

// fit reads a group afresh, as the autoscaler may have scaled it since the observation.
func (s session) fit(ctx context.Context, namespace string, g scaledGroup) error {
	deployments := s.dynamic.Resource(s.resources.deployments).Namespace(namespace)
	live, err := deployments.Get(ctx, g.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	have, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	want := min(max(int(have), g.least), g.bounds.Max)
	if want == int(have) {
		return nil
	}
	patch := []patchOp{{"test", "/metadata/generation", live.GetGeneration()}, {"add", "/spec/replicas", want}}
	_, err = deployments.Patch(ctx, g.name, types.JSONPatchType, mustJSON(patch), metav1.PatchOptions{FieldManager: "planctl"})
	return err
}
