package capi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// While an upgrade waits, a set grows by a patch of its groups' replicas. That needs no memory: a set's size is
// always read from its groups, and each upgrade brings that to the plan's by force.

// replicasSpec holds the groups of one set that are to grow.
type replicasSpec struct{ raises []raise }

func (replicasSpec) Kind() providers.Kind { return providers.KindReplicas }

// A raise is a group as it was observed, and the replicas that it is to have.
type raise struct {
	group
	to int
}

// grown returns the cluster with as many of a set's missing nodes as its groups can take. No group gets more than
// its share, nor the set more than its size, so the upgrade has nothing more to delete than it had.
func (c *cluster) grown(set *schema.NodeSet) (*cluster, []raise) {
	after, missing := *c, c.missing(set)
	after.groups = slices.Clone(c.groups)
	var raises []raise
	for i, g := range c.groups {
		share, _ := c.wanted(set, g)
		if more := min(share-g.Spec.Replicas, missing); more > 0 {
			after.groups[i].Spec.Replicas += more
			raises, missing = append(raises, raise{g, g.Spec.Replicas + more}), missing-more
		}
	}
	return &after, raises
}

// growthOf returns nil if none of the set's groups can take another node.
func (inv *inventory) growthOf(d *desiredRelease, set *schema.NodeSet) *providers.SetGrowth {
	c := inv.cluster(d.plan.Name)
	after, raises := c.grown(set)
	if len(raises) == 0 {
		return nil
	}
	return &providers.SetGrowth{
		Spec: replicasSpec{raises}, After: after.managedSet(d, inv.trialOf(d), set),
		Obstacle: cmp.Or(inv.machineObstacle(c, set.Name), c.joinObstacle(raises), autoscalerObstacle(raises)),
	}
}

// machineObstacle says why more nodes of a set's present machine may not come up.
func (inv *inventory) machineObstacle(c *cluster, set string) string {
	if len(c.revisions) == 0 || c.latest().status() != statusDeployed {
		return "the last upgrade did not finish, and may have left a group without its templates"
	}
	if id := c.presentImage(set); inv.lostImages[id] {
		return "its present image " + id + " is gone"
	}
	return ""
}

// presentImage is empty where it is not known.
func (c *cluster) presentImage(set string) string {
	if len(c.revisions) == 0 || c.latest().byHand() || c.latest().inputs == nil {
		return ""
	}
	return c.latest().inputs.Sets[set].ImageID
}

// joinObstacle goes by the versions that the groups have, as the plan's come only with the upgrade.
func (c *cluster) joinObstacle(raises []raise) string {
	i := slices.IndexFunc(c.groups, func(g group) bool { return g.set == ctlplaneSet })
	if i < 0 {
		return "the cluster has no control plane"
	}
	control, known := schema.ParseKubernetesVersion(c.groups[i].Spec.Version)
	for _, r := range raises {
		worker, alsoKnown := schema.ParseKubernetesVersion(r.Spec.Template.Spec.Version)
		if known && alsoKnown && control.CheckJoin(worker) != nil {
			return fmt.Sprintf("its present Kubernetes %s cannot join ctlplanes of %s", worker, control)
		}
	}
	return ""
}

// OldBounds is why an autoscaled set does not grow ahead of the upgrade that changes its bounds.
const OldBounds = "the autoscaler keeps its old bounds until then, and would remove the new nodes"

// autoscalerObstacle keeps planctl from making nodes that the autoscaler deletes, over and over.
func autoscalerObstacle(raises []raise) string {
	if slices.ContainsFunc(raises, func(r raise) bool { return r.bounds() != nil && r.bounds().Min < r.to }) {
		return OldBounds
	}
	return ""
}

// findLostImages looks up the present images of the sets that can grow, as the plans may no longer name them.
func (inv *inventory) findLostImages(plans []*schema.Cluster, read func([]*schema.Cluster) (catalog, error)) error {
	var present schema.Cluster
	for _, plan := range plans {
		c := inv.cluster(plan.Name)
		for _, set := range plan.Sets {
			if id := c.presentImage(set.Name); id != "" && !plan.Absent && c.missing(set) > 0 {
				present.Sets = append(present.Sets, &schema.NodeSet{Machine: schema.Machine{Image: id}})
			}
		}
	}
	if len(present.Sets) == 0 {
		return nil
	}
	names, err := read([]*schema.Cluster{&present})
	if err != nil {
		return err
	}
	inv.lostImages = map[string]bool{}
	for _, set := range present.Sets {
		choice, _ := names.Machine(set.Machine) // Without a flavor, it has a fault anyway.
		inv.lostImages[set.Machine.Image] = choice.ImageID == ""
	}
	return nil
}

// grow patches one group after another. What a kill leaves undone, the next plan has again.
func (s session) grow(ctx context.Context, spec replicasSpec) error {
	for _, r := range spec.raises {
		resource, read := s.resources.deployments, r.Metadata
		if r.set == ctlplaneSet {
			resource = s.resources.controlPlanes
		}
		patch := []patchOp{
			{"test", "/metadata/uid", read.UID},
			{"test", "/metadata/generation", read.Generation},
			{"add", "/spec/replicas", r.to},
			{"add", annotationPath(annotationGrown), time.Now().Add(s.skew).UTC().Format(time.RFC3339)},
		}
		_, err := s.dynamic.Resource(resource).Namespace(read.Namespace).
			Patch(ctx, read.Name, types.JSONPatchType, mustJSON(patch), metav1.PatchOptions{FieldManager: "planctl"})
		switch {
		case kubeconfig.Status(err) == http.StatusUnprocessableEntity:
			// The API server does not say that it was a test that failed.
			return fmt.Errorf("%s has changed since it was read, or may not have %d replicas: %s", read.Name, r.to, oneLine(err.Error()))
		case inadmissible(err):
			return fmt.Errorf("the management cluster refuses %d replicas of %s: %s", r.to, read.Name, oneLine(err.Error()))
		case err != nil:
			return fmt.Errorf("scaling %s: %w", read.Name, s.explain(err))
		}
	}
	return nil
}

// lastGrown returns when a group was last patched, or zero.
func (c *cluster) lastGrown() (last time.Time) {
	for _, g := range c.groups {
		if at, err := time.Parse(time.RFC3339, g.Metadata.Annotations[annotationGrown]); err == nil && at.After(last) {
			last = at
		}
	}
	return last
}
