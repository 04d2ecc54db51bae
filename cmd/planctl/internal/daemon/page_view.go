package daemon

import (
	"maps"
	"net/url"
	"slices"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

const (
	rowsShown   = 100
	eventsShown = 8
)

// A pageView is what one request shows.
type pageView struct {
	report.Live
	query url.Values

	// Name is the cluster that was asked for, and Cluster is nil if there is none such.
	Name    string
	Cluster *report.LiveCluster
	// History is that cluster's, unless NoHistory says why it is not known.
	History   report.History
	NoHistory error

	Filter string
	// Attention counts the clusters that need a person, whatever the filter.
	Attention int
	// Tiles and Nodes count the clusters that the filter finds.
	Tiles []pageTile
	Nodes report.Count
	// Rows are the first of the Found clusters, which also have the chosen tile's rank.
	Rows   []report.LiveCluster
	Found  int
	Events []pageEvent
}

// A pageTile counts the clusters of one rank, or with none all of them.
type pageTile struct {
	Rank   report.Rank
	N      int
	Chosen bool
}

type pageEvent struct {
	report.Event
	Cluster string
}

func newPageView(live report.Live, query url.Values) *pageView {
	v := &pageView{Live: live, query: query, Name: query.Get("cluster"), Filter: query.Get("q")}
	shown := report.Rank(query.Get("show"))
	ranked := map[report.Rank]int{}
	for _, c := range live.Ranked() {
		rank := c.Rank()
		if c.Name == v.Name {
			v.Cluster = &c
		}
		if rank == report.RankAttention {
			v.Attention++
		}
		if !c.Matches(v.Filter) {
			continue
		}
		ranked[""]++
		ranked[rank]++
		if n := c.Count(); c.Known() {
			v.Nodes.Ready, v.Nodes.Desired = v.Nodes.Ready+n.Ready, v.Nodes.Desired+n.Desired
		}
		if shown == "" || shown == rank {
			v.Rows = append(v.Rows, c)
		}
	}
	for _, rank := range append([]report.Rank{""}, report.Ranks...) {
		v.Tiles = append(v.Tiles, pageTile{Rank: rank, N: ranked[rank], Chosen: rank == shown})
	}
	v.Found, v.Events = len(v.Rows), newestEvents(v.Rows)
	if query.Get("rows") != "all" {
		v.Rows = v.Rows[:min(len(v.Rows), rowsShown)]
	}
	return v
}

func newestEvents(clusters []report.LiveCluster) (events []pageEvent) {
	for _, c := range clusters {
		for _, e := range c.Events[:min(len(c.Events), eventsShown)] {
			events = append(events, pageEvent{e, c.Name})
		}
	}
	slices.SortStableFunc(events, func(a, b pageEvent) int { return b.Time.Compare(a.Time) })
	return events[:min(len(events), eventsShown)]
}

// With returns a link to this view with one parameter changed. An empty value removes it.
func (v *pageView) With(name, value string) string {
	query := maps.Clone(v.query)
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	return "?" + query.Encode()
}

// Show is the rank that was asked for.
func (v *pageView) Show() string { return v.query.Get("show") }
