package daemon

import (
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// markup is a name that an orphan may have, as the cloud checks none.
const markup = `"><img src=x onerror=document.title='run'></title>&x=#`

func healthyCluster(name string, number int) reconcile.ClusterReport {
	c := reconcile.ClusterReport{Observed: true, Commit: "3f9c2ab07d41", Plan: planner.Plan{
		Cluster: name, Site: "east", Quorum: planner.QuorumStatus{Voters: 3, Ready: 3, Formed: true},
	}}
	for _, role := range []schema.Role{"ctlplane", schema.RoleWorker} {
		c.Sets = append(c.Sets, planner.SetStatus{Name: string(role), Role: role, Desired: 3, Ready: 3})
		for i := range 3 {
			c.Nodes = append(c.Nodes, planner.NodeStatus{
				Name: fmt.Sprintf("%s-%s-%d", name, role, i), Role: role, State: planner.NodeReady,
				Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, byte(number / 256), byte(number), byte(len(c.Nodes))})},
			})
		}
	}
	return c
}

// largeFleet has 1,000 clusters, of which the last few by name are in trouble.
func largeFleet() report.Live {
	var clusters []reconcile.ClusterReport
	add := func(name string) *reconcile.ClusterReport {
		clusters = append(clusters, healthyCluster(name, len(clusters)))
		return &clusters[len(clusters)-1]
	}
	replace := func(code planner.HoldCode, why string) []planner.Action {
		return []planner.Action{{
			Verb: planner.Replace, Key: providers.Key{Kind: providers.KindNode, Name: markup}, Reason: markup, Loses: []string{markup},
			Hold: &planner.Hold{Code: code, Message: why},
		}}
	}
	for i := range 993 {
		add(fmt.Sprintf("shop-%03d", i))
	}
	clusters[992].OpenShift = &planner.OpenShiftStatus{
		Phase: planner.PhaseInstalled, Version: "4.22.3", Operators: []planner.Operator{{Name: "console", Message: "its route is not admitted"}},
	}
	paused := add("t-paused")
	paused.Paused, paused.Pause = true, &providers.Pause{By: markup, Reason: "paused for " + markup}
	paused.Requests = []providers.NodeRequest{{Op: providers.RebootNode, Node: "t-paused-worker-0", By: markup}}
	add("u-window").Actions = replace(planner.HoldWindow, "waits for the window")
	add("v-unknown").Observed = false
	held := add("w-held")
	held.Actions, held.Digest = replace(planner.HoldApproval, "needs approval"), "8eb105f02456"
	held.Actions = append(held.Actions, planner.Action{
		Verb: planner.Report, Key: providers.Key{Kind: planner.KindInstall, Name: "w-held"}, Reason: "save the logs <img>",
		Loses: []string{"one", "two"}, Hold: &planner.Hold{Code: planner.HoldFailed, Message: "approve to install again"},
	})
	add("x-at-risk").Quorum.Ready = 2
	add("y-lost").Quorum.Ready = 1
	odd := add(markup)
	odd.Site, odd.Errors, odd.Notes, odd.Nodes[0].Detail = markup, []string{markup}, []string{markup}, markup
	odd.OpenShift = &planner.OpenShiftStatus{Version: markup, Detail: markup, Operators: []planner.Operator{{Name: markup, Message: markup}}}
	odd.Actions, odd.Digest = replace(planner.HoldApproval, markup), markup

	now, journal := time.Unix(1e9, 0), new(report.Journal)
	state := reconcile.Report{Clusters: clusters, Sites: []reconcile.SiteReport{{Name: markup, Err: errors.New(markup)}}}
	journal.Compare(state, now.Add(-3*time.Hour))
	journal.Write(reconcile.Write{Cluster: markup, Action: odd.Actions[0], Err: errors.New(markup)}, now)
	live := report.Result{Fleet: &schema.Fleet{Name: "acme"}, Report: state}.Live(journal, now)
	live.Source = report.Source{Location: markup, Error: markup}
	return live
}

// oddHistory has markup wherever Git, a user or a site has a say.
func oddHistory(cluster string) (report.History, error) {
	if cluster == "v-unknown" {
		return report.History{}, errors.New(markup)
	}
	var record providers.StoredRecord
	record.SetHistory([]providers.HistoryEntry{{
		Provenance: providers.Provenance{Commit: `">` + markup, Author: markup}, Approvers: []string{markup}, Held: true,
		Done: []providers.Tally{{Verb: "deleted", Kind: providers.KindNode, Count: 1, Names: []string{markup}, Reasons: []string{markup}}},
	}})
	return report.DocumentHistory(cluster, reconcile.Sighting{Record: &record})
}

func TestPage(t *testing.T) {
	live := largeFleet()
	handler := pageHandler(func() report.Live { return live }, oddHistory)
	get := func(query string, status int) string {
		t.Helper()
		out := httptest.NewRecorder()
		handler.ServeHTTP(out, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
		if out.Code != status || strings.Contains(out.Body.String(), "<img") {
			t.Fatalf("?%s: status %d, or text has become markup:\n%s", query, out.Code, out.Body)
		}
		return html.UnescapeString(out.Body.String())
	}
	rows := func(query string) (names []string) {
		t.Helper()
		for _, match := range regexp.MustCompile(`<th scope="row"><a href="[^"]*">(.*)</a>`).FindAllStringSubmatch(get(query, http.StatusOK), -1) {
			names = append(names, match[1])
		}
		return names
	}
	expect := func(got []string, want ...string) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the rows (-want +got):\n%s", diff)
		}
	}

	expect(rows("")[:8], "y-lost", "x-at-risk", markup, "w-held", "v-unknown", "u-window", "t-paused", "shop-000")
	expect(rows("show=attention&q=QUORUM"), "y-lost", "x-at-risk")
	expect(rows("q=east+10.0.77.5"), "shop-077")
	expect(rows("q="+url.QueryEscape(markup)), markup, "t-paused")
	if first, all := len(rows("")), len(rows("rows=all")); first != 100 || all != 1000 {
		t.Errorf("%d rows at first, and %d in all", first, all)
	}

	held := get("cluster=w-held", http.StatusOK)
	for _, want := range []string{`cluster: "w-held": approve: "8eb105f02456"`, "needs approval", "loses its disk", "3 of 3 voters", "3f9c2ab", "for 3h", "w-held-worker-2"} {
		if !strings.Contains(held, want) {
			t.Errorf("the cluster's page lacks %q", want)
		}
	}
	for query, want := range map[string]string{
		"cluster=w-held":    "save the logs.*approve to install again.*loses 2 disks: one, two.*needs approval.*To approve",
		"cluster=u-window":  "History.*commit .* by .*<img.*deleted node .*<img.*approved by .*<img.*the rest of it is held.*Recent events",
		"cluster=v-unknown": "History.*Not known: .*<img",
		"show=paused":       "t-paused.*paused by .*<img.*paused for .*<img",
		"cluster=t-paused":  "Request: reboot t-paused-worker-0, asked for by .*<img",
		"q=4.22.3":          "shop-992.*OpenShift 4.22.3: installed; waits for 1 operator: console",
		"cluster=shop-992":  "OpenShift 4.22.3.*>installed<.*console.*>unavailable<.*its route is not admitted",
	} {
		if !regexp.MustCompile("(?s)" + want).MatchString(get(query, http.StatusOK)) {
			t.Errorf("?%s lacks %q", query, want)
		}
	}
	get("cluster="+url.QueryEscape(markup), http.StatusOK)
	get("cluster=no"+url.QueryEscape(markup), http.StatusNotFound)
}
