package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

// A queue is a fleet's clusters, by name, as they wait for each other. A hold that would end by itself
// needs a person if the cluster ahead does, and lasts as long as that one is idle.
type queue map[string]*queued

type queued struct {
	ClusterVerdict
	actions  []planner.Action
	followed bool
}

// follow completes a cluster's verdict by those of the clusters that it waits for.
func (q queue) follow(name string) ClusterVerdict {
	c := q[name]
	if c == nil {
		return ClusterVerdict{Name: name, Outcome: Pending} // Another writer may look after it.
	}
	if c.followed || !c.Idle {
		return c.ClusterVerdict
	}
	c.followed = true
	var due []time.Time
	for _, action := range c.actions {
		if !action.Held() {
			continue
		}
		ahead := each(action.Hold.Behind, q.follow)
		stuck := slices.DeleteFunc(slices.Clone(ahead), func(c ClusterVerdict) bool { return c.Outcome != Held && c.Outcome != Failed })
		// A stage waits for all who are ahead, and a turn for any one of them.
		if len(stuck) > 0 && (action.Hold.Code == planner.HoldStage || len(stuck) == len(ahead)) {
			c.Outcome, c.Idle, c.HoldCode = Held, false, action.Hold.Code
			c.Reason = fmt.Sprintf("it waits for %s, which needs a person: %s", stuck[0].Name, stuck[0].Reason)
			return c.ClusterVerdict
		}
		if len(ahead) == 0 {
			due = append(due, action.Hold.Ends.UTC())
		}
		due = append(due, each(ahead, func(c ClusterVerdict) time.Time { return c.Until })...)
	}
	c.Until = earliest(due)
	return c.ClusterVerdict
}

// earliest is zero, for unknown, if any of the times is or there is none.
func earliest(times []time.Time) time.Time {
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}
