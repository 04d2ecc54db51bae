package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A setUpdate is one write that does many things. Less of it is left after a kill, and it may come to
// replace more while it waits for a window. So its exact ID lists a hash for each thing that the diff
// showed, and an approval releases every write that does no others. The counts of an autoscaled set are left
// out, as they change while the write waits. Its bounds stand for them.

const partSeparator = "+"

// A setApproval is how the stored approvals bear on a setUpdate.
type setApproval struct {
	// wanted is what a person would approve now, or the approval that covers all of it.
	wanted approvalID
	// outgrown is an approval of the same changes that showed fewer groups as replaced, if there is one.
	outgrown approvalID
	// coversGrowth is true if wanted is the first release's ID of the whole write, which a set's growth would void.
	coversGrowth bool
}

// findApproval names the write as grown has it: after all growth that can go ahead. So a digest is the same before and after that.
func (u *setUpdate) findApproval(grown *setUpdate, cluster *schema.Cluster, state providers.State, object *providers.Object) setApproval {
	idOf := func(changes ...providers.Change) approvalID {
		return approvalOfPlan(cluster, func(plan string) approvalID { return approvalOf("hand over "+plan, object, changes) })
	}
	// The whole names no group, so it stands for a diff that shows every changed set as replaced.
	if whole := idOf(u.changes...); approved(state, whole) {
		return setApproval{wanted: whole, coversGrowth: len(u.growth) > 0}
	}
	changes := []string{idOf().exact}
	for _, change := range grown.steady.changes {
		if !slices.Contains(grown.growth, change) {
			changes = append(changes, idOf(change).exact)
		}
	}
	parts := slices.Clone(changes)
	for _, group := range grown.replaced {
		parts = append(parts, approvalNamed("replace", group).exact)
	}
	found := setApproval{wanted: approvalID{exact: strings.Join(parts, partSeparator), public: idOf(grown.steady.changes...).public}}
	found.wanted = found.wanted.foreseeable(grown.steady.changes, "hand over", fmt.Sprint(grown.steady.sets))
	if grown.keeps {
		found.wanted.public += partSeparator + approvalNamed(grown.replaced...).public
	}
	if stored, ok := approvalWith(state, parts); ok {
		found.wanted.exact = stored
	} else if stored, ok := approvalWith(state, changes); ok {
		found.outgrown = approvalID{exact: stored, public: found.wanted.public}
	}
	return found
}

// approvalWith returns a stored ID that has all of these parts.
func approvalWith(state providers.State, parts []string) (exact string, found bool) {
	if state.Approval == nil {
		return "", false
	}
	for _, id := range state.Approval.IDs {
		has := strings.Split(id, partSeparator)
		if !slices.ContainsFunc(parts, func(part string) bool { return !slices.Contains(has, part) }) {
			return id, true
		}
	}
	return "", false
}

// cautiousDigest returns that of a diff which could not tell what a setUpdate keeps, and so showed more as replaced.
func (g *guarded) cautiousDigest() string {
	cautious := heldApprovals(g.actions)
	for i, id := range cautious {
		cautious[i].public, _, _ = strings.Cut(id.public, partSeparator)
	}
	return g.Proposal.digest(cautious)
}
