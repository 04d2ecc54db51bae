package planner

// A Hold is why an action does not run now.
type Hold struct {
	Code HoldCode
	// Message says what the action waits for, and what a person can do about it.
	Message string
}

// A HoldCode is the stable name of a reason to hold.
type HoldCode string

// The reasons to hold.
const (
	// HoldTurn is a step whose turn has not come.
	HoldTurn HoldCode = "turn"

	HoldPaused     HoldCode = "paused"
	HoldBootstrap  HoldCode = "bootstrap"
	HoldPreflight  HoldCode = "preflight"
	HoldBlocked    HoldCode = "blocked"
	HoldOrphan     HoldCode = "orphan"
	HoldNoRecord   HoldCode = "no-record"
	HoldImmutable  HoldCode = "immutable"
	HoldApproval   HoldCode = "approval"
	HoldMembership HoldCode = "membership"
	HoldDuplicate  HoldCode = "duplicate"
	HoldFailed     HoldCode = "failed"
	HoldStuck      HoldCode = "stuck"
	HoldUnhealthy  HoldCode = "unhealthy"
)

// Passes reports whether such a hold ends without a person.
func (c HoldCode) Passes() bool { return c == HoldTurn }
