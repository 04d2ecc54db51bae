package report

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// maxEvents is how many a journal keeps of each cluster.
const maxEvents = 20

// An Event is a write, or a request, or a change in a cluster's condition, its sleep, a node's state or OpenShift's phase.
type Event struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
	Bad  bool      `json:"bad,omitempty"`
}

// A Journal keeps each cluster's last events, in memory. What outlasts the daemon is a History.
// It is safe for concurrent use.
type Journal struct {
	mu       sync.Mutex
	clusters map[string]*clusterEvents
}

type clusterEvents struct {
	condition string
	since     time.Time
	// nodes are those of the last report that had observed the cluster.
	nodes  []planner.NodeStatus
	events []Event
	// milestone is the last that OpenShift was seen at.
	milestone string
	// pause and sleep are worded as that report had them, and empty before it.
	pause, sleep string
	requests     []requestDocument
}

// Write records a write.
func (j *Journal) Write(write reconcile.Write, now time.Time) {
	a := write.Action
	event := Event{Time: now.UTC(), Text: fmt.Sprintf("%s %s: %s", a.Verb, a.Key, a.Reason)}
	if write.Err != nil {
		event.Text, event.Bad = fmt.Sprintf("could not %s %s: %v", a.Verb, a.Key, write.Err), true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.of(write.Cluster).add(event)
}

// Compare records how a report differs from the last, and forgets the clusters that have left.
func (j *Journal) Compare(report reconcile.Report, now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	kept := make(map[string]*clusterEvents, len(report.Clusters))
	for _, c := range report.Clusters {
		h := j.of(c.Cluster)
		kept[c.Cluster] = h
		if c.Observed {
			h.compareNodes(c.Nodes, documentSleep(c) != nil, now.UTC())
			h.compareRequests(c, now.UTC())
		}
		h.compareOpenShift(documentOpenShift(c), now.UTC())
		if is := condition(c); is != h.condition {
			// A new daemon's first observation of a cluster is no event.
			if h.condition != "" && (h.condition != "unknown" || len(h.events) > 0) {
				h.add(Event{Time: now.UTC(), Text: fmt.Sprintf("went from %s to %s", h.condition, is), Bad: c.Failed()})
			}
			h.condition, h.since = is, now.UTC()
		}
	}
	j.clusters = kept
}

func (j *Journal) of(cluster string) *clusterEvents {
	if j.clusters == nil {
		j.clusters = map[string]*clusterEvents{}
	}
	if j.clusters[cluster] == nil {
		j.clusters[cluster] = new(clusterEvents)
	}
	return j.clusters[cluster]
}

func (j *Journal) lookup(cluster, condition string) (since time.Time, events []Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := j.of(cluster)
	if h.condition == condition {
		since = h.since
	}
	return since, orEmpty(h.events)
}

// compareNodes records the nodes that have become ready, or have ceased to be. In a sleep all do, which is no news.
func (h *clusterEvents) compareNodes(nodes []planner.NodeStatus, sleeps bool, now time.Time) {
	before := h.nodes
	h.nodes = nodes
	if sleeps || slices.EqualFunc(before, nodes, func(a, b planner.NodeStatus) bool { return a.Name == b.Name && a.State == b.State }) {
		return
	}
	states := make(map[string]planner.NodeState, len(before))
	for _, node := range before {
		states[node.Name] = node.State
	}
	for _, node := range nodes {
		if was, known := states[node.Name]; known && (was == planner.NodeReady) != (node.State == planner.NodeReady) {
			bad := was == planner.NodeReady && node.State != planner.NodeDeleting
			h.add(Event{Time: now, Text: fmt.Sprintf("node %s is %s", node.Name, node.State), Bad: bad})
		}
	}
}

// compareRequests records a pause and its end, each phase of a sleep, and each new request for a node.
func (h *clusterEvents) compareRequests(c reconcile.ClusterReport, now time.Time) {
	pause, sleep, requests := documentPause(c.Pause).String(), documentSleep(c).String(), documentRequests(c)
	if seen := h.sleep != ""; seen {
		if pause != h.pause {
			h.add(Event{Time: now, Text: pause})
		}
		if sleep != h.sleep {
			h.add(Event{Time: now, Text: sleep})
		}
		for _, request := range requests {
			if !slices.Contains(h.requests, request) {
				h.add(Event{Time: now, Text: "request: " + request.String()})
			}
		}
	}
	h.pause, h.sleep, h.requests = pause, sleep, requests
}

func (h *clusterEvents) compareOpenShift(o *openShiftDocument, now time.Time) {
	if o == nil {
		return
	}
	if h.milestone != "" && h.milestone != o.milestone() {
		h.add(Event{Time: now, Text: o.line(), Bad: o.Phase == planner.PhaseFailed})
	}
	h.milestone = o.milestone()
}

// add puts an event first. A failure that repeats moves up, and so does not push out all the rest.
func (h *clusterEvents) add(event Event) {
	h.events = slices.DeleteFunc(h.events, func(old Event) bool { return old.Bad && old.Text == event.Text })
	h.events = slices.Insert(h.events[:min(len(h.events), maxEvents-1)], 0, event)
}
