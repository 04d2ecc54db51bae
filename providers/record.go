package providers

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/planctl/planctl/schema"
)

// KindStaleRecord is a copy of a record that a killed writer replaced but did not delete.
const KindStaleRecord Kind = "old-record"

// A Record is what planctl must remember of a cluster and cannot observe. It lives on
// the cluster's site. Its JSON is a stored format: fields are added, never changed.
type Record struct {
	Version int    `json:"version"`
	Fleet   string `json:"fleet"`
	Cluster string `json:"cluster"`
	// Lease is set while a writer is at work.
	Lease *Lease `json:"lease,omitempty"`
	// History is no part of the state: like the lease, it is no action.
	History History `json:"history,omitempty"`
	// Edits counts the writes that were made without the lease, for the sake of the Requests.
	Edits int `json:"edits,omitempty"`
	// EditIDs are those of the last few. By them a writer whose answer was lost knows that its edit is in.
	EditIDs []uint32 `json:"editIDs,omitempty"`
	Origin
	Inventory
	State
}

// An Origin tells of the plan that was last synced, so that an older or a mutilated one can be
// told from a newer. Format 1 has only Commit.
type Origin struct {
	// Commit is the Git commit that the plan came from, or was edited from, and Committed its time.
	Commit    string    `json:"commit,omitempty"`
	Committed time.Time `json:"committed,omitzero"`
	// Plan is a hash of the plan's content. It is empty when the cluster follows no single plan.
	Plan string `json:"plan,omitempty"`
	// Paused is true when that plan has paused the cluster.
	Paused bool `json:"paused,omitempty"`
	// Checkout identifies the folder that the plan was synced from, if Commit does not have that plan.
	Checkout string `json:"checkout,omitempty"`
	// Folder is where the plan is in its repository.
	Folder string `json:"folder,omitempty"`
	// CountsFrom holds the CountFrom of each set that has one.
	CountsFrom map[string]string `json:"countsFrom,omitempty"`
	// Replicas holds the last fixed size of each set of workers. One that turns to autoscaling may be short of it just then.
	Replicas map[string]int `json:"replicas,omitempty"`
	// Named holds the names in retire, force and discard that have been seen to exist.
	Named []string `json:"named,omitempty"`
	// Sites gives the Place of each other site that has VMs of the cluster, by name.
	Sites map[string]string `json:"sites,omitempty"`
}

// Equal reports whether two origins say the same.
func (o Origin) Equal(other Origin) bool {
	return o.Commit == other.Commit && o.Plan == other.Plan && o.Checkout == other.Checkout && o.Folder == other.Folder &&
		maps.Equal(o.CountsFrom, other.CountsFrom) && slices.Equal(o.Named, other.Named) && maps.Equal(o.Sites, other.Sites)
}

// Inventory names what the last writer left on the record's site. Each is asked for by ID
// before a listing that lacks it is believed.
type Inventory struct {
	// Shared is all but the nodes and their parts.
	Shared []Reference `json:"shared,omitempty"`
	// VMs holds IDs. A VM names its ports and volumes itself.
	VMs []string `json:"vms,omitempty"`
	// Parts are those of a node that its VM does not name, such as a DNS record or a retained disk.
	Parts []Reference `json:"parts,omitempty"`
}

// A Reference is enough of an object to ask whether it exists.
type Reference struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	ID     string `json:"id"`
	Parent string `json:"parent,omitempty"`
	Node   string `json:"node,omitempty"`
	// Disk is set for a kept disk.
	Disk *Disk `json:"disk,omitempty"`
}

// A Lease lets one process write. It runs from when the record was last written.
type Lease struct {
	// Holder tells a person who writes: "planctl serve on ops-1 (pid 812)".
	Holder string `json:"holder"`
	// ID tells processes apart.
	ID      string `json:"id"`
	Seconds int    `json:"seconds"`
	// Claim is true when the holder is about to take one of the fleet's turns to roll.
	Claim bool `json:"claim,omitempty"`
	// Renewed is when the holder last wrote, if someone has edited the record since. An edit prolongs no lease.
	Renewed time.Time `json:"renewed,omitzero"`
}

