package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// GuestState is what was observed within the VMs.
type GuestState struct {
	// Health holds the result of each readiness check, by VM ID. One that is missing is unknown.
	Health map[string]Health
	// BootstrapDone is true when the cluster itself says that bootstrap may go.
	BootstrapDone bool
	// Etcd is nil when the cluster has no way to change its membership.
	Etcd *Etcd
	// Joins holds, by VM ID, how far each VM of a kubeadm cluster has got.
	Joins map[string]Join
	// Collected are such a cluster's keys with the CAs of its first ctlplane, until those are sealed.
	Collected *clusterkeys.Keys
	// Certificates holds, by VM ID, that of each of its API servers which is known.
	Certificates map[string]Certificate
	// Applied says how far the record's SettingsChange has got. It is nil where there is none, or that is unknown.
	Applied *Applied
	// RemovedAPIs is set while the plan has a later minor version than the record, and the API answers.
	RemovedAPIs *RemovedAPIs
	// BackedUp is why this process has just taken a backup, if it has and the voters are still the same.
	BackedUp BackupReason
	// Backup is the one that View.BackupToRestore names, if that names one.
	Backup *Backup
	// Installer is set for an OpenShift cluster that planctl installs, until the install is complete.
	Installer *Installer
	// ClusterVersion is nil unless the API has answered, and is OpenShift's.
	ClusterVersion *ClusterVersion
	// Pointers holds, by NodeSet.Asset, the Ignition configs that a cluster which planctl has installed now gives new
	// nodes. It lacks one that the cluster does not have, and is nil if they could not be read.
	Pointers map[string]*schema.File
	// ProviderIDs holds, by VM ID, that of each Node which has one.
	ProviderIDs map[string]string
	// Workloads holds, by VM ID, what runs on each VM that has to be cleared before it goes down.
	Workloads map[string]Workload
	// Actions are those within the cluster that no node's decision bears on, such as approving
	// a certificate. A node without a VM is not created while one of them names it.
	Actions []Action
	// Notes tell of things that are no drift, and Errors of faults that a person has to fix.
	// Neither holds anything.
	Notes, Errors []string
	// Unchecked says what could not be compared with the plan, and why.
	Unchecked []string
	// CredentialsExpire is when the way into the cluster stops working, or zero if unknown.
	CredentialsExpire time.Time
}

// A Certificate is the one that an API server presents.
type Certificate struct {
	Issued, Expires time.Time
	// Read is when it was last asked for.
	Read time.Time
}

// Applied holds the ID of the last SettingsChange whose step of KindConfig has ended, and the same for KindAddons.
type Applied struct{ Config, Addons string }

// RemovedAPIs are those that clients have used, and that the plan's version no longer has.
type RemovedAPIs struct {
	// Names is sorted, and has such as "flowschemas.v1beta3.flowcontrol.apiserver.k8s.io".
	Names []string
	// Err is why not every API server could be asked.
	Err error
	// Read is when they were asked, and Upgrade the two versions that they were asked about.
	Read    time.Time
	Upgrade [2]schema.KubernetesVersion
}

// A BackupReason says what a backup is taken for. It is a stored format.
type BackupReason string

// The reasons for which the planner asks for one.
const (
	BeforeUpgrade     BackupReason = "upgrade"
	BeforeVoterChange BackupReason = "voters"
	BeforeRestore     BackupReason = "restore"
)

// A Backup is what one says of itself, once that is known to be authentic and this cluster's.
type Backup struct {
	// Err is why it cannot be used: it is out of reach, missing, damaged or another cluster's. Then nothing else is set.
	Err   error
	Taken time.Time
	// Digest tells it from any other of its name.
	Digest string
	// Checked is true once this process has read all of it, and found it whole.
	Checked bool
	Keys    clusterkeys.Keys
	// The rest is from the cluster's record at the time.
	API       providers.API
	Settings  providers.Settings
	Addresses providers.KnownAddresses
}

// BackupToRestore returns the one that the plan names, unless that has been restored already.
func (v View) BackupToRestore() string {
	if v.Cluster == nil || v.Cluster.Restore == "" || v.Cluster.Restore == startingState(v, v.Cluster, v.Home().Record).Kubeadm.Restored {
		return ""
	}
	return v.Cluster.Restore
}

// A Workload is what a VM runs for its cluster.
type Workload struct {
	// Drain holds what is left to do before the VM may go down, such as a cordon and evictions.
	// Where that cannot be told, it is one held Report.
	Drain []Action
	// Uncordon undoes what Drain has done, for a node that stays after all or has been resized.
	// It is empty until the drain has begun.
	Uncordon []Action
}

// Health is the answer of a node's readiness check.
type Health struct {
	Ready  bool
	Detail string
	// Since is when the check was first seen to give this answer.
	Since time.Time
}

// Etcd is the membership as etcd tells it.
type Etcd struct {
	Members []Member
	// Err is why the members could not be read.
	Err error
	// SelfManaged is true when the cluster itself adds and promotes a member for any voter that runs without one.
	SelfManaged bool
	// NodesJoin is true when a new voter adds and promotes its own member, once.
	NodesJoin bool
	// Since is when Sound was first seen to give its answer, once quorum has formed.
	Since time.Time
	// Settling says what the cluster still has to do about the last change, if anything.
	Settling string
}

// A Member is one member of etcd.
type Member struct {
	// Node is the name of its node, or etcd's own name for it if it has none.
	Node    string
	Learner bool
	// Healthy is true for a voter that answers, and for a learner that has caught up.
	Healthy bool
	// Stray is told only of a self-managed etcd. It is true for a learner that does not answer, and
	// for which the cluster knows no machine.
	Stray bool
}

// known reports whether the members could be read. Like member, it takes a nil Etcd.
func (e *Etcd) known() bool { return e != nil && e.Err == nil }

// Sound reports whether the members are known, and all voters among them healthy.
func (e *Etcd) Sound() bool {
	return e.known() && !slices.ContainsFunc(e.Members, func(m Member) bool { return !m.Healthy && !m.Learner })
}

func (e *Etcd) member(node string) (member Member, found bool) {
	if e == nil {
		return Member{}, false
	}
	for _, m := range e.Members {
		if m.Node == node {
			return m, true
		}
	}
	return Member{}, false
}
