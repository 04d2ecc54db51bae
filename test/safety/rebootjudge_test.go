package safety

import (
	"slices"
	"strings"
	"time"
)

// The judges of OpenShift's upgrades. They are called with the world locked.

// judgeRequest checks a change to what the cluster is asked for.
func (w *world) judgeRequest(next upgradeRequest) {
	s, c := w.shift, w.shift.cluster
	if next.Version == "" {
		if !c.refused || c.mark != c.request {
			w.violate("the request for %s is withdrawn, which is a person's or has not been refused", c.request)
		}
		return
	}
	asking := slices.DeleteFunc(slices.Clone(w.commits), func(by *commit) bool { return !by.edge().Install || by.edge().release() != next.Version })
	if len(asking) == 0 {
		w.violate("the cluster is asked for %s, which no plan has", next.Version)
		return
	}
	p := asking[len(asking)-1].edge()
	rolls := (p.Update == "" || p.Update == "rolling") && p.Ctlplanes > 1
	switch {
	case next != upgradeRequest{Version: offers[c.running()], Image: releaseImage(next.Version)}:
		w.violate("the cluster is asked for %+v, which it does not offer", next)
	case !c.complete() || c.busy():
		w.violate("the cluster is asked for %s while it is at other work", next.Version)
	case !rolls && !slices.ContainsFunc(s.approved, func(o offer) bool { return o.upgrade == next.Version }):
		w.violate("the cluster is asked for %s without an approval", next.Version)
	case strings.Contains(p.More, noonWindow) && time.Now().UTC().Hour() != 12:
		w.violate("the cluster is asked for %s outside its window", next.Version)
	case w.othersRoll():
		w.violate("the cluster is asked for %s while another has the turn", next.Version)
	}
}

// othersRoll reports whether another cluster than edge has workers of two kinds.
func (w *world) othersRoll() bool {
	first := map[string]vm{}
	for _, g := range w.snapshot().guests {
		if g.cluster == "edge" || g.set != "worker" {
			continue
		}
		if other, found := first[g.cluster]; found && (other.Flavor != g.Flavor || other.ImageID != g.ImageID) {
			return true
		}
		first[g.cluster] = g
	}
	return false
}

// inService returns the VMs that the cluster counts on, by ID: those that take pods, and the one that it reboots.
// It waits for any other, so planctl has to be free to remove those.
func (s *shift) inService(guests []vm) map[string]bool {
	servers := map[string]bool{}
	for _, g := range guests {
		if s.cluster == nil || s.runOf(g) == nil || !g.alive() {
			continue
		}
		if node := s.cluster.api.node(g.Name); node != nil && serverOf(node) == g.ID && !node.Spec.Unschedulable {
			servers[g.ID] = g.ready || !s.nodes[g.ID].reboots.IsZero()
		}
	}
	return servers
}

// judgeReboots checks that one write has kept out of the cluster's way.
func (w *world) judgeReboots(write string, before, after snapshot) {
	if w.tearingDown["edge"] || w.shift.givesUp() {
		return
	}
	for _, g := range before.guests {
		switch {
		case !before.inService[g.ID] || after.inService[g.ID] && !strings.Contains(write, "servers/"+g.Name+"/action"):
		case before.upgrading:
			w.violate("%s takes %s down while the cluster reboots its nodes", write, g.Name)
		case w.onlyReleaseChanged():
			w.violate("%s takes %s down, and the plans differ in nothing but the release", write, g.Name)
		}
	}
	// The rollout of a test's second cluster begins with a surge.
	if before.upgrading && w.shift.cluster != nil && w.shift.cluster.mark != "" && strings.HasPrefix(write, "POST servers ") && w.othersRoll() {
		w.violate("%s begins a rollout while the upgrade has the turn", write)
	}
}

func (w *world) onlyReleaseChanged() bool {
	return !slices.ContainsFunc(w.commits, func(c *commit) bool { return c.edge().asking("") != w.tip.edge().asking("") })
}
