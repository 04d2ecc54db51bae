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
	stepDigits   = 10
	digestDigits = 12
)

func shortHash(digits int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:digits]
}

// A stepID identifies a step. The zero value is no step.
type stepID struct {
	// exact may depend on secrets. It goes into the record, and is never shown.
	exact string
	// public depends on all else that exact does. Digests are made of it.
	public string
}

// stepNamed identifies a step by words that depend on no secret.
func stepNamed(parts ...string) stepID {
	hash := shortHash(stepDigits, parts...)
	return stepID{exact: hash, public: hash}
}

func stepOf(what string, object *providers.Object, changes []providers.Change) stepID {
	hash := func(word func(providers.Change) string) string {
		words := make([]string, len(changes))
		for i, change := range changes {
			words[i] = word(change)
		}
		return shortHash(stepDigits, what, object.String(), object.ID, fmt.Sprint(words))
	}
	return stepID{exact: hash(providers.Change.Exact), public: hash(providers.Change.Public)}
}

// stepOfAll names a step that concerns a whole cluster with these very VMs.
func stepOfAll(what string, vms []providers.Object) stepID {
	parts := []string{what}
	for _, vm := range vms {
		parts = append(parts, vm.ID)
	}
	slices.Sort(parts)
	return stepNamed(parts...)
}

// stepOfPlan identifies a step that holds for one plan only. name is given a hash of that plan.
func stepOfPlan(cluster *schema.Cluster, name func(plan string) stepID) stepID {
	return stepID{exact: name(cluster.Hash).exact, public: name(cluster.PublicHash).public}
}

func approved(facts providers.Facts, step stepID) bool {
	if facts.Approval == nil {
		return false
	}
	_, found := slices.BinarySearch(facts.Approval.Steps, step.exact)
	return found
}

// heldSteps returns the steps that an approval would release.
func heldSteps(actions []Action) []stepID {
	var steps []stepID
	for _, a := range actions {
		if a.Hold.Approvable() {
			steps = append(steps, a.Hold.step)
		}
	}
	return steps
}

func (d *Draft) digest(steps []stepID) string {
	if len(steps) == 0 {
		return ""
	}
	var public []string
	for _, step := range steps {
		public = append(public, step.public)
	}
	slices.Sort(public)
	scope := []string{d.view.Fleet.Name, d.view.Name, strconv.Itoa(d.facts.Approvals)}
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
func (d *Draft) accept(steps []stepID) *Draft {
	facts := d.start
	var exact []string
	for _, step := range steps {
		exact = append(exact, step.exact)
	}
	if facts.Approval != nil {
		exact = append(exact, facts.Approval.Steps...)
	}
	slices.Sort(exact)
	facts.Approval = &providers.Approval{Plan: d.cluster.PublicHash, Steps: slices.Compact(exact)}
	facts.Approvals++
	return redraft(d.view, d.cluster, facts)
}
