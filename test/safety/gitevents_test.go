package safety

import (
	"time"

	"github.com/planctl/planctl/reconcile"
)

// What an operator does in Git, meant or not.
const (
	scaleStore    eventKind = "scale the store"
	discardDisk   eventKind = "discard a disk"
	renameDisk    eventKind = "rename the kept disk"
	dropKeep      eventKind = "drop or restore the keep line"
	dropReplicas  eventKind = "drop the replicas line"
	dropSet       eventKind = "drop the store's file"
	renameSet     eventKind = "rename the store"
	dropCluster   eventKind = "drop the cluster's file"
	renameCluster eventKind = "rename the cluster"
	strayStub     eventKind = "commit a stray teardown stub"
	absentPattern eventKind = "put state into a pattern"
	revert        eventKind = "revert"
	resetBranch   eventKind = "reset the branch"
	squash        eventKind = "squash the last commits"
	staleSync     eventKind = "sync from a stale checkout"
	copySync      eventKind = "sync from an old copy"
	approveHeld   eventKind = "approve what is held"
)

var gitEvents = []eventKind{
	scaleStore, scaleStore, discardDisk, renameDisk, dropKeep, dropReplicas, dropSet, renameSet, dropCluster, renameCluster,
	strayStub, absentPattern, revert, resetBranch, squash, staleSync, copySync, approveHeld,
}

var firstStore = store{Name: "db", Replicas: 2, Disk: "data"}

// applyInGit carries out one of the gitEvents. An edit of h.plan is meant, and the caller pushes it.
func (h *replay) applyInGit(d eventKind, n int) {
	s := &h.plan.Store
	switch d {
	case scaleStore:
		s.Replicas = n % 4
	case discardDisk:
		s.Discard = []string{"", "edge-db-0-data", "edge-db-1-data"}[n%3]
	case renameDisk:
		s.Disk = []string{"data", "date"}[n%2]
	case dropKeep:
		s.Plain = !s.Plain
	case revert:
		h.announce(h.commit(repository{Plans: []plan{h.plan}}))
	case resetBranch:
		h.tip = h.tip.ancestor(1 + n%4)
		h.announce(h.head())
	case squash:
		h.extend(&commit{repository: h.tip.repository, parent: h.tip.ancestor(1 + n%3)})
		h.announce(h.head())
	case staleSync:
		h.newProcess(reconcile.Options{}).sync(h.tip.ancestor(1 + n%4).revision())
	case copySync:
		h.newProcess(reconcile.Options{}).sync(h.tip.ancestor(n % 4).copy())
	case approveHeld:
		h.announce(h.commit(repository{Plans: []plan{h.plan}}))
		if digest := h.digest(); digest != "" {
			h.newProcess(reconcile.Options{Approve: digest}).sync(h.head())
		}
	default:
		h.extend(&commit{repository: h.withMistake(d), parent: h.tip})
		h.announce(h.head())
	}
}

// withMistake returns the repository with a mistake in it.
func (h *replay) withMistake(d eventKind) repository {
	r := repository{Plans: []plan{h.plan}}
	switch p := &r.Plans[0]; d {
	case dropReplicas:
		p.Store.Uncounted = true
	case dropSet:
		p.Store = store{}
	case renameSet:
		p.Store.Name = "dbs"
	case dropCluster:
		r.Plans[0] = plan{Name: "other", Absent: true}
	case renameCluster:
		// Before the cluster exists, any name is its first.
		if len(h.servers("edge-")) > 0 {
			p.Name, p.Store.Discard = "rim", ""
		}
	case strayStub:
		r.Stub = `cluster: edge: state: "absent"`
	case absentPattern:
		r.Root = `cluster: [string]: state: "absent"`
	}
	return r
}

// announce tells the daemons of a revision. The second hears of it late.
func (h *replay) announce(revision reconcile.Revision) {
	h.daemons[0].revisions <- revision
	late := h.daemons[1].revisions
	time.AfterFunc(2*time.Second, func() { late <- revision })
}

// digest returns that of the plan which is meant, for a person who will approve it.
func (h *replay) digest() string {
	for _, c := range h.diff().Clusters {
		if c.Cluster == "edge" && c.Digest != "" {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.consent.approved = append(h.consent.approved, h.plan)
			return c.Digest
		}
	}
	return ""
}
