package reconcile

import (
	"slices"
	"time"
)

// Replicas that share a fleet each observe and plan all of it, so that budgets and turns
// count the whole. Each writes only for the clusters whose record is on a site that it leads.

func (l *loop) leads(c *cluster) bool {
	return l.options.Led == nil || c.home != nil && slices.Contains(l.led, c.home.plan.Name)
}

// lead takes in a new list of sites. What was gained is observed at once, and what was lost
// stops before its next write.
func (l *loop) lead(sites []string) {
	before := map[*cluster]bool{}
	for _, c := range l.clusters {
		before[c] = l.leads(c)
	}
	l.led = sites
	for c, led := range before {
		switch leads := l.leads(c); {
		case leads && !led:
			c.planned, c.changed, c.outdated = l.now(), time.Now(), true
		case led && !leads:
			c.retries = l.newRetries()
			if c.interrupt != nil {
				c.interrupt()
			}
		}
	}
}

// awaitsOthers reports whether a cluster that is about to claim a turn to roll must first
// see the other replicas' clusters afresh: one may have claimed it since the last look.
func (l *loop) awaitsOthers(c *cluster) bool {
	facts := c.shown.Actions[0].Facts
	if facts == nil || !facts.Rolling || c.draft.View().Home().Record.Rolling {
		return false
	}
	for _, other := range l.clusters {
		if !l.leads(other) && other.draft != nil && other.drafted < c.wrote {
			l.recheck = max(l.recheck, c.wrote)
			return true
		}
	}
	return false
}
