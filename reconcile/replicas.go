package reconcile

import (
	"slices"
	"time"
)

// Replicas that share a fleet each observe and plan all of it, so that budgets and turns
// count the whole. Each writes only for the clusters whose record is on a site that it leads.

func (l *loop) leads(c *cluster) bool {
	return l.options.Led == nil || c.home != nil && slices.Contains(l.led, c.home.name)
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
			c.specChanged, c.changed, c.outdated = l.nextSeq(), time.Now(), true
			c.schedule.relist()
		case led && !leads:
			c.retries = l.newRetries()
			if c.interrupt != nil {
				c.interrupt()
			}
		}
	}
}
