package planner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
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

func stepOf(what string, object *providers.Object, changes []providers.Change) string {
	return shortHash(stepDigits, what, object.String(), object.ID, fmt.Sprint(changes))
}

// stepOfAll names a step that concerns a whole cluster with these very VMs.
func stepOfAll(what string, vms []providers.Object) string {
	parts := []string{what}
	for _, vm := range vms {
		parts = append(parts, vm.ID)
	}
	slices.Sort(parts)
	return shortHash(stepDigits, parts...)
}

func approved(facts providers.Facts, step string) bool {
	if facts.Approval == nil {
		return false
	}
	_, found := slices.BinarySearch(facts.Approval.Steps, step)
	return found
}

// heldSteps returns the steps that an approval would release, sorted.
func heldSteps(actions []Action) []string {
	var steps []string
	for _, a := range actions {
		if a.Hold.Approvable() {
			steps = append(steps, a.Hold.step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}

func (d *Draft) digest(steps []string) string {
	if len(steps) == 0 {
		return ""
	}
	scope := []string{d.view.Fleet.Name, d.view.Name, strconv.Itoa(d.facts.Approvals)}
	return shortHash(digestDigits, append(scope, steps...)...)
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
func (d *Draft) accept(steps []string) *Draft {
	facts := d.start
	if facts.Approval != nil {
		steps = slices.Concat(steps, facts.Approval.Steps)
		slices.Sort(steps)
	}
	facts.Approval = &providers.Approval{Plan: d.cluster.Hash, Steps: slices.Compact(steps)}
	facts.Approvals++
	return redraft(d.view, d.cluster, facts)
}
