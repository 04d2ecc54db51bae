package providers

import (
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/schema"
)

// Requests are what has been asked of a cluster outside Git. They are the one part of a record that is
// written without the lease, and whoever holds that carries them out.
type Requests struct {
	Pause *Pause `json:"pause,omitempty"`
	// Nodes has at most one for each VM, the oldest first. Each stays until it is done, or its VM is gone.
	Nodes []NodeRequest `json:"requests,omitempty"`
	// Counts holds the size of each autoscaled set, by name.
	Counts map[string]int `json:"counts,omitempty"`
}

// A Pause stops all writes for a cluster.
type Pause struct {
	// By is the word of the machine on which it was set, and proves nothing.
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
	// All is true when it was set for the whole fleet. Only such a one is lifted for the whole fleet.
	All bool `json:"all,omitempty"`
	// Alone is true when the record was made to hold it, as the cluster had not been built.
	Alone bool `json:"alone,omitempty"`
}

func (p Pause) String() string {
	return "paused by " + p.By + " at " + p.At.UTC().Format("2006-01-02 15:04 MST") + ": " + p.Reason
}

// SetPause stores a pause in a record, which may be a new one. That ends a soak, as nothing would note a fault meanwhile.
// An earlier one stays, but that one for the whole fleet gives way to one for this cluster.
func (s *State) SetPause(pause Pause, newRecord bool) {
	if s.Pause != nil && (pause.All || !s.Pause.All) {
		return
	}
	pause.At, pause.Alone = pause.At.UTC().Truncate(time.Second), newRecord || s.Pause != nil && s.Pause.Alone
	s.Pause, s.Soak = &pause, Soak{}
}

// A NodeRequest is for one VM, and never for a successor of its name.
type NodeRequest struct {
	Op NodeOp `json:"op"`
	// VM is its ID.
	VM   string `json:"vm"`
	Node string `json:"node"`
	// Force lets it go down without a drain or a clean shutdown.
	Force bool   `json:"force,omitempty"`
	By    string `json:"by"`
	// At is by the site's clock, as is Stopped: when a reboot was seen to have the VM off.
	At      time.Time `json:"at"`
	Stopped time.Time `json:"stopped,omitzero"`
}

// A NodeOp is what is asked.
type NodeOp string

// The operations.
const (
	ReplaceNode NodeOp = "replace"
	RebootNode  NodeOp = "reboot"
	// RemoveNode is the autoscaler's, which lowers the set's count in the same write.
	RemoveNode NodeOp = "remove"
	// KeepNode takes the place of a replacement that is withdrawn, so that it is the stand-in which goes.
	KeepNode NodeOp = "keep"
)

// For returns the request for a VM, or the zero value.
func (r Requests) For(vm string) NodeRequest {
	if i := slices.IndexFunc(r.Nodes, func(n NodeRequest) bool { return n.VM == vm }); i >= 0 {
		return r.Nodes[i]
	}
	return NodeRequest{}
}

// Ask stores a person's request. To ask again for the same changes only whether it is forced,
// but a hard reboot of a node that has not come back is a new one.
func (r *Requests) Ask(request NodeRequest) error {
	request.At = request.At.UTC().Truncate(time.Second)
	switch old := r.For(request.VM); {
	case old.Op == RemoveNode:
		return fmt.Errorf("the autoscaler is removing %s", request.Node)
	case old.Op == ReplaceNode && request.Op == RebootNode:
		return fmt.Errorf("%s is to be replaced, as %s has asked: planctl node replace %[1]s --cancel withdraws that", request.Node, old.By)
	case old.Op == request.Op && (old.Stopped.IsZero() || !request.Force):
		old.Force = request.Force
		request = old
	}
	r.Put(request)
	return nil
}

// Withdraw takes back a person's request for a VM, if it has that one.
func (r *Requests) Withdraw(op NodeOp, vm string) {
	switch request := r.For(vm); {
	case request.Op != op:
	case op == ReplaceNode:
		request.Op, request.Force = KeepNode, false
		r.Put(request)
	default:
		r.Drop(vm)
	}
}

// Put stores a request in place of any other for its VM. Like Drop, it leaves copies of the list as they are.
func (r *Requests) Put(request NodeRequest) {
	r.Nodes = slices.Clone(r.Nodes)
	if i := slices.IndexFunc(r.Nodes, func(n NodeRequest) bool { return n.VM == request.VM }); i >= 0 {
		r.Nodes[i] = request
	} else {
		r.Nodes = append(r.Nodes, request)
	}
}

// Drop removes the request for a VM.
func (r *Requests) Drop(vm string) {
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n NodeRequest) bool { return n.VM == vm })
}

// CountOf returns how many nodes a set that has so many should have. Until the record has a count, it keeps its size.
func (r Requests) CountOf(set *schema.NodeSet, has int) int {
	if count, stored := r.Counts[set.Name]; stored {
		has = count
	}
	return set.Fit(has)
}

// Sleep is how a cluster stands between being on and off. All times are by its site's clock.
type Sleep struct {
	// Since is set before the first VM is stopped, and cleared when the cluster is up again.
	Since time.Time `json:"since,omitzero"`
	// Woken is set before the first VM is started, and stays until the next sleep.
	Woken time.Time `json:"woken,omitzero"`
	// Machines is as in a Soak, if the cluster was healthy and up to date when it went to sleep.
	Machines string `json:"machines,omitempty"`
	// Expires is when the first of its certificates that were known then ends.
	Expires time.Time `json:"expires,omitzero"`
}

// Asleep reports whether the cluster is off, or on its way there or back.
func (s Sleep) Asleep() bool { return !s.Since.IsZero() }
