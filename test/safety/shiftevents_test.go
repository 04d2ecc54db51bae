package safety

import (
	"cmp"
	"slices"
)

// What happens only to an OpenShift cluster that planctl has installed.
const (
	askUpgrade    eventKind = "ask for the next release"
	upgradeByHand eventKind = "upgrade by hand"
	machineConfig eventKind = "apply a machine config"
	renewPointers eventKind = "the cluster renews its pointers"
)

var shiftEvents = []eventKind{askUpgrade, askUpgrade, upgradeByHand, machineConfig, renewPointers}

// failsInstall reports whether an event would keep an install under way from ever giving the plan's cluster.
func (h *replay) failsInstall(d eventKind) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	harmful := slices.Concat(shiftEvents, []eventKind{scaleWorkers, workerFlavor, voterFlavor, voterImage, voterCount, deleteVoter, sickenVoter})
	return h.plan.Install && !h.shift.record.Install.Complete && slices.Contains(harmful, d)
}

// applyInShift carries out one of the shiftEvents. No writer can answer for what the cluster
// begins between its look and its write, so the writers are killed first.
func (h *replay) applyInShift(d eventKind) {
	if d != askUpgrade {
		h.close()
	}
	var next string
	h.inShift(func(s *shift) {
		if c := s.cluster; !c.busy() && c.running() == h.plan.release() {
			next = offers[c.running()]
		}
	})
	switch {
	case d == renewPointers:
		h.renewPointers()
	case d == machineConfig:
		h.inShift(func(s *shift) { s.cluster.config++ })
	case d == upgradeByHand && next != "":
		h.upgradeByHand(next)
		fallthrough
	default:
		h.plan.Version = cmp.Or(next, h.plan.Version)
	}
}
