package report

import (
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	// operatorsInterval is the least time between two lists of a cluster's operators, which come and go all through an install.
	operatorsInterval = 30 * time.Second
	// messagesAfter is how long a list stands before the operators' messages follow, once.
	messagesAfter = 5 * time.Minute
)

// An openShiftProgress is what a sync has told of one cluster's install or upgrade.
type openShiftProgress struct {
	milestone, operators string
	listed               time.Time
	explained            bool
}

// tell writes what is new.
func (told *openShiftProgress) tell(out *printer, cluster reconcile.ClusterReport) {
	o := documentOpenShift(cluster)
	if o == nil || o.atRest() && told.milestone == "" {
		return
	}
	milestone := o.milestone()
	if o.Phase == planner.PhasePreparing {
		milestone = o.line() // Its few steps are planctl's own, and the installer's makes no line until it ends.
	}
	if milestone != told.milestone {
		*told = openShiftProgress{milestone: milestone}
		out.line(o.style(), "%s: %s", cluster.Cluster, o.line())
	}
	switch operators, stood := o.awaited(), time.Since(told.listed); {
	case len(o.Operators) == 0: // So it is, too, while the API is down.
	case operators != told.operators && stood >= operatorsInterval:
		told.operators, told.listed, told.explained = operators, time.Now(), false
		out.line(faint, "%s: %s", cluster.Cluster, operators)
	case !told.explained && stood >= messagesAfter:
		told.explained = true
		for _, operator := range o.Operators {
			out.line(plain, "%s: %s", cluster.Cluster, operator.line())
		}
	}
}
