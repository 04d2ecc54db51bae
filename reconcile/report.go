package reconcile

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Report is how a fleet stands. Nothing changes it afterwards.
type Report struct {
	// Revision is the Number of the one that the engine works from.
	Revision int
	// Partial is true while the first answer of a site, or a cluster's plan, is yet to come and not overdue.
	Partial bool
	// Clusters is sorted by name. It includes orphans, and clusters whose site failed.
	Clusters []ClusterReport
	// Sites is sorted by name.
	Sites []SiteReport
}

// A ClusterReport is how one cluster stands.
type ClusterReport struct {
	// Plan is the last one made. Before any, it has only the names and the desired counts.
	planner.Plan
	// Spec is nil while the cluster has no plan, not even a last valid one. Invalid says so if it is that one.
	Spec    *schema.Cluster
	Invalid string
	// Observed is false when the plan does not rest on a current observation: the site has
	// not answered yet or has failed, or the cluster has no Spec.
	Observed bool
	// UpToDate is true when it was also made for the report's revision, and not for an earlier one.
	UpToDate bool
	// Failures are the writes that failed and have not succeeded since. KeepsFailing is true once a sync would have given one up.
	Failures     []string
	KeepsFailing bool
	// NodeFailures has one of them for each node that any is about.
	NodeFailures map[string]string
	// LockedBy tells who else holds the lease that this engine waits for, and until when.
	LockedBy string
	// AwaitsRecord is true while writes wait for a record that the listings may have left out.
	AwaitsRecord bool
	// Wrote is true once this engine has written for the cluster.
	Wrote bool
	// Commit is the last commit at which the cluster had converged.
	Commit string
	// LastSuccess is when a pass last ended without an error.
	LastSuccess time.Time
	// Backup is set by Serve, for a cluster whose plan asks for backups.
	Backup *BackupReport
	// Sighting has the cluster's history.
	Sighting Sighting
}

// A BackupReport is how one cluster's backups stand.
type BackupReport struct {
	Every time.Duration
	// Name and Taken are those of the last good one, and zero while none is known.
	Name  string
	Taken time.Time
	// Err is why the last try to list them or to take one on time has failed.
	Err error
	// Failures counts the tries that have failed since the engine started.
	Failures int
}

// A SiteReport is how one site stands.
type SiteReport struct {
	Name string
	// Err is why the last observation failed. It is not repeated on the site's clusters.
	Err error
	// KeepsFailing is true once a sync would have given the site up.
	KeepsFailing bool
	Warnings     []string
	// Free is what is left of each quota that has a limit.
	Free []providers.Amount
	// Quotas is how much of each was used when they were last read, with Options.QuotaInterval.
	Quotas []providers.Quota
	// Shared is true with Options.Led, and Led while this replica leads the site.
	Shared, Led bool
	// Observed is when the last whole observation began.
	Observed time.Time
}

// Known reports whether all of the cluster has been observed and compared with its plan.
func (c ClusterReport) Known() bool { return c.Observed && len(c.Unchecked) == 0 }

// Converged reports whether the cluster is known to match its plan.
func (c ClusterReport) Converged() bool {
	return c.Known() && c.Invalid == "" && len(c.Actions) == 0 && !c.Failed()
}

// Failed reports whether the cluster has an error of its own.
func (c ClusterReport) Failed() bool { return len(c.Errors) > 0 || len(c.Failures) > 0 }

// Failed reports whether any site or cluster has an error.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Sites, func(s SiteReport) bool { return s.Err != nil }) ||
		slices.ContainsFunc(r.Clusters, ClusterReport.Failed)
}

// Converged reports whether every cluster is known to match its plan.
func (r Report) Converged() bool {
	return !r.Failed() && !slices.ContainsFunc(r.Clusters, func(c ClusterReport) bool { return !c.Converged() })
}

// A Write is an action that was carried out, or that failed.
type Write struct {
	Cluster string
	Action  planner.Action
	Err     error
}

// A Pass is one round for one cluster: observing, planning and any writes.
type Pass struct {
	Cluster  string
	Duration time.Duration
	Failed   bool
}
