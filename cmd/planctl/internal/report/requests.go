package report

import (
	"fmt"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
)

// What has been asked of a cluster outside Git: a pause, something of a single node, or a set's count.

// A pauseDocument is what planctl pause has stored. By and Reason are a user's texts.
type pauseDocument struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

func documentPause(pause *providers.Pause) *pauseDocument {
	if pause == nil {
		return nil
	}
	return &pauseDocument{By: pause.By, At: pause.At.UTC(), Reason: pause.Reason}
}

func (p *pauseDocument) String() string {
	if p == nil {
		return "resumed"
	}
	return providers.Pause{By: p.By, At: p.At, Reason: p.Reason}.String()
}

type requestDocument struct {
	Op    providers.NodeOp `json:"op"`
	Node  string           `json:"node"`
	By    string           `json:"by"`
	At    time.Time        `json:"at"`
	Force bool             `json:"force,omitempty"`
}

// documentRequests leaves out what only stands for a request that was withdrawn.
func documentRequests(c reconcile.ClusterReport) (requests []requestDocument) {
	for _, r := range c.Requests {
		if r.Op != providers.KeepNode {
			requests = append(requests, requestDocument{Op: r.Op, Node: r.Node, By: r.By, At: r.At.UTC(), Force: r.Force})
		}
	}
	return requests
}

func (r requestDocument) String() string {
	how := ""
	if r.Force {
		how = " by force"
	}
	return fmt.Sprintf("%s %s%s, asked for by %s at %s", r.Op, r.Node, how, r.By, r.At.Format("2006-01-02 15:04 MST"))
}

type boundsDocument struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// writeRequests tells of the autoscaler's counts and of the requests for single nodes. A pause shows as a hold or a note.
func writeRequests(p *printer, sets []setDocument, requests []requestDocument) {
	for _, set := range sets {
		if bounds := set.Autoscale; bounds != nil {
			p.line(plain, "  autoscaled set %s: %s, within %d to %d", set.Name, count(set.Desired, "node"), bounds.Min, bounds.Max)
		}
	}
	for _, request := range requests {
		p.line(plain, "  request: %s", request)
	}
}
