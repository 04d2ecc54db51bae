package inventory

import (
	"errors"
	"fmt"
	"slices"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A Memory holds a fleet's hosts, and fills each gap in a status with those that it last saw there.
// The zero value has seen nothing.
type Memory struct {
	hosts []Host
	gaps  []report.Gap
	// seen says of each site whether a status has had no gap there, and whole whether that has held for all.
	seen  map[string]bool
	whole bool
}

// ErrNoSuchSite is for a site that the plans do not have.
var ErrNoSuchSite = errors.New("the fleet has no such site")

// Update takes in a newer status.
func (m *Memory) Update(live report.Live) {
	listed, gaps := map[string]bool{}, map[string][]report.Gap{}
	sleeps := map[string]reconcile.SleepPhase{}
	for _, c := range live.Clusters {
		listed[c.Name] = true
		if c.Observed {
			sleeps[c.Name] = c.SleepPhase()
		}
	}
	for _, gap := range live.Gaps {
		gaps[gap.Cluster] = append(gaps[gap.Cluster], gap)
	}
	inGap := func(h Host) bool {
		onSite := func(gap report.Gap) bool { return touches(gap, h.Site) }
		return slices.ContainsFunc(gaps[h.Cluster], onSite) || !listed[h.Cluster] && slices.ContainsFunc(gaps[""], onSite)
	}

	hosts := slices.DeleteFunc(hostsOf(live), inGap)
	before := map[string]Host{}
	for _, h := range m.hosts {
		before[h.ID] = h
	}
	for i, h := range hosts {
		// A guest that tells its own address does so only while it is well.
		if was := before[h.ID]; h.ID != "" && !h.address(Fixed).IsValid() {
			hosts[i].Addresses, hosts[i].Floating = was.Addresses, was.Floating
		}
	}
	for _, h := range m.hosts {
		if inGap(h) {
			h.State = planner.NodeUnknown
			if phase, known := sleeps[h.Cluster]; known {
				h.Sleep = phase
			}
			hosts = append(hosts, h)
		}
	}
	m.hosts, m.gaps = hosts, live.Gaps

	seen := map[string]bool{}
	for _, site := range live.Sites {
		seen[site.Name] = m.seen[site.Name] || !slices.ContainsFunc(live.Gaps, func(gap report.Gap) bool { return touches(gap, site.Name) })
	}
	m.seen = seen
	m.whole = m.whole || m.unseen("") == nil
}

// Hosts returns those of a site or, without one, of the fleet. It fails until all of them have been seen once.
func (m *Memory) Hosts(site string) ([]Host, error) {
	if err := m.unseen(site); err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(m.hosts), func(h Host) bool { return site != "" && h.Site != site })
	if _, exists := m.seen[site]; site != "" && !exists && len(hosts) == 0 {
		return nil, ErrNoSuchSite
	}
	return hosts, nil
}

// unseen returns a gap that nothing in the memory fills.
func (m *Memory) unseen(site string) error {
	switch {
	case m.seen == nil:
		return errors.New("not all nodes are known: no site has been observed yet")
	case site == "" && m.whole || m.seen[site]:
		return nil
	}
	for _, gap := range m.gaps {
		if !m.seen[gap.Site] && (site == "" || touches(gap, site)) {
			return fmt.Errorf("not all nodes are known: %s", gap)
		}
	}
	return nil
}

func touches(gap report.Gap, site string) bool { return gap.Site == "" || gap.Site == site }
