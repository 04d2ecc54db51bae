package planner

import (
	"net/netip"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Plan is what one cluster is like, and what to do about it.
type Plan struct {
	Cluster string
	Site    string
	// Absent is true for a teardown, and Orphan when the cluster has no plan any more.
	Absent bool
	Orphan bool
	// Paused is true by the plans' word, or by the record's Pause.
	Paused bool
	Pause  *providers.Pause
	// Asleep is true from when the cluster begins to power off until it is up again. Wakes is when it is to, if that is known.
	Asleep bool
	Wakes  time.Time
	// Requests are those for single nodes that are not done yet.
	Requests []providers.NodeRequest
	// TornDown is true when a teardown has ended and left a tombstone, and Unplanned when the plans
	// no longer mention the cluster either. FoundNothing is true for a teardown that found not even that.
	TornDown, Unplanned, FoundNothing bool

	Actions []Action
	// Digest names the held actions that an approval would release. It is empty with none.
	Digest string
	// Fleetwide is true when that approval takes effect only in a sync of the other clusters too.
	Fleetwide bool
	// Shareable is true when a digest for several clusters may release those actions too.
	Shareable bool
	// Disrupts is true while a replacement, a resize or an upgrade is due. Gate is what it waits for among the other clusters.
	Disrupts bool
	Gate     *Hold
	// SoakDigest lets it skip the soak, if that is what it waits for.
	SoakDigest string
	// Errors are faults of the plan on its site, such as an unknown image, and those met
	// within the VMs, such as refused credentials.
	Errors []string
	// Notes are about things that are not drift.
	Notes []string
	// Warnings are about settings that have no effect, or are unwise.
	Warnings []string
	// Unchecked says what could not be compared with the plan, and why. With any, the cluster is unknown.
	Unchecked []string
	// Origin is what the record should say of the plan with its next write. OriginDue is true
	// if that is worth a write by itself. Like the lease, it is no action.
	Origin    providers.Origin
	OriginDue bool
	// CredentialsExpire is when the way into the cluster stops working, or zero if unknown.
	CredentialsExpire time.Time

	// Usage has an entry for each site that the plan uses or that shows the cluster.
	Usage []Usage

	Sets      []SetStatus
	Nodes     []NodeStatus
	Retained  []RetainedDisk
	Quorum    QuorumStatus
	Endpoints []providers.Endpoint
	// OpenShift is set for a cluster that planctl installs, and for any other that says that it runs OpenShift.
	OpenShift *OpenShiftStatus

	foreseen foreseen
}

// Active reports whether anything can go on without a person.
func (p *Plan) Active() bool {
	return slices.ContainsFunc(p.Actions, func(a Action) bool { return a.Hold == nil })
}

// SetStatus counts the nodes of one set.
type SetStatus struct {
	Name string
	Role schema.Role
	// Desired is the plan's count, or the autoscaler's; for bootstrap it is 0 once that has ended.
	Desired int
	Ready   int
	// Autoscale is nil unless the set is autoscaled. Then Size is that of a new node.
	Autoscale *schema.Bounds
	Size      providers.NodeSize
}

// NodeStatus is one node that exists or should.
type NodeStatus struct {
	Name  string
	Set   string
	Role  schema.Role
	State NodeState
	// Site is where its VM is, or else where it belongs.
	Site string
	// Detail explains the state.
	Detail string
	// Outdated is true when the VM differs from its set's machine.
	Outdated bool
	// NeverUp is true for a VM that has failed before it ever ran.
	NeverUp bool
	// Stuck is true when it has been building or deleting for too long.
	Stuck     bool
	ID        string
	Addresses []netip.Addr
	Floating  netip.Addr
	// ProviderID is what its Node goes by, or is to.
	ProviderID string
	// Adopted is the VM's own name, if planctl took it over.
	Adopted string
	// CertificateExpires is when that of its API server does, or zero if it has none that is known.
	CertificateExpires time.Time
}

// A NodeState is a node's condition in one word.
type NodeState string

// The states.
const (
	NodeAbsent   NodeState = "absent"
	NodeBuilding NodeState = "building"
	NodeReady    NodeState = "ready"
	NodeUnready  NodeState = "unready"
	NodeFailed   NodeState = "failed"
	NodeStopped  NodeState = "stopped"
	NodeDeleting NodeState = "deleting"
	NodeUnknown  NodeState = "unknown"
)

// QuorumStatus counts a cluster's voters.
type QuorumStatus struct {
	Voters int
	Ready  int
	// Formed is true once a majority have been ready together.
	Formed bool
}
