package daemon

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/reconcile"
)

// askedReadRest is the least time between two reads of the source that questions bring about.
const askedReadRest = 5 * time.Second

// A Question asks whether a push has landed.
type Question struct {
	// Commit is the full hash of the one that the daemon's has to contain, if any.
	Commit    string
	Selection selection.Selection
	// Waited is how long ago the plans were as they should be. It is no time, as the two clocks may differ.
	Waited time.Duration
}

func (q Question) query() url.Values {
	query := url.Values{"cluster": q.Selection.Names, "waited": {q.Waited.String()}}
	if q.Commit != "" {
		query.Set("commit", q.Commit)
	}
	if !q.Selection.Selector.Empty() {
		query.Set("selector", q.Selection.Selector.String())
	}
	return query
}

func parseQuestion(query url.Values) (q Question, err error) {
	q = Question{Commit: query.Get("commit"), Selection: selection.Selection{Names: query["cluster"]}}
	if query.Has("commit") && !fullHash.MatchString(q.Commit) {
		return q, fmt.Errorf("commit: give the 40 digits that git rev-parse prints, not %.50q", q.Commit)
	}
	for _, text := range query["selector"] {
		if err := q.Selection.Selector.Set(text); err != nil {
			return q, fmt.Errorf("selector: %w", err)
		}
	}
	q.Waited = forEver
	if query.Has("waited") {
		if q.Waited, err = time.ParseDuration(query.Get("waited")); err != nil || q.Waited < 0 {
			return q, fmt.Errorf("waited: give a time such as 30s, not %.50q", query.Get("waited"))
		}
	}
	return q, nil
}

const forEver = time.Duration(math.MaxInt64)

var fullHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (d *Daemon) serveVerdict(w http.ResponseWriter, r *http.Request) {
	question, err := parseQuestion(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	serveJSON(w, d.answer(question))
}

// answer gives the verdict once the daemon has the plans in question, and has the source read if that may bring them.
func (d *Daemon) answer(q Question) report.Answer {
	s := d.current()
	answer := report.Answer{Source: d.describeSource(s), Follows: d.options.Source.follows(), Time: time.Now().UTC()}
	fresh := !s.began.IsZero() && time.Since(s.began) <= q.Waited
	var err error
	if q.Commit != "" && s.revision.History != nil {
		var contains bool
		contains, err = s.revision.History.Contains(q.Commit)
		// A folder changes without a commit.
		answer.Reached, answer.Lacks = contains && (fresh || answer.Follows != ""), !contains && fresh && err == nil
	} else {
		answer.Reached = fresh
	}
	if answer.Reached {
		answer.Verdict = d.selectedVerdict(s, q.Selection)
		return answer
	}
	answer.Verdict = report.Verdict{Commit: s.revision.Commit, Outcome: report.Pending, Clusters: []report.ClusterVerdict{}}
	switch {
	case s.failure != "":
		answer.Reason = "the daemon cannot read the plans: " + s.failure
	case err != nil:
		answer.Reason = "the daemon cannot read its history: " + err.Error()
	case answer.Lacks:
		answer.Reason = fmt.Sprintf("the daemon lacks commit %.12s: %s is at %.12s", q.Commit, answer.Where(), s.revision.Commit)
	default:
		answer.Reason = "the daemon is reading the plans"
	}
	if last := d.askedRead.Load(); !fresh && (last == nil || time.Since(*last) > askedReadRest) && d.askedRead.CompareAndSwap(last, new(time.Now())) {
		d.wake()
	}
	return answer
}

// verdict judges the last revision that was read, for the named clusters or, with nil, for all.
func (d *Daemon) verdict(s state, only []string) report.Verdict {
	return report.Judge(s.revision, d.engine.Report(), report.VerdictOptions{Only: only, DryRun: d.options.DryRun})
}

// selectedVerdict matches a selector against the clusters that this daemon works on.
func (d *Daemon) selectedVerdict(s state, selected selection.Selection) report.Verdict {
	if selected.Selector.Empty() {
		return d.verdict(s, selected.Names)
	}
	// An error may hide any label, so it counts as it does for the whole fleet.
	current, options := d.engine.Report(), report.VerdictOptions{DryRun: d.options.DryRun}
	if current.Revision != s.revision.Number || len(s.revision.Fleet.Errors()) > 0 {
		return report.Judge(s.revision, current, options)
	}
	candidates := slices.DeleteFunc(selection.Candidates(s.revision.Fleet), func(c selection.Candidate) bool {
		return !slices.ContainsFunc(current.Clusters, func(r reconcile.ClusterReport) bool { return r.Cluster == c.Name })
	})
	var err error
	if options.Only, err = selected.Resolve(candidates); err != nil {
		return report.Verdict{Commit: s.revision.Commit, Outcome: report.Failed, Reason: err.Error(), Clusters: []report.ClusterVerdict{}}
	}
	return report.Judge(s.revision, current, options)
}