// State is the part of a record that the planner decides.
type State struct {
	// Kinds lists each kind that the cluster has had, so that a provider can skip
	// listings that neither a plan nor a record calls for.
	Kinds []Kind `json:"kinds,omitempty"`
	// BootstrapEnded is set before the bootstrap VM goes. Only another try at a failed install clears it.
	BootstrapEnded bool `json:"bootstrapEnded,omitempty"`
	// Voters names the nodes that make up etcd.
	Voters []string `json:"voters,omitempty"`
	// NeverStarted names the voters whose VM has never been seen up. They hold no data, so
	// they may be created again and again.
	NeverStarted []string `json:"unborn,omitempty"`
	// Formed is set once a majority of the voters have been ready together.
	Formed bool `json:"formed,omitempty"`
	// VoterChange is stored before its first write, and cleared after its last.
	VoterChange *VoterChange `json:"voterChange,omitempty"`
	// Attempts counts the objects that failed to come up.
	Attempts []Attempt `json:"attempts,omitempty"`

	// Adopted gives the node of each voter that was adopted, by the VM's own name. etcd
	// knows it by that, even when the VM is gone.
	Adopted map[string]string `json:"adopted,omitempty"`
	// Halted says why the marks are not to be acted on, and what ends that.
	Halted string `json:"halted,omitempty"`

	// Endpoint is how the cluster is reached. It changes before the first write that follows from that.
	Endpoint EndpointState `json:"front,omitzero"`
	// Addresses are those of the endpoint that others know.
	Addresses KnownAddresses `json:"addresses,omitempty"`
	// Keys names the object that holds the keys of a cluster that planctl installs, and API is where planctl reaches it.
	Keys KeysReference `json:"keys,omitzero"`
	API  API           `json:"api,omitzero"`
	// Kubeadm and Install are set for such a cluster of either distribution.
	Kubeadm Kubeadm `json:"kubeadm,omitzero"`
	Install Install `json:"install,omitzero"`
	// Protected forbids teardown, whatever becomes of the plan.
	Protected bool `json:"protected,omitempty"`
	Rollouts
	Requests
	Sleep Sleep `json:"sleep,omitzero"`

	// TearingDown is set before the first delete of a teardown.
	TearingDown bool `json:"tearingDown,omitempty"`
	// TornDown is when the teardown ended. It makes the record a tombstone.
	TornDown time.Time `json:"tornDown,omitzero"`
	// OverBudget is the hash of a plan whose deletes were too many together with those of
	// other clusters. It keeps them held when the others have been approved and done.
	OverBudget string `json:"overBudget,omitempty"`
	// Approval is kept until its work is done or the plan changes.
	Approval *Approval `json:"approval,omitempty"`
	// Approvals counts those accepted. It is part of every digest, so each works once.
	Approvals int `json:"approvals,omitempty"`
	// Skips counts those of them that have skipped a soak. Their digests go by this count, and all others by the rest.
	Skips int `json:"skips,omitempty"`
	// Approver says who gave the last.
	Approver string `json:"approver,omitempty"`
	// Used names what each digest of the offline diff has released, for as long as the plans have that digest.
	Used []string `json:"used,omitempty"`
}

