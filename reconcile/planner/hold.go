package planner

import (
	"fmt"
	"slices"
	"time"
)

// A Hold is why an action does not run now.
type Hold struct {
	Code HoldCode
	// Message says what the action waits for, and what a person can do about it.
	Message string
	// Ends is the earliest time, by the site's clock, at which a window, a freeze or a soak is over. It is zero if unknown.
	Ends time.Time
	// Behind names the other clusters that it waits for.
	Behind []string

	// approvalID is set when an approval lifts the hold.
	approvalID approvalID
}

// A HoldCode is the stable name of a reason to hold.
type HoldCode string

// The reasons to hold. docs/reference/holds.md says what to do about each.
const (
	HoldTurn    HoldCode = "turn"
	HoldWindow  HoldCode = "window"
	HoldFreeze  HoldCode = "freeze"
	HoldStage   HoldCode = "stage"
	HoldSoak    HoldCode = "soak"
	HoldRollout HoldCode = "rollout"
	HoldUpgrade HoldCode = "upgrade"

	HoldPaused     HoldCode = "paused"
	HoldInvalid    HoldCode = "invalid"
	HoldBootstrap  HoldCode = "bootstrap"
	HoldPreflight  HoldCode = "preflight"
	HoldBlocked    HoldCode = "blocked"
	HoldOrphan     HoldCode = "orphan"
	HoldNoRecord   HoldCode = "no-record"
	HoldImmutable  HoldCode = "immutable"
	HoldApproval   HoldCode = "approval"
	HoldReadiness  HoldCode = "readiness"
	HoldMembership HoldCode = "membership"
	HoldQuorum     HoldCode = "quorum"
	HoldBudget     HoldCode = "budget"
	HoldProtected  HoldCode = "protected"
	HoldRename     HoldCode = "rename"
	HoldStale      HoldCode = "stale"
	HoldUnknown    HoldCode = "unknown"
	HoldDuplicate  HoldCode = "duplicate"
	HoldFailed     HoldCode = "failed"
	HoldStuck      HoldCode = "stuck"
	HoldUnhealthy  HoldCode = "unhealthy"
	HoldDrain      HoldCode = "drain"
	HoldHalted     HoldCode = "halted"
	HoldKeys       HoldCode = "keys"
	HoldRestore    HoldCode = "restore"
)

// passes reports whether such a hold ends without a person.
func (c HoldCode) passes() bool {
	return slices.Contains([]HoldCode{HoldTurn, HoldWindow, HoldFreeze, HoldStage, HoldSoak, HoldRollout, HoldUpgrade}, c)
}

// approvable reports whether approving the plan's digest lifts the hold.
func (h *Hold) approvable() bool { return h != nil && h.approvalID != approvalID{} }

func hold(code HoldCode, format string, args ...any) *Hold {
	return &Hold{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ApprovalHold returns a hold that an approval lifts, for as long as the subject is the same.
func ApprovalHold(message string, subject ...string) *Hold {
	return hold(HoldApproval, "%s", message).until(approvalNamed(subject...))
}

// until makes the hold one that an approval of this ID lifts.
func (h *Hold) until(id approvalID) *Hold {
	h.approvalID = id
	return h
}

func (h *Hold) ending(t time.Time) *Hold {
	h.Ends = t
	return h
}

func (h *Hold) behind(clusters ...string) *Hold {
	h.Behind = clusters
	return h
}

// stricter returns the hold that a person should see: the first, unless it would pass by itself.
func stricter(first, second *Hold) *Hold {
	if first == nil || second != nil && first.Code.passes() && !second.Code.passes() {
		return second
	}
	return first
}
