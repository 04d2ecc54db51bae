package schema

import "time"

const week = 7 * 24 * time.Hour

// State returns the plan's field of that name.
func (c *Cluster) State() string {
	switch {
	case c.Absent:
		return "absent"
	case c.Stopped:
		return "stopped"
	}
	return "present"
}

// Asleep reports whether the plan has the cluster powered off at a time.
func (c *Cluster) Asleep(t time.Time) bool { return c.Stopped || !c.Wakes(t).Equal(t) }

// Wakes returns the first time from t on at which the cluster is to run. It is zero if there is none.
func (c *Cluster) Wakes(t time.Time) time.Time {
	if c.Stopped {
		return time.Time{}
	}
	// A change of the clocks can open a gap in one week that the next does not have.
	for limit := t.Add(2 * week); t.Before(limit); {
		end := t
		for _, w := range c.Sleep {
			if w.Open(end) {
				end = w.Next(end.Add(-w.Duration)).Add(w.Duration)
			}
		}
		if end.Equal(t) {
			return t
		}
		t = end
	}
	return time.Time{}
}

// Sleeps returns when the next of the cluster's sleep windows opens after t. It is zero with none.
func (c *Cluster) Sleeps(t time.Time) (start time.Time) {
	for _, w := range c.Sleep {
		if next := w.Next(t); start.IsZero() || next.Before(start) {
			start = next
		}
	}
	return start
}
