package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

func TestTargetsGolden(t *testing.T) {
	query, err := ParseQuery("")
	check(t, err)
	var out strings.Builder
	check(t, report.WriteJSON(&out, Targets(hostsOf(newWorld().live()), query)))
	checkGolden(t, "targets.json", out.String())
}

func TestAQueryChoosesThePortAndTheAddress(t *testing.T) {
	for text, want := range map[string]string{
		"port=10250":                  "[2001:db8::7]:10250 192.0.2.4:10250 198.51.100.5:10250",
		"address=floating":            "[2001:db8::7]:9100 203.0.113.9:9100 198.51.100.5:9100",
		"Address=IPv6&port=%2080%0d&": "[2001:db8::7]:80 [2001:db8::4]:80 198.51.100.5:80",
		"port=0":                      `port is "0"; give a number from 1 to 65535`,
		"port=65536":                  `port is "65536"; give a number from 1 to 65535`,
		"port=":                       `port is ""; give a number from 1 to 65535`,
		"port=1&port=2":               `"port" is given twice; list one URL for each value`,
		"address=public":              `address is "public"; use fixed, floating or ipv6`,
		"site=":                       "site is empty; give it a value, or leave it out",
		"prot=80":                     `there is no parameter "prot"; use port, address, site or sleeping`,
		"sleeping=yes":                `sleeping is "yes"; use true or false`,
		"port=80;site=east":           "invalid semicolon separator in query; write the query as port=9100&address=fixed",
	} {
		query, err := ParseQuery(text)
		got := fmt.Sprint(err)
		if err == nil {
			var targets []string
			for _, group := range Targets(hostsOf(newWorld().live()), query) {
				targets = append(targets, group.Targets...)
			}
			got = strings.Join(targets, " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestASleepingClusterHasNoTargetsThroughAnOutage(t *testing.T) {
	var memory Memory
	expect := func(w *world, q Query, want string) {
		t.Helper()
		memory.Update(w.live())
		hosts, err := memory.Hosts("")
		check(t, err)
		var got []string
		for _, group := range Targets(hosts, q) {
			got = append(got, group.Labels[metaPrefix+"cluster"]+":"+group.Labels[metaPrefix+"sleep"])
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	w := newWorld()
	for i := range w.Report.Clusters {
		w.Report.Clusters[i].Asleep, w.Report.Clusters[i].Wakes = true, time.Unix(9, 0)
	}
	expect(w, Query{}, "")
	expect(w, Query{Sleeping: true}, "far:asleep shop:asleep shop:asleep")
	w.westFails()
	w.northFails()
	expect(w, Query{}, "")
	w.cluster("shop").Asleep = false
	expect(w, Query{}, "shop: shop:")
}
