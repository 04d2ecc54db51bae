package sandbox

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// collection serves a kind of resource in the style of Neutron and Octavia,
// where requests and replies have the shape of the stored struct.
type collection[T any, R interface {
	*T
	editable
}] struct {
	path, one, many      string // "/ports", "port", "ports"
	table                func(*Cloud) *table[R]
	blank                func() R          // with the defaults
	creatable, updatable string            // attributes, separated by spaces
	parent               func(*call) error // checks the rest of the path, if it names a resource
}

// editable is a resource of a collection. Each method changes nothing if it
// refuses, and otherwise keeps related resources and the table up to date.
type editable interface {
	record
	matches(q *call) bool
	create(q *call) error
	delete(q *call) error
}

// updater is a resource that has something to check or do when it changes.
// The receiver already holds the new attributes, and is restored on an error.
type updater[R any] interface {
	update(q *call, before R) error
}

// revisioned is implemented by the headers of Neutron and Octavia.
type revisioned interface {
	mayChange(q *call) error
	changed(q *call)
}

func (k collection[T, R]) route(r router) {
	r.handle("GET "+k.path, 200, k.list)
	r.handle("POST "+k.path, 201, k.post)
	r.handle("GET "+k.path+"/{id}", 200, on(k.table, func(q *call, item R) (any, error) {
		return object{k.one: selectFields(item, q.query)}, nil
	}))
	r.handle("PUT "+k.path+"/{id}", 200, on(k.table, k.put))
	r.handle("DELETE "+k.path+"/{id}", 204, on(k.table, func(q *call, item R) (any, error) {
		if err := any(item).(revisioned).mayChange(q); err != nil {
			return nil, err
		}
		return nil, item.delete(q)
	}))
}

func (k collection[T, R]) checkParent(q *call) error {
	if k.parent == nil {
		return nil
	}
	return k.parent(q)
}

func (k collection[T, R]) list(q *call) (any, error) {
	if err := cmp.Or(k.checkParent(q), checkFilters(k.blank(), q)); err != nil {
		return nil, err
	}
	return listing[R]{
		key: k.many, from: k.table(q.Cloud),
		match: func(item R) bool { return matchesFields(item, q.query) && item.matches(q) },
		view:  func(item R) any { return selectFields(item, q.query) },
	}.serve(q)
}

func (k collection[T, R]) post(q *call) (any, error) {
	var bulk []json.RawMessage
	if q.service == Network && q.decode(k.many, &bulk) == nil {
		return k.postAll(q, bulk)
	}
	raw, err := q.member(k.one)
	err = cmp.Or(k.checkParent(q), err)
	if err != nil {
		return nil, err
	}
	item := k.blank()
	return object{k.one: item}, k.fill(q, item, raw)
}

// postAll creates all or nothing.
func (k collection[T, R]) postAll(q *call, bulk []json.RawMessage) (any, error) {
	var made []R
	for _, raw := range bulk {
		item := k.blank()
		if err := k.fill(q, item, raw); err != nil {
			for _, item := range made {
				_ = item.delete(q) // nothing can be using it yet
			}
			return nil, err
		}
		made = append(made, item)
	}
	return object{k.many: orEmpty(made)}, nil
}

// fill creates a blank item with the attributes of a request.
func (k collection[T, R]) fill(q *call, item R, raw json.RawMessage) error {
	if err := assign(item, raw, k.creatable+" project_id tenant_id"); err != nil {
		return err
	}
	q.own(item.head(), q.project)
	return item.create(q)
}

func (k collection[T, R]) put(q *call, item R) (any, error) {
	raw, err := q.member(k.one)
	if err != nil {
		return nil, err
	}
	revisions := any(item).(revisioned)
	if err := revisions.mayChange(q); err != nil {
		return nil, err
	}
	before := *item
	err = assign(item, raw, k.updatable)
	if u, ok := any(item).(updater[R]); ok && err == nil {
		err = u.update(q, &before)
	}
	if err != nil {
		*item = before
		return nil, err
	}
	revisions.changed(q)
	return object{k.one: item}, nil
}

// assign sets the attributes that raw names. An allowed one that the struct
// lacks is dropped.
func assign(item record, raw json.RawMessage, allowed string) error {
	var attributes map[string]json.RawMessage
	if err := json.Unmarshal(raw, &attributes); err != nil {
		return invalidInput(err)
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		value, stored := field(item, name)
		switch settable := slices.Contains(strings.Fields(allowed), name); {
		case !settable && stored:
			return fail(400, "Attribute '%s' not allowed in POST or PUT", name)
		case !settable:
			return fail(400, "Unrecognized attribute(s) '%s'", name)
		case !stored:
			continue
		}
		value.SetZero() // or a list would be decoded into the array of its old value
		if err := json.Unmarshal(attributes[name], value.Addr().Interface()); err != nil {
			return fail(400, "Invalid input for %s. Reason: %v.", name, err)
		}
		if text, ok := value.Interface().(string); ok && tooLong(text, 255) {
			return fail(400, "Invalid input for %s. Reason: '%s' exceeds maximum length of 255.", name, text)
		}
	}
	return nil
}

func tooLong(text string, limit int) bool { return utf8.RuneCountInString(text) > limit }
