package sandbox

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// header is what every stored resource has.
type header struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status,omitempty"`

	owner     *project // nil for what the operator provides to all projects
	builtin   bool     // made by the cloud, so not part of the inventory
	cost      usage    // charged to the owner's quota while the resource exists
	createdAt time.Time
	serial    int
	removed   bool
}

func (h *header) head() *header { return h }
func (h *header) state() string { return h.Status }

func (h *header) visibleTo(p *project) bool { return h.owner == nil || h.owner == p }

// record is a stored resource.
type record interface {
	head() *header
	state() string
	kind() string
	notFound(id string) error // called on a nil record
}

// own makes h a new resource of p, with an ID unless it has one.
func (c *Cloud) own(h *header, p *project) {
	if h.ID == "" {
		h.ID = c.opts.NewID(h.Name)
	}
	h.owner, h.createdAt = p, c.now
}

// table holds the resources of one kind in the order of their creation.
type table[R record] struct {
	byID    map[string]R
	rows    []R            // may still hold removed ones
	serials map[string]int // of every ID ever added
}

func (t *table[R]) add(r R) {
	if t.byID == nil {
		t.byID, t.serials = map[string]R{}, map[string]int{}
	}
	h := r.head()
	h.serial = len(t.serials) + 1
	t.byID[h.ID], t.serials[h.ID] = r, h.serial
	t.rows = append(t.rows, r)
	h.owner.charge(h.cost, 1)
}

func (t *table[R]) remove(r R) {
	h := r.head()
	if h.removed {
		return
	}
	h.removed = true
	h.owner.charge(h.cost, -1)
	delete(t.byID, h.ID)
	if len(t.rows) > 2*len(t.byID) {
		// Into a new array, as a caller may be ranging over the old one.
		t.rows = slices.Collect(t.all())
	}
}

// find returns the resource if p may see it, or else its service's 404.
func (t *table[R]) find(p *project, id string) (R, error) {
	if r, ok := t.byID[id]; ok && r.head().visibleTo(p) {
		return r, nil
	}
	var none R
	return none, none.notFound(id)
}

// named returns the oldest resource that p may see with that ID or name.
func (t *table[R]) named(p *project, nameOrID string) (R, error) {
	found, err := t.find(p, nameOrID)
	if err != nil {
		for r := range t.all() {
			if r.head().Name == nameOrID && r.head().visibleTo(p) {
				return r, nil
			}
		}
	}
	return found, err
}

func (t *table[R]) all() iter.Seq[R] { return t.past(0, false) }

// past yields what follows the given serial, or everything for 0.
func (t *table[R]) past(serial int, newestFirst bool) iter.Seq[R] {
	order, rows := slices.All[[]R], t.rows
	if newestFirst {
		order = slices.Backward[[]R]
	}
	if serial > 0 {
		bound := serial + 1
		if newestFirst {
			bound = serial
		}
		i, _ := slices.BinarySearchFunc(rows, bound, func(r R, s int) int { return cmp.Compare(r.head().serial, s) })
		if newestFirst {
			rows = rows[:i]
		} else {
			rows = rows[i:]
		}
	}
	return func(yield func(R) bool) {
		for _, r := range order(rows) {
			if !r.head().removed && !yield(r) {
				return
			}
		}
	}
}

// without returns list less every copy of item, and leaves list as it is.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// orEmpty keeps a missing list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// sortedSet returns a new list, never nil, in order and without repeats.
func sortedSet(list []string) []string {
	return orEmpty(slices.Compact(slices.Sorted(slices.Values(list))))
}
