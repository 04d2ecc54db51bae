package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// mostVMs keeps the IDs to a third of the 65,535 bytes that Glance allows a record.
const mostVMs = 500

// Holdings returns what a cluster's record should name of its objects. Of too many VMs it leaves out workers.
func Holdings(objects []providers.Object) (holdings providers.Holdings) {
	var workers []string
	for _, o := range objects {
		switch {
		case o.ID == "" || o.Phase == providers.Deleting:
		case o.Kind == providers.KindNode && o.Mark.Role == schema.RoleWorker:
			workers = append(workers, o.ID)
		case o.Kind == providers.KindNode:
			holdings.VMs = append(holdings.VMs, o.ID)
		case o.Mark.Node == "" && o.Detail != leftOut:
			holdings.Shared = append(holdings.Shared, providers.Reference{Kind: o.Kind, Name: o.Name, ID: o.ID, Parent: o.Parent})
		}
	}
	holdings.VMs = append(holdings.VMs, workers...)
	holdings.VMs = holdings.VMs[:min(len(holdings.VMs), mostVMs)]
	slices.SortFunc(holdings.Shared, func(a, b providers.Reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return holdings
}

// goneVMs returns the IDs of the VMs that this process has deleted, or has had asked for in vain.
func (l *Ledger) goneVMs() map[string]bool {
	gone := make(map[string]bool, len(l.missed))
	for _, id := range l.missed {
		gone[id] = true
	}
	for object := range l.deleted {
		if object.kind == providers.KindNode {
			gone[object.id] = true
		}
	}
	return gone
}

// recall doubts, once, each shared object that a record names and that this process has not seen.
// The provider has asked for the VMs, as it takes a whole VM to tell of its parts and its drift.
func (l *Ledger) recall(records []providers.StoredRecord, shown map[identity]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := make(map[identity]bool, len(l.known))
	l.missed = nil
	for _, record := range records {
		for _, id := range record.VMs {
			if !shown[identity{providers.KindNode, id}] {
				l.missed = append(l.missed, id)
			}
		}
		for _, r := range record.Shared {
			id := identity{r.Kind, r.ID}
			known[id] = true
			isIt := func(o providers.Object) bool { return identify(&o) == id }
			if shown[id] || l.known[id] || slices.ContainsFunc(l.listed, isIt) ||
				slices.ContainsFunc(l.unlisted, func(e entry) bool { return isIt(e.Object) }) {
				continue
			}
			l.unlisted = append(l.unlisted, entry{since: time.Now(), hearsay: true, Object: providers.Object{
				Key: providers.Key{Kind: r.Kind, Name: r.Name}, ID: r.ID, Parent: r.Parent,
				Mark: providers.Mark{Fleet: record.Fleet, Cluster: record.Cluster}, Detail: leftOut,
			}})
		}
	}
	l.known = known
}
