package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	// room is for the inventory: half of the 65,535 bytes that Glance allows a record.
	room = 32 << 10

	idFrame        = len(`"",`)
	diskFrame      = len(`,"disk":{"name":"","sizeGiB":1000000,"keep":"true"}`)
	referenceFrame = len(`{"kind":"","name":"","id":"","parent":"","node":""},`)
)

// Inventory returns what a cluster's record should name of its objects. Where the room runs
// out, it leaves out parts first and then workers.
func Inventory(objects []providers.Object) (inventory providers.Inventory) {
	var workers []string
	var parts []providers.Reference
	named := map[providers.Key]bool{}
	for _, o := range objects {
		if o.Kind == providers.KindNode {
			for _, key := range o.Needs {
				named[key] = true
			}
		}
	}
	left := room
	for _, o := range objects {
		r := providers.Reference{Kind: o.Kind, Name: o.Name, ID: o.ID, Parent: o.Parent, Node: o.Mark.Node}
		switch {
		case o.ID == "" || o.Phase == providers.Deleting:
		case o.Kind == providers.KindNode && o.Mark.Role == schema.RoleWorker:
			workers = append(workers, o.ID)
		case o.Kind == providers.KindNode:
			inventory.VMs, left = append(inventory.VMs, o.ID), left-idSize(o.ID)
		case r.Node == "":
			inventory.Shared, left = append(inventory.Shared, r), left-referenceSize(r)
		case !named[o.Key] && o.HoldsData && o.Disk != nil && o.Disk.Keep == providers.KeepYes:
			r.Disk = o.Disk
			parts = slices.Insert(parts, 0, r)
		case !named[o.Key] && !o.HoldsData: // a reference would not tell that its delete loses a disk
			parts = append(parts, r)
		}
	}
	inventory.VMs = append(inventory.VMs, fitting(workers, idSize, &left)...)
	inventory.Parts = fitting(parts, referenceSize, &left)
	slices.SortFunc(inventory.Shared, func(a, b providers.Reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return inventory
}

func idSize(id string) int { return idFrame + len(id) }

func referenceSize(r providers.Reference) int {
	size := referenceFrame + len(r.Kind) + len(r.Name) + len(r.ID) + len(r.Parent) + len(r.Node)
	if r.Disk != nil {
		size += diskFrame + len(r.Disk.Name)
	}
	return size
}

// fitting returns as many items as there are bytes left for, and takes those bytes.
func fitting[T any](items []T, size func(T) int, left *int) []T {
	for i, item := range items {
		*left -= size(item)
		if *left < 0 {
			return items[:i]
		}
	}
	return items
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

// addRecorded has Observe ask, once, for each object that a record refers to and that this process has not seen.
// The provider has asked for the VMs, as it takes a whole VM to tell of its parts and its drift.
func (l *Ledger) addRecorded(records []providers.StoredRecord, shown map[identity]bool) {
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
		for _, r := range slices.Concat(record.Shared, record.Parts) {
			id := identity{r.Kind, r.ID}
			known[id] = true
			isIt := func(o providers.Object) bool { return identify(&o) == id }
			if shown[id] || l.known[id] || slices.ContainsFunc(l.listed, isIt) ||
				slices.ContainsFunc(l.unlisted, func(e entry) bool { return isIt(e.Object) }) {
				continue
			}
			l.unlisted = append(l.unlisted, entry{since: time.Now(), unconfirmed: true, Object: providers.Object{
				Key: providers.Key{Kind: r.Kind, Name: r.Name}, ID: r.ID, Parent: r.Parent,
				Mark: providers.Mark{Fleet: record.Fleet, Cluster: record.Cluster, Node: r.Node}, Detail: leftOut,
				Disk: r.Disk, HoldsData: r.Disk != nil,
			}})
		}
	}
	l.known = known
}
