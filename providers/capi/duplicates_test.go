package capi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSignsThatAClusterRunsAlready(t *testing.T) {
	w := newWorld(t)
	inv := w.inventory(loadFleet(t))
	if fleets, places := inv.namesakes(w.listing), inv.elsewhere(w.listing); len(fleets)+len(places) > 0 {
		t.Fatalf("a cluster is its own duplicate: %v, %v", fleets, places)
	}
	inv.management = "another"
	if sign := inv.elsewhere(w.listing)["edge"]; !strings.Contains(sign, "credential c1") {
		t.Errorf("another management cluster gives %q", sign)
	}
	inv.fleet = "renamed"
	if diff := cmp.Diff(map[string]string{"edge": "acme"}, inv.namesakes(w.listing)); diff != "" || len(inv.elsewhere(w.listing)) > 0 {
		t.Errorf("a renamed fleet gives %v and (-want +got):\n%s", inv.elsewhere(w.listing), diff)
	}
}
