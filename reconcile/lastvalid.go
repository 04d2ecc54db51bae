package reconcile

import (
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// An error in the plans takes clusters out of the fleet, and a shared file takes all. Serve goes on observing
// those by their last valid plans. It writes nothing for them, and to the other clusters' guard they stay unknown.

// lastValid is what earlier revisions make up for in one that has errors.
type lastValid struct {
	// fleet has the valid clusters and the others, and the sites of both.
	fleet *schema.Fleet
	// commits holds the others, each with the commit of its plan, if any.
	commits map[string]string
}

// After returns the revision with the last one's plans for the clusters that an error has taken from it.
func (r Revision) After(last Revision) Revision {
	r.lastValid = lastValid{}
	is, was := r.Fleet, last.Observed()
	if was == nil || was.Name == "" || len(is.Errors()) == 0 || is.Name != "" && is.Name != was.Name {
		return r
	}
	fleet := *is
	if is.Name == "" {
		fleet = *was
		fleet.Problems, fleet.Whole, fleet.Scope, fleet.Invalid, fleet.HidesSites = is.Problems, false, is.Scope, is.Invalid, is.HidesSites
	}
	fleet.Clusters, fleet.Sites = slices.Clone(is.Clusters), map[string]*schema.Site{}
	commits := map[string]string{}
	for _, plan := range was.Clusters {
		// A plan means nothing on a site that now leads elsewhere.
		moved := func(site string) bool {
			return was.Sites[site] == nil || is.Sites[site] != nil && is.Sites[site].Address() != was.Sites[site].Address()
		}
		if is.Cluster(plan.Name) != nil || slices.ContainsFunc(plan.Sites(), moved) {
			continue
		}
		commit, older := last.lastValid.commits[plan.Name]
		if !older {
			commit = last.Commit
		}
		fleet.Clusters, commits[plan.Name] = append(fleet.Clusters, plan), commit
		for _, site := range plan.Sites() {
			fleet.Sites[site] = was.Sites[site]
		}
	}
	maps.Copy(fleet.Sites, is.Sites)
	slices.SortFunc(fleet.Clusters, func(a, b *schema.Cluster) int { return strings.Compare(a.Name, b.Name) })
	r.lastValid = lastValid{fleet: &fleet, commits: commits}
	return r
}

// Observed returns the fleet with the last valid plans in it, if there are any. It is not for deciding on writes.
func (r Revision) Observed() *schema.Fleet {
	if r.lastValid.fleet != nil {
		return r.lastValid.fleet
	}
	return r.Fleet
}

// Invalid says that a cluster is observed by its last valid plan, if it is.
func (r Revision) Invalid(cluster string) string {
	commit, invalid := r.lastValid.commits[cluster]
	if !invalid {
		return ""
	}
	if commit != "" {
		commit = " of commit " + commit[:min(len(commit), 12)]
	}
	return "the plans have an error, so it is only observed, by its last valid plan" + commit + ": fix the error"
}

// fleetOf returns the fleet that a cluster's plan is in. A valid plan knows nothing of the others' sites.
func (l *loop) fleetOf(c *cluster) *schema.Fleet {
	if c.invalid != "" {
		return l.revision.Observed()
	}
	return l.revision.Fleet
}
