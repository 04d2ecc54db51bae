package metrics

import (
	"regexp"
	"slices"

	"github.com/planctl/planctl/reconcile/planner"
)

var (
	openShiftPhase    = gauge("openshift_phase", "1 for the phase that OpenShift is in, and 0 for the others.", "cluster", "phase")
	openShiftInfo     = gauge("openshift_info", "Always 1. The version that runs, and the one to come. Either may be empty.", "cluster", "version", "target")
	openShiftOperator = gauge("openshift_operator_unavailable", "Always 1. An operator that is available has no series.", "cluster", "operator")
	upgradeHeld       = gauge("openshift_upgrade_held", "Always 1. The upgrade is held for this reason.", "cluster", "reason")
)

// maxOperators bounds the series that one cluster can cause. A release has some 35 operators.
const maxOperators = 64

var versionLabel = regexp.MustCompile(`^\d[\w.+-]{0,63}$`)

func (s *scrape) addOpenShift(plan planner.Plan) {
	status := plan.OpenShift
	if status == nil {
		return
	}
	for _, phase := range planner.OpenShiftPhases {
		s.add(openShiftPhase, boolValue(phase == status.Phase), plan.Cluster, string(phase))
	}
	// Anyone who may ask a cluster for an upgrade can make its target any text.
	s.add(openShiftInfo, 1, plan.Cluster, versionLabel.FindString(status.Version), versionLabel.FindString(status.Target))
	if i := slices.IndexFunc(plan.Actions, func(a planner.Action) bool { return a.Kind == planner.KindUpgrade && a.Held() }); i >= 0 {
		s.add(upgradeHeld, 1, plan.Cluster, string(plan.Actions[i].Hold.Code))
	}
	listed := 0
	for _, operator := range status.Operators {
		if !operator.Available && listed < maxOperators {
			listed++
			s.add(openShiftOperator, 1, plan.Cluster, operator.Name)
		}
	}
}
