package reconcile

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

// Named returns the Options.Only for some clusters. Without a name it selects all.
func Named(clusters ...string) func(*schema.Fleet) []string {
	if len(clusters) == 0 {
		return nil
	}
	return func(*schema.Fleet) []string { return clusters }
}

// setSelection also watches the stages before those of the selected clusters, as their health decides on a rollout.
func (l *loop) setSelection(fleet *schema.Fleet) {
	if l.options.Only == nil {
		return
	}
	l.only = append([]string{}, l.options.Only(fleet)...)
	last := 0
	for _, name := range l.only {
		if plan := fleet.Cluster(name); plan != nil {
			last = max(last, fleet.StageIndex(plan.Stage))
		}
	}
	l.watched = slices.Clone(l.only)
	for _, plan := range fleet.Clusters {
		if i := fleet.StageIndex(plan.Stage); i >= 0 && i < last && !l.selected(plan.Name) {
			l.watched = append(l.watched, plan.Name)
		}
	}
}

func (l *loop) selected(name string) bool { return l.only == nil || slices.Contains(l.only, name) }

func (l *loop) watches(name string) bool { return l.watched == nil || slices.Contains(l.watched, name) }
