package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// An openShiftDocument is how far an install or an upgrade has got. Its texts are the cluster's or the installer's.
type openShiftDocument struct {
	Phase     planner.OpenShiftPhase `json:"phase"`
	Version   string                 `json:"version,omitempty"`
	Target    string                 `json:"target,omitempty"`
	Detail    string                 `json:"detail,omitempty"`
	Operators []operatorDocument     `json:"operators"`
}

type operatorDocument planner.Operator

// documentOpenShift returns nil for a cluster that is not observed, as its last phase may be long past.
func documentOpenShift(c reconcile.ClusterReport) *openShiftDocument {
	o := c.OpenShift
	if o == nil || !c.Observed {
		return nil
	}
	return &openShiftDocument{
		Phase: o.Phase, Version: o.Version, Target: o.Target, Detail: o.Detail,
		Operators: each(o.Operators, func(operator planner.Operator) operatorDocument { return operatorDocument(operator) }),
	}
}

// Title names the versions that the phase is about, as far as they are known.
func (o *openShiftDocument) Title() string {
	if o.upgradeWaits() {
		return "OpenShift " + o.Version
	}
	versions := slices.DeleteFunc([]string{o.Version, o.Target}, func(version string) bool { return version == "" })
	return strings.TrimSpace("OpenShift " + strings.Join(versions, " -> "))
}

func (o *openShiftDocument) upgradeWaits() bool {
	return o.Phase == planner.PhaseInstalled && o.Target != ""
}

// Why says what the phase waits for, or what an upgrade that has not begun does.
func (o *openShiftDocument) Why() string {
	if o.upgradeWaits() {
		return strings.TrimSuffix(fmt.Sprintf("the upgrade to %s has not begun: %s", o.Target, o.Detail), ": ")
	}
	return o.Detail
}

// milestone is the part that seldom changes.
func (o *openShiftDocument) milestone() string { return fmt.Sprintf("%s: %s", o.Title(), o.Phase) }

func (o *openShiftDocument) line() string {
	if o.Why() == "" {
		return o.milestone()
	}
	return o.milestone() + "; " + o.Why()
}

// headline has the operators in place of the detail, if there are any.
func (o *openShiftDocument) headline() string {
	if len(o.Operators) == 0 {
		return o.line()
	}
	return o.milestone() + "; " + o.awaited()
}

func (o *openShiftDocument) awaited() string {
	names := each(o.Operators, func(operator operatorDocument) string { return operator.Name })
	return fmt.Sprintf("waits for %s: %s", count(len(names), "operator"), strings.Join(names, ", "))
}

// atRest reports whether there is nothing to wait for.
func (o *openShiftDocument) atRest() bool {
	return o == nil || o.Phase == planner.PhaseInstalled && len(o.Operators) == 0
}

// State says why the operator is listed.
func (o operatorDocument) State() string {
	if o.Available {
		return "settling"
	}
	return "unavailable"
}

func (o operatorDocument) line() string {
	text := fmt.Sprintf("operator %s is %s", o.Name, o.State())
	if o.Message == "" {
		return text
	}
	return text + ": " + o.Message
}

func (o *openShiftDocument) style() style {
	switch {
	case o.Phase == planner.PhaseFailed:
		return red
	case o.atRest():
		return plain
	}
	return yellow
}

func writeOpenShift(p *printer, o *openShiftDocument) {
	if o == nil {
		return
	}
	p.line(o.style(), "  %s", o.line())
	for _, operator := range o.Operators {
		p.line(plain, "    %s", operator.line())
	}
}
