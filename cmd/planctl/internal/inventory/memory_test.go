package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The hosts of a world, as lists shows them.
const (
	far      = "far-worker-0 2001:db8::7 dev "
	ctlplane = "shop-ctlplane-0 192.0.2.4 prod "
	edge     = "shop-edge-0 198.51.100.5 prod "
)

func lists(t *testing.T, m *Memory, site string, want ...string) {
	t.Helper()
	hosts, err := m.Hosts(site)
	check(t, err)
	var got []string
	for _, h := range hosts {
		got = append(got, fmt.Sprint(h.Name, " ", h.address(Fixed), " ", h.Stage, " ", h.State))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func refuses(t *testing.T, m *Memory, site, why string) {
	t.Helper()
	if hosts, err := m.Hosts(site); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %d hosts and the error %v, want %q", len(hosts), err, why)
	}
}

var troubles = map[string]struct {
	happen func(*world)
	why    string
	hosts  []string
}{
	"a site fails": {
		(*world).westFails, "cluster far: site west does not answer",
		[]string{far + "unknown", ctlplane + "ready", edge + "unready"},
	},
	"a cluster's second site fails": {
		(*world).northFails, "cluster shop: site north does not answer",
		[]string{far + "stopped", ctlplane + "ready", edge + "unknown"},
	},
	"a cluster is not observed": {
		func(w *world) { w.cluster("shop").Observed, w.cluster("shop").Nodes = false, nil }, "cluster shop: it has not been observed",
		[]string{far + "stopped", ctlplane + "unknown", edge + "unknown"},
	},
	"a plan is invalid": {
		(*world).shopIsInvalid, "some plans have errors",
		[]string{far + "stopped", ctlplane + "unknown", edge + "unknown"},
	},
	"an invalid plan hides its cluster": {
		(*world).shopIsHidden, "some plans have errors",
		[]string{far + "stopped", ctlplane + "unknown", edge + "unknown"},
	},
	"a site that may hold an orphan has yet to answer": {
		func(w *world) { w.Report.Sites[2].Observed, w.Report.Clusters = time.Time{}, w.Report.Clusters[1:] }, "site west has not answered yet",
		[]string{far + "unknown", ctlplane + "ready", edge + "unready"},
	},
	"there are no plans": {
		func(w *world) { w.Fleet, w.Report = new(schema.Fleet), reconcile.Report{} }, "no site has been observed yet",
		[]string{far + "unknown", ctlplane + "unknown", edge + "unknown"},
	},
}

func TestUnknownIsNotEmpty(t *testing.T) {
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			m, troubled := new(Memory), newWorld()
			trouble.happen(troubled)
			refuses(t, m, "", "no site has been observed yet")
			m.Update(troubled.live())
			refuses(t, m, "", trouble.why)

			m.Update(newWorld().live())
			lists(t, m, "", far+"stopped", ctlplane+"ready", edge+"unready")
			for range 2 {
				m.Update(troubled.live())
				lists(t, m, "", trouble.hosts...)
			}
		})
	}
}

func TestASiteIsServedWhileAnotherHasNeverAnswered(t *testing.T) {
	m, w := new(Memory), newWorld()
	w.westFails()
	m.Update(w.live())
	lists(t, m, "east", ctlplane+"ready")
	lists(t, m, "north", edge+"unready")
	refuses(t, m, "west", "site west does not answer")
	if _, err := m.Hosts("eats"); !errors.Is(err, ErrNoSuchSite) {
		t.Errorf("a misspelt site gives %v", err)
	}
}

func TestANewSiteThatFailsHoldsOnlyItsOwnList(t *testing.T) {
	m, w := new(Memory), newWorld()
	w.Report.Sites, w.Report.Clusters = w.Report.Sites[:2], w.Report.Clusters[1:]
	m.Update(w.live())
	w = newWorld()
	w.westFails()
	m.Update(w.live())
	lists(t, m, "", ctlplane+"ready", edge+"unready")
	refuses(t, m, "west", "site west does not answer")
}

func TestWhatIsKnownToBeGoneIsForgotten(t *testing.T) {
	m, w := new(Memory), newWorld()
	m.Update(w.live())
	w.shopIsHidden()
	w.cluster("far").Nodes = nil
	m.Update(w.live())
	lists(t, m, "", ctlplane+"unknown", edge+"unknown")

	w.Fleet.Problems = nil
	m.Update(w.live())
	lists(t, m, "")
}

func TestAVMKeepsTheAddressThatItNoLongerTells(t *testing.T) {
	m, w := new(Memory), newWorld()
	m.Update(w.live())
	w.cluster("shop").Nodes[1] = vm("shop-edge-0", "edge", planner.NodeStopped)
	m.Update(w.live())
	lists(t, m, "north", edge+"stopped")

	w.cluster("shop").Nodes[1].ID = "its-successor"
	m.Update(w.live())
	hosts, err := m.Hosts("north")
	check(t, err)
	if targets := Targets(hosts, Query{}); len(targets) > 0 {
		t.Errorf("a new VM without an address is the target %v", targets)
	}
}
