package preview

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestFleetSettingsAreWorded(t *testing.T) {
	const (
		staged  = `fleet: stages: [{name: "dev"}, {name: "prod", soak: "1h"}], cluster: edge: stage: "dev"`
		winter  = `{from: "2026-12-20", to: "2027-01-02", timeZone: "Europe/Berlin", reason: "year's end"}`
		oneDay  = `{from: "2026-11-27"}`
		keyOnly = `cluster: edge: nodes: worker: onCreate: ["sshKeys"]`
	)
	long := strings.Repeat("a1b2.", 60)
	for name, c := range map[string]struct {
		base, head string
		want       []string
	}{
		"a stage between two": {staged, `fleet: stages: [{name: "dev"}, {name: "test", approval: true}, {name: "prod", soak: "2d"}], cluster: edge: stage: "test"`, []string{
			"fleet.stages [dev prod] -> [dev test prod]",
			"fleet.stages.test is added, with soak 0s, approval true, concurrentRollouts 1",
			"fleet.stages.prod.soak 1h0m0s -> 48h0m0s",
			"stage dev -> test",
		}},
		"no more stages": {staged, ``, []string{"fleet.stages [dev prod] -> (none)", "stage dev -> (none)"}},
		"freezes": {`fleet: freezes: [` + oneDay + `]`, `fleet: freezes: [` + winter + `]`, []string{
			"fleet.freezes loses 2026-11-27 00:00 until 2026-11-28 00:00 UTC",
			"fleet.freezes gains 2026-12-19 23:00 until 2027-01-02 23:00 UTC (year's end)",
		}},
		"freezes in another order": {`fleet: freezes: [` + oneDay + `,` + winter + `]`, `fleet: freezes: [` + winter + `,` + oneDay + `]`, nil},
		"digests": {`fleet: approve: ["abc", "def"]`, `fleet: approve: ["def", "` + long + `"]`, []string{
			"fleet.approve loses abc", "fleet.approve gains a1b2.a1b2.a1b2.a1b2.a1b2... (300 characters)",
		}},
		"labels": {`cluster: edge: labels: {env: "dev", old: "", same: "x"}`, `cluster: edge: labels: {env: "prod", "example.com/team": "a", same: "x"}`, []string{
			"labels.env dev -> prod", "labels.example.com/team (none) -> a", `labels.old "" -> (none)`,
		}},
		"a site goes on": {`site: east: paused: true`, ``, []string{
			"site.east.paused true -> false", "it was paused: whatever changed meanwhile would be applied too",
		}},
		"a pause moves to the site": {`cluster: edge: paused: true`, `site: east: paused: true`, []string{"site.east.paused false -> true", "paused true -> false"}},
		"onCreate":                  {``, keyOnly, []string{"nodes.worker.onCreate (none) -> [sshKeys]"}},
		"onCreate ends": {keyOnly, ``, []string{
			"nodes.worker.onCreate [sshKeys] -> (none)", "nodes.worker.onCreate: which nodes are outdated in sshKeys, and would now be replaced or resized",
		}},
	} {
		with := func(plan string) Side { return side(t, "", "more.cue", "package plans\n"+plan) }
		comparison := Revisions(with(c.base), with(c.head), nil, time.Now())
		got := comparison.Changes
		for _, cluster := range comparison.Clusters {
			got = append(append(got, cluster.Changes...), cluster.Unknown...)
			if len(cluster.Actions) > 0 {
				t.Errorf("%s: a setting alone gave %v", name, cluster.Actions)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
