package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

// A node's server, port and volumes name each other, so one that is listed vouches for the rest.
// Nothing need name a router or a floating IP, so the record does.

// Shared returns what a cluster's record should name of its objects.
func Shared(objects []providers.Object) (shared []providers.Reference) {
	for _, o := range objects {
		if o.Mark.Node == "" && o.ID != "" && o.Phase != providers.Deleting && o.Detail != leftOut {
			shared = append(shared, providers.Reference{Kind: o.Kind, Name: o.Name, ID: o.ID, Parent: o.Parent})
		}
	}
	slices.SortFunc(shared, func(a, b providers.Reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return shared
}

// recall doubts, once, each object that a record names and that this process has not seen.
func (l *Ledger) recall(records []providers.StoredRecord, shown map[identity]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := make(map[identity]bool, len(l.known))
	for _, record := range records {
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