// EndpointState holds the fields of a plan on which a cluster's clients rely.
type EndpointState struct {
	Kind schema.EndpointKind `json:"kind,omitempty"`
	// LBNode is true where the kind vm has its node.
	LBNode bool `json:"lbNode,omitempty"`
	// RetiredLB names an lb node that is retired, until it has gone.
	RetiredLB string `json:"retiredLB,omitempty"`
	// APIPort is set where Octavia listens on it. For an lb node it is one of the VM's inputs.
	APIPort int `json:"apiPort,omitempty"`
	// A floating IP is "true" for one that planctl allocates, or else the user's address.
	APIFloatingIP     string `json:"apiFloatingIP,omitempty"`
	IngressFloatingIP string `json:"ingressFloatingIP,omitempty"`
	// Zone and Domain are set where planctl writes the DNS records.
	Zone   string `json:"zone,omitempty"`
	Domain string `json:"domain,omitempty"`
}

// A VoterChange is the one change of a voter that is under way.
type VoterChange struct {
	Op   VoterOp `json:"op"`
	Node string  `json:"node"`
	// Learning is when the node was made a learner, if that was long after its VM was created.
	Learning time.Time `json:"learning,omitzero"`
}

// Is reports whether a change, which may be nil, is this operation on this node.
func (c *VoterChange) Is(op VoterOp, node string) bool {
	return c != nil && c.Op == op && c.Node == node
}

// A VoterOp is a kind of change to a voter. A replacement is an addition and a removal.
type VoterOp string

// The operations.
const (
	AddVoter    VoterOp = "add"
	RemoveVoter VoterOp = "remove"
	ResizeVoter VoterOp = "resize"
	RebootVoter VoterOp = "reboot"
)

// An Approval is a person's consent to some held actions.
type Approval struct {
	// Plan is the hash of the cluster's plan when it was given.
	Plan string `json:"plan"`
	// IDs holds the approval ID of each action, sorted.
	IDs []string `json:"steps"`
}

// An Attempt counts the failures of one resource under one plan.
type Attempt struct {
	Kind  Kind   `json:"kind"`
	Name  string `json:"name"`
	Plan  string `json:"plan"`
	Count int    `json:"count"`
	// ID, At and Cause are those of the last failure.
	ID    string    `json:"id"`
	At    time.Time `json:"at"`
	Cause string    `json:"cause,omitempty"`
}

// A StoredRecord is a record as a site holds it.
type StoredRecord struct {
	Record
	// Generation goes up by one with each swap.
	Generation int
	// Token is whatever the provider needs to swap this very copy.
	Token string
	// Written is when this copy was stored, by the site's clock, or zero if it tells none.
	Written time.Time
	// Unreadable says why the record could not be decoded. Then only Fleet and Cluster
	// are set, and planctl leaves the cluster alone.
	Unreadable error
}

// Renewed returns when the holder of the record's lease last wrote it, or zero if the site tells no time.
func (r *StoredRecord) Renewed() time.Time {
	if r.Lease != nil && !r.Lease.Renewed.IsZero() {
		return r.Lease.Renewed
	}
	return r.Written
}

// Tombstone reports whether the record, which may be nil, is that of a cluster that has been torn down.
func (r *StoredRecord) Tombstone() bool { return r != nil && !r.TornDown.IsZero() }

// Encode returns the record in the stored format. Glance refuses a character of four bytes, which an approver's name may have.
func (r Record) Encode() ([]byte, error) {
	r.Version = FormatVersion
	data, err := json.Marshal(r)
	var escaped []byte
	for {
		i := slices.IndexFunc(data, func(b byte) bool { return b >= 0xF0 })
		if i < 0 {
			return append(escaped, data...), err
		}
		wide, size := utf8.DecodeRune(data[i:])
		high, low := utf16.EncodeRune(wide)
		escaped, data = fmt.Appendf(escaped, `%s\u%x\u%x`, data[:i], high, low), data[i+size:]
	}
}

// DecodeRecord reads a stored record.
func DecodeRecord(data []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return Record{}, fmt.Errorf("the record is damaged: %w", err)
	}
	if record.Version < 1 || record.Version > FormatVersion {
		return Record{}, fmt.Errorf("the record has format %d, and this planctl reads up to %d: upgrade planctl",
			record.Version, FormatVersion)
	}
	return record, nil
}
