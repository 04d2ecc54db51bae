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

// A step is the short hash of something that a person can approve: what is done, to which
// object by ID, and with which changes. A digest is the hash of all of a cluster's held
// steps. Neither knows of commits, so an unrelated commit keeps them valid.

const (
	approvalDigits = 10
	digestDigits   = 12
)

func shortHash(digits int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:digits]
}

// A approvalID identifies a step. The zero value is no step.
type approvalID struct {
	// exact may depend on secrets. It goes into the record, and is never shown.
	exact string
	// public depends on all else that exact does. Digests are made of it.
	public string
}

// approvalNamed identifies a step by words that depend on no secret.
func approvalNamed(parts ...string) approvalID {
	hash := shortHash(approvalDigits, parts...)
	return approvalID{exact: hash, public: hash}
}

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

// approvalOfAll names a step that concerns a whole cluster with these very VMs.
func approvalOfAll(what string, vms []providers.Object) approvalID {
	parts := []string{what}
	for _, vm := range vms {
		parts = append(parts, vm.ID)
	}
	slices.Sort(parts)
	return approvalNamed(parts...)
}

// approvalOfPlan identifies a step that holds for one plan only. name is given a hash of that plan.
func approvalOfPlan(cluster *schema.Cluster, name func(plan string) approvalID) approvalID {
	return approvalID{exact: name(cluster.Hash).exact, public: name(cluster.PublicHash).public}
}

func approved(state providers.State, step approvalID) bool {
	if state.Approval == nil {
		return false
	}
	_, found := slices.BinarySearch(state.Approval.IDs, step.exact)
	return found
}

// heldApprovals returns the steps that an approval would release.
func heldApprovals(actions []Action) []approvalID {
	var steps []approvalID
	for _, a := range actions {
		if a.Hold.Approvable() {
			steps = append(steps, a.Hold.approvalID)
		}
	}
	return steps
}

func (p *Proposal) digest(steps []approvalID) string {
	if len(steps) == 0 {
		return ""
	}
	var public []string
	for _, step := range steps {
		public = append(public, step.public)
	}
	slices.Sort(public)
	scope := []string{p.view.Fleet.Name, p.view.Name, strconv.Itoa(p.state.Approvals)}
	return shortHash(digestDigits, append(scope, slices.Compact(public)...)...)
}

// names reports whether a list of digests, as a person typed it, holds this one.
func names(list, digest string) bool {
	for given := range strings.SplitSeq(list, ",") {
		if strings.EqualFold(strings.TrimSpace(given), digest) {
			return digest != ""
		}
	}
	return false
}

// accept returns the draft as it is once the steps are approved.
func (p *Proposal) accept(steps []approvalID) *Proposal {
	state := p.start
	var exact []string
	for _, step := range steps {
		exact = append(exact, step.exact)
	}
	if state.Approval != nil {
		exact = append(exact, state.Approval.IDs...)
	}
	slices.Sort(exact)
	state.Approval = &providers.Approval{Plan: p.cluster.PublicHash, IDs: slices.Compact(exact)}
	state.Approvals++
	return propose(p.view, p.cluster, state)
}
