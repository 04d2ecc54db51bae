package schema

import (
	"slices"
	"strings"
	"time"
)

// A Stage is a group of clusters that a disruptive change reaches together, after those of the stages before it.
type Stage struct {
	Name string
	// Soak is how long the clusters of all earlier stages must have been healthy.
	Soak time.Duration
	// Approval has each disruptive change wait for one, whatever the sets' policy.
	Approval bool
	// ConcurrentRollouts is the most of its clusters that roll at once. Unless it is stated, it is the fleet's.
	ConcurrentRollouts int
}

// StageIndex returns a stage's place in the fleet's order, or -1.
func (f *Fleet) StageIndex(name string) int {
	return slices.IndexFunc(f.Stages, func(s Stage) bool { return s.Name == name })
}

// StageOf returns a cluster's stage. A fleet without stages has one without a name.
func (f *Fleet) StageOf(c *Cluster) Stage {
	if i := f.StageIndex(c.Stage); i >= 0 {
		return f.Stages[i]
	}
	return Stage{ConcurrentRollouts: f.ConcurrentRollouts}
}

// Span words a duration as a plan would: "1h30m".
func Span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
