package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A digest comes in three forms:
//
//	a cluster's   12 hex digits, for its held actions
//	a shared one  the tag of each such digest, in a row
//	a plans'      KINDS.CLUSTERS, or several such joined by dashes: the tags of the kinds of action that the
//	              offline diff has foreseen, and one for each cluster's plan that it has foreseen them for
//
// The last two end in a check, and grow with the clusters. One hash of them all would be void for all as soon as one had changed or accepted it.

const tagLength = 8

func tagOf(parts ...string) string { return schema.Base32Hash(tagLength, parts...) }

// SharedDigest returns one digest for the plans' held actions, and the clusters that it covers.
func SharedDigest(plans []Plan) (digest string, clusters []string) {
	return join(plans, func(p Plan) string {
		if !p.Shareable {
			return ""
		}
		return p.Digest
	})
}

// SkipSoak returns one digest that lets the plans' changes skip their soak, and the clusters that it covers.
func SkipSoak(plans []Plan) (digest string, clusters []string) {
	return join(plans, func(p Plan) string { return p.SoakDigest })
}

func join(plans []Plan, digestOf func(Plan) string) (digest string, clusters []string) {
	var tags strings.Builder
	for _, plan := range plans {
		if own := digestOf(plan); own != "" {
			tags.WriteString(tagOf(own))
			digest, clusters = own, append(clusters, plan.Cluster)
		}
	}
	if len(clusters) > 1 {
		digest = schema.WithCheck(tags.String())
	}
	return digest, clusters
}

// PlanDigest returns the digest for what a forecast holds, and the clusters that it covers.
func PlanDigest(plans []Plan) (digest string, clusters []string) {
	byKinds := map[string]string{}
	for _, plan := range plans {
		if plan.foreseen.kinds != "" {
			byKinds[plan.foreseen.kinds] += plan.foreseen.cluster
			clusters = append(clusters, plan.Cluster)
		}
	}
	var groups []string
	for _, kinds := range slices.Sorted(maps.Keys(byKinds)) {
		groups = append(groups, kinds+"."+byKinds[kinds])
	}
	return schema.WithCheck(strings.Join(groups, "-")), clusters
}

// foreseen is one cluster's part of a plans' digest.
type foreseen struct{ kinds, cluster string }

const deleteKind = "delete"

// foreseeable gives an ID its kind. A change of size counts as one thing, as each site words it in its own way.
func (id approvalID) foreseeable(changes []providers.Change, what ...string) approvalID {
	var words []string
	for _, change := range changes {
		word := change.Public()
		if (schema.Input{Field: change.Field}).IsSize() {
			word = "size"
		}
		words = with(words, word)
	}
	id.kind = strings.Join(slices.Concat(what, words), "\x00")
	return id
}

// heldKinds returns the held IDs that the offline diff could have foreseen, by the tag of their kind.
func (g *guarded) heldKinds() map[string][]approvalID {
	if g.digest == "" || g.stopped || !g.shareable() {
		return nil
	}
	byKind, seen := map[string][]approvalID{}, map[approvalID]bool{}
	for _, a := range g.actions {
		if why := a.Hold; why != nil && why.approvalID.kind != "" && (why.Code == HoldApproval || why.Code == HoldBudget) && !seen[why.approvalID] {
			kind := why.approvalID.kind + "\x00" + string(why.Code)
			byKind[kind], seen[why.approvalID] = append(byKind[kind], why.approvalID), true
		}
	}
	byTag := map[string][]approvalID{}
	for kind, ids := range byKind {
		if strings.HasPrefix(kind, deleteKind) {
			kind += fmt.Sprint(len(ids)) // The plan does not say how many go.
		}
		byTag[tagOf(kind)] = ids
	}
	return byTag
}

// foreseen puts a tag of the digests that the base has among the kinds, so that the new one differs from any that is used up.
func (g *guarded) foreseen(earlier []string) foreseen {
	if !g.view.Forecast {
		return foreseen{}
	}
	kinds := strings.Join(slices.Sorted(maps.Keys(g.heldKinds())), "")
	if kinds != "" && len(earlier) > 0 {
		kinds += tagOf(earlier...)
	}
	return foreseen{kinds, g.planTag(kinds)}
}

func (p *Proposal) planTag(kinds string) string {
	return tagOf(p.view.Fleet.Name, p.view.Name, p.cluster.PublicHash, kinds)
}

// shareable is false where an approval would delete a cluster or what it keeps, or overrule a doubt about the plans or the record.
func (g *guarded) shareable() bool {
	grave := func(a Action) bool {
		if a.Hold == nil {
			return false
		}
		discards := a.discards || slices.ContainsFunc(a.Loses, func(disk string) bool { return slices.Contains(g.cluster.Discard, disk) })
		ordinary := slices.Contains([]HoldCode{HoldApproval, HoldBudget, HoldFailed}, a.Hold.Code) && a.Kind != KindInstall
		return discards || a.Hold.approvable() && !ordinary
	}
	restores := g.restoreHold != nil || g.state.Kubeadm.Restore != nil
	return !g.cluster.Absent && !restores && !slices.ContainsFunc(g.actions, grave)
}

// digests are those that a person has given, taken apart.
type digests struct {
	whole, tags map[string]bool
	// plans holds the tags of the clusters' plans, by the kinds that go with them.
	plans map[string]map[string]bool
}

// readDigests takes lists that are separated by commas, in any letter case. A long digest may have been wrapped.
func readDigests(lists ...string) digests {
	text := strings.ToLower(strings.Join(strings.Fields(strings.Join(lists, ",")), ""))
	if text == "" {
		return digests{}
	}
	d := digests{whole: map[string]bool{}, tags: map[string]bool{}, plans: map[string]map[string]bool{}}
	var parts []string
	for digest := range strings.SplitSeq(text, ",") {
		if body, whole := schema.DigestBody(digest); whole {
			parts = append(parts, strings.Split(body, "-")...)
		}
	}
	for _, digest := range parts {
		d.whole[digest] = true
		tags := d.tags
		if kinds, clusters, found := strings.Cut(digest, "."); found {
			if d.plans[kinds] == nil {
				d.plans[kinds] = map[string]bool{}
			}
			digest, tags = clusters, d.plans[kinds]
		}
		for _, tag := range splitTags(digest) {
			tags[tag] = true
		}
	}
	return d
}

func splitTags(row string) (tags []string) {
	for ; len(row)%tagLength == 0 && row != ""; row = row[tagLength:] {
		tags = append(tags, row[:tagLength])
	}
	return tags
}

// names reports whether they have a cluster's digest, which may be empty.
func (d digests) names(digest string, shareable bool) bool {
	return digest != "" && (d.whole[digest] || shareable && d.tags[tagOf(digest)])
}
