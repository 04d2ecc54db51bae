package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// Live is the JSON of the daemon's API: that of status, and what only a daemon knows.
// The status page and status --server are both made from it.
type Live struct {
	Fleet    string        `json:"fleet"`
	Clusters []LiveCluster `json:"clusters"`
	Errors   []string      `json:"errors"`
	Warnings []string      `json:"warnings"`
	Sites    []liveSite    `json:"sites"`
	Source   Source        `json:"source"`
	DryRun   bool          `json:"dryRun,omitempty"`
	// Gaps is nil only from a daemon that is older than the field.
	Gaps []Gap `json:"gaps"`
	Spread
	// Time is the daemon's, from which ages are measured.
	Time time.Time `json:"time"`
}

// A Source is where a daemon reads its plans, and how that last went.
type Source struct {
	Location string    `json:"location"`
	Commit   string    `json:"commit,omitempty"`
	LastRead time.Time `json:"lastRead,omitzero"`
	Error    string    `json:"error,omitempty"`
}

// A liveSite is one site of a Live.
type liveSite struct {
	Name string `json:"name"`
	Up   bool   `json:"up"`
	// Leader is the replica that writes there. It is empty without replicas, or while none does.
	Leader string `json:"leader,omitempty"`
}

// A LiveCluster is one cluster of a Live.
type LiveCluster struct {
	clusterDocument
	// Observed is false while its state is unknown, and Teardown true when it is to go or has gone.
	Observed bool `json:"observed"`
	Teardown bool `json:"teardown,omitempty"`
	// Invalid is true while it is observed by its last valid plan.
	Invalid bool `json:"invalid,omitempty"`
	// Attention says why the cluster needs a person, if it does.
	Attention string `json:"attention,omitempty"`
	// ApproveLine, in the plan, or ApproveCommand releases the actions that the digest names.
	ApproveLine    string `json:"approveLine,omitempty"`
	ApproveCommand string `json:"approveCommand,omitempty"`
	// Since is when this daemon first saw the cluster in its condition.
	Since time.Time `json:"since,omitzero"`
	// Backup is set if the plan asks for backups.
	Backup *liveBackup `json:"backup,omitempty"`
	// Events are the newest first.
	Events []Event `json:"events"`
}

// A liveBackup is a cluster's last good backup, if one is known, and why the last try has failed, if it has.
type liveBackup struct {
	Name  string    `json:"name,omitempty"`
	Taken time.Time `json:"taken,omitzero"`
	Error string    `json:"error,omitempty"`
}

func documentBackup(b *reconcile.BackupReport) *liveBackup {
	if b == nil {
		return nil
	}
	document := &liveBackup{Name: b.Name, Taken: b.Taken.UTC()}
	if b.Err != nil {
		document.Error = b.Err.Error()
	}
	return document
}

// Live completes the result with a journal's events. The caller adds the source.
func (r Result) Live(journal *Journal, now time.Time) Live {
	document := r.StatusDocument()
	live := Live{
		Fleet: document.Fleet, Errors: document.Errors, Warnings: document.Warnings, Time: now.UTC(),
		Clusters: make([]LiveCluster, len(document.Clusters)), Gaps: r.gaps(), Spread: document.Spread,
		Sites: each(r.Report.Sites, func(s reconcile.SiteReport) liveSite {
			return liveSite{Name: s.Name, Up: s.Err == nil && !s.Observed.IsZero()}
		}),
	}
	for i, cluster := range r.Report.Clusters {
		c := LiveCluster{clusterDocument: document.Clusters[i], Observed: cluster.Observed, Teardown: cluster.Absent, Attention: attention(cluster)}
		c.Since, c.Events = journal.lookup(c.Name, c.Condition)
		c.Backup, c.Invalid = documentBackup(cluster.Backup), cluster.Invalid != ""
		if c.Digest != "" {
			c.ApproveCommand = r.approveCommand(cluster)
		}
		if c.Digest != "" && !cluster.Orphan {
			c.ApproveLine = approveLine(cluster)
		}
		live.Clusters[i] = c
	}
	return live
}

