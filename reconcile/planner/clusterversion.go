package planner

import (
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
)

// An Installer is what this process has to install an OpenShift cluster with.
type Installer struct {
	// Fault is why no install-config follows from the plan. Blocked is why the installer cannot run
	// here, such as that there is none of the plan's version, or that the pull secret was not given.
	Fault, Blocked string
	// Doubt says why an image may not be the release's own. A person may overrule it.
	Doubt string
	// Inputs is a hash of what a run would be given, or empty if that is unknown. It is never shown.
	Inputs string
	// Output is that of this process's last run with these Inputs, until the record names keys.
	Output *clusterkeys.Assets
}

// A ClusterVersion is what an OpenShift cluster says of its install and its upgrades.
type ClusterVersion struct {
	// Err is why it could not be read. Then nothing else is set.
	Err error
	// Running is the last version that it has reached in full. It is empty until the first.
	Running string
	// Installed is true once Running is set and the operators have settled, as the installer would wait for.
	Installed bool
	// Target is the version that it is on its way to or has been asked for, if that is not Running.
	Target string
	// Refusal says why it does not accept Target, and so has not begun. Own is true if planctl has asked for that.
	Refusal string
	Own     bool
	// Progress is its own account of the install or the upgrade. Failing is its complaint, since FailingSince.
	Progress, Failing string
	FailingSince      time.Time
	// Operators are those that are unavailable, and during an install those that have yet to settle. They are sorted.
	Operators []Operator
	// Pools names the machine config pools that reboot their nodes into a new config, sorted.
	Pools []string
	// PoolsEnded is true when they have just finished, and the Nodes may have been read before that.
	PoolsEnded bool
	// NotOffered says why it would not upgrade to the plan's version, and what to do. It is empty if it would, or runs that.
	NotOffered string
}

// An Operator is one of OpenShift's cluster operators.
type Operator struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Message   string `json:"message,omitempty"`
}

// OpenShiftStatus is how far an install or an upgrade has got.
type OpenShiftStatus struct {
	Phase OpenShiftPhase
	// Version is the one that runs and Target the one to come. Either may be empty.
	Version, Target string
	// Detail says what the phase waits for.
	Detail    string
	Operators []Operator
}

// An OpenShiftPhase is that in one word.
type OpenShiftPhase string

// The phases.
const (
	// PhasePreparing lasts until the first node runs: the endpoint is built, and the installer runs.
	PhasePreparing     OpenShiftPhase = "preparing"
	PhaseBootstrapping OpenShiftPhase = "bootstrapping"
	PhaseInstalling    OpenShiftPhase = "installing"
	// PhaseFailed is that of an install which is overdue, or which the installer refuses.
	PhaseFailed    OpenShiftPhase = "failed"
	PhaseInstalled OpenShiftPhase = "installed"
	PhaseUpgrading OpenShiftPhase = "upgrading"
)

// OpenShiftPhases lists them all.
var OpenShiftPhases = []OpenShiftPhase{PhasePreparing, PhaseBootstrapping, PhaseInstalling, PhaseFailed, PhaseInstalled, PhaseUpgrading}
