package openshift

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/reconcile/planner"
)

// settling is how long the installer wants each operator to have stopped progressing.
const settling = 30 * time.Second

// A clusterOperator has only the fields that planctl reads.
type clusterOperator struct {
	Metadata metav1.ObjectMeta
	Status   struct{ Conditions conditions }
}

func (o clusterOperator) settled(now time.Time) bool {
	c := o.Status.Conditions.of(progressing)
	return c.Status == metav1.ConditionFalse && now.Sub(c.LastTransitionTime.Time) > settling
}

// awaited returns the operators that are unavailable, and for an install those that have yet to settle.
func awaited(operators []clusterOperator, installing bool, now time.Time) (found []planner.Operator) {
	for _, o := range operators {
		all := o.Status.Conditions
		operator := planner.Operator{Name: line(o.Metadata.Name), Available: all.of(available).Status == metav1.ConditionTrue}
		progress := all.says(progressing, metav1.ConditionTrue)
		switch {
		case !operator.Available:
			operator.Message = cmp.Or(line(all.of(available).Message), all.says("Degraded", metav1.ConditionTrue), progress, "it has not said why")
		case installing && !o.settled(now):
			operator.Message = cmp.Or(progress, "it has yet to rest for 30 seconds")
		default:
			continue
		}
		found = append(found, operator)
	}
	slices.SortFunc(found, func(a, b planner.Operator) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// A pool is a MachineConfigPool, with only the fields that planctl reads.
type pool struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Paused        bool
		Configuration struct{ Name string }
	}
	Status struct {
		Configuration                     struct{ Name string }
		ObservedGeneration                int64
		MachineCount, UpdatedMachineCount int
	}
}

// reboots reports whether the pool is giving its nodes a new config. Its condition Updating is also
// true while a node is only dead or new. Such a node keeps the status at the old config too, even when all have the new one.
func (p pool) reboots() bool {
	status := p.Status
	allHaveIt := status.ObservedGeneration == p.Metadata.Generation && status.MachineCount > 0 && status.UpdatedMachineCount == status.MachineCount
	return !p.Spec.Paused && p.Spec.Configuration.Name != status.Configuration.Name && !allHaveIt
}

func rebooting(pools []pool) (names []string) {
	for _, p := range pools {
		if p.reboots() {
			names = append(names, line(p.Metadata.Name))
		}
	}
	slices.Sort(names)
	return names
}