// attention returns the most serious reason for which a cluster needs a person.
func attention(c reconcile.ClusterReport) string {
	q := c.Quorum
	majority := q.Voters/2 + 1
	short := c.Observed && q.Formed && !c.Absent && documentSleep(c) == nil && q.Ready < q.Voters
	voters := fmt.Sprintf("%d of %d voters ready", q.Ready, q.Voters)
	retry := slices.IndexFunc(c.Actions, retriesInstall)
	switch {
	case retry >= 0 && !c.Failed():
		return whyRetry(c.Actions[retry])
	case short && q.Ready < majority:
		return "quorum is lost: " + voters
	case c.Failed():
		return slices.Concat(c.Errors, c.Failures)[0]
	case c.Observed && c.OpenShift != nil && c.OpenShift.Phase == planner.PhaseFailed:
		return documentOpenShift(c).line()
	case short && q.Ready == majority && !c.Active():
		return "quorum is at risk: " + voters
	}
	if c.Invalid != "" {
		return c.Invalid
	}
	for _, a := range c.Actions {
		if a.NeedsPerson() && a.Hold.Code != planner.HoldPaused {
			return a.Hold.Message
		}
	}
	if c.Backup != nil && c.Backup.Err != nil {
		return "backups fail: " + c.Backup.Err.Error()
	}
	return ""
}

// A Rank sorts clusters by how soon an operator should look at them.
type Rank string

// The ranks.
const (
	RankAttention Rank = "attention"
	rankUnknown   Rank = "unknown"
	rankChanging  Rank = "changing"
	rankPaused    Rank = "paused"
	rankConverged Rank = "converged"
)

// Ranks lists them in their order.
var Ranks = []Rank{RankAttention, rankUnknown, rankChanging, rankPaused, rankConverged}

// Label formats a rank, to follow a number of clusters.
func (r Rank) Label() string {
	if r == RankAttention {
		return "needing a person"
	}
	return string(r)
}

// Rank returns the cluster's rank.
func (c LiveCluster) Rank() Rank {
	switch {
	case c.Attention != "":
		return RankAttention
	case c.Condition == "unknown":
		return rankUnknown
	case c.Condition == "paused":
		return rankPaused
	case c.Condition == "converged" || c.Condition == "absent":
		return rankConverged
	}
	return rankChanging
}

// Known reports whether the counts of the cluster's nodes and voters mean anything.
func (c LiveCluster) Known() bool { return c.Observed && c.Condition != "absent" && !c.Sleep.off() }

// LacksVoter reports whether a quorum that had formed lacks a voter, and not for a sleep.
func (c LiveCluster) LacksVoter() bool {
	return c.Observed && !c.Teardown && c.Sleep == nil && c.Quorum.Formed && c.Quorum.Ready < c.Quorum.Voters
}

// Broken reports whether the cluster has an error or is short of voters, rather than waiting for approval.
func (c LiveCluster) Broken() bool {
	return c.Attention != "" && (len(c.Errors) > 0 || c.LacksVoter())
}

// Ranked returns the clusters, those that need a person first.
func (l Live) Ranked() []LiveCluster {
	order := func(c LiveCluster) int {
		switch {
		case c.LacksVoter() && c.Quorum.Ready <= c.Quorum.Voters/2:
			return -2
		case c.Broken():
			return -1
		}
		return slices.Index(Ranks, c.Rank())
	}
	return slices.SortedStableFunc(slices.Values(l.Clusters), func(a, b LiveCluster) int { return cmp.Compare(order(a), order(b)) })
}

// Problems lists the errors that are no single cluster's.
func (l Live) Problems() []string {
	if l.Source.Error == "" {
		return l.sharedErrors()
	}
	return append([]string{"the plans cannot be read: " + l.Source.Error}, l.sharedErrors()...)
}

func (l Live) sharedErrors() []string {
	own := map[string]bool{}
	for _, c := range l.Clusters {
		for _, message := range c.Errors {
			own[clusterError(c.Name, message)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Errors), func(line string) bool { return own[line] })
}

// Only leaves out all other clusters, and their errors and gaps.
func (l Live) Only(names []string) Live {
	// The shared digests are for other clusters too.
	l.Errors, l.Spread = orEmpty(l.sharedErrors()), Spread{}
	l.Gaps = slices.DeleteFunc(slices.Clone(l.Gaps), func(g Gap) bool { return g.Cluster != "" && !slices.Contains(names, g.Cluster) })
	l.Clusters = slices.DeleteFunc(slices.Clone(l.Clusters), func(c LiveCluster) bool { return !slices.Contains(names, c.Name) })
	for _, c := range l.Clusters {
		for _, message := range c.Errors {
			l.Errors = append(l.Errors, clusterError(c.Name, message))
		}
	}
	return l
}

// Ago formats the age of a time by the daemon's clock, as "5m".
func (l Live) Ago(t time.Time) string {
	switch age := max(l.Time.Sub(t), 0); {
	case t.IsZero():
		return ""
	case age < time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	}
}
