package planner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	approvalDigits = 10
	digestDigits   = 12
)

func shortHash(digits int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:digits]
}

// An approvalID is the short hash of something that a person can approve: what is done, to which
// object by ID, and with which changes. A digest is the hash of all of a cluster's held IDs. Neither
// covers a commit, so an unrelated commit keeps them valid. The zero value is no ID.
type approvalID struct {
	// exact may depend on secrets. It goes into the record, and is never shown.
	exact string
	// public depends on all else that exact does. Digests are made of it.
	public string
	// kind names no object, so the offline diff can foresee it. It is empty for what that cannot approve.
	kind string
}

// approvalNamed returns the ID of something described in words that depend on no secret.
func approvalNamed(parts ...string) approvalID {
	hash := shortHash(approvalDigits, parts...)
	return approvalID{exact: hash, public: hash}
}

// approvalOf returns the ID of an action on an object. It hashes how the changes are worded, so
// rewording one voids the approvals that are stored.
func approvalOf(what string, object *providers.Object, changes []providers.Change) approvalID {
	hash := func(word func(providers.Change) string) string {
		words := make([]string, len(changes))
		for i, change := range changes {
			words[i] = word(change)
		}
		return shortHash(approvalDigits, what, object.String(), object.ID, fmt.Sprint(words))
	}
	return approvalID{exact: hash(providers.Change.Exact), public: hash(providers.Change.Public)}
}

// approvalOfAll returns the ID of something that concerns a whole cluster with these very VMs.
func approvalOfAll(what string, vms []providers.Object) approvalID {
	parts := []string{what}
	for _, vm := range vms {
		parts = append(parts, vm.ID)
	}
	slices.Sort(parts)
	return approvalNamed(parts...)
}

// approvalOfPlan returns an ID that is valid for one plan only. name is given a hash of that plan.
func approvalOfPlan(cluster *schema.Cluster, name func(plan string) approvalID) approvalID {
	return approvalID{exact: name(cluster.Hash).exact, public: name(cluster.PublicHash).public}
}

func approved(state providers.State, id approvalID) bool {
	if state.Approval == nil {
		return false
	}
	_, found := slices.BinarySearch(state.Approval.IDs, id.exact)
	return found
}

// heldApprovals returns the IDs of what an approval would release.
func heldApprovals(actions []Action) []approvalID {
	var ids []approvalID
	for _, a := range actions {
		if a.Hold.approvable() {
			ids = append(ids, a.Hold.approvalID)
		}
	}
	return ids
}

func (p *Proposal) digest(ids []approvalID) string {
	if len(ids) == 0 {
		return ""
	}
	var public []string
	for _, id := range ids {
		public = append(public, id.public)
	}
	slices.Sort(public)
	scope := []string{p.view.Fleet.Name, p.view.Name, strconv.Itoa(p.state.Approvals - p.state.Skips)}
	return shortHash(digestDigits, append(scope, slices.Compact(public)...)...)
}

// accept returns the proposal as it is once an approval is stored.
func (p *Proposal) accept(release release, by string) *Proposal {
	state := p.start
	var exact []string
	for _, id := range release.ids {
		exact = append(exact, id.exact)
	}
	if len(release.ids) > 0 {
		state.Approvals++
	}
	if release.skipsSoak {
		exact, state.Approvals, state.Skips = append(exact, p.soakApproval().exact), state.Approvals+1, state.Skips+1
	}
	if state.Approval != nil {
		exact = append(exact, state.Approval.IDs...)
	}
	slices.Sort(exact)
	state.Approval = &providers.Approval{Plan: p.cluster.PublicHash, IDs: slices.Compact(exact)}
	state.Approver, state.Used = by, slices.Concat(state.Used, release.uses)
	return propose(p.view, p.cluster, state)
}
