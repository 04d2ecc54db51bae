package sandbox

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// fieldIndexes caches, for each struct type, where its JSON names lead.
var fieldIndexes sync.Map

// field returns the field of a record that has the given name in JSON.
func field(r record, name string) (reflect.Value, bool) {
	value := reflect.ValueOf(r).Elem()
	indexes, ok := fieldIndexes.Load(value.Type())
	if !ok {
		byName := map[string][]int{}
		for _, f := range reflect.VisibleFields(value.Type()) {
			if tag, _, _ := strings.Cut(f.Tag.Get("json"), ","); tag != "" && tag != "-" {
				byName[tag] = f.Index
			}
		}
		indexes, _ = fieldIndexes.LoadOrStore(value.Type(), byName)
	}
	index, ok := indexes.(map[string][]int)[name]
	if !ok {
		return reflect.Value{}, false
	}
	return value.FieldByIndex(index), true
}

// otherParameters are what a list takes that is no comparison with a field.
var otherParameters = strings.Fields("limit marker page_reverse sort sort_key sort_dir fields changed_since " +
	"tags tags-any not-tags not-tags-any loadbalancer_id load_balancer_id pool_id")

// checkFilters refuses what Neutron and Octavia cannot filter by.
func checkFilters(r record, q *call) error {
	for name := range q.query {
		if _, ok := field(r, name); ok || slices.Contains(otherParameters, name) {
			continue
		}
		if q.service == LoadBalancer {
			return fail(400, "One or more arguments are either duplicate or invalid")
		}
		return fail(400, "['%s'] is invalid attribute for filtering", name)
	}
	return nil
}

// matchesFields reports whether each query parameter that names a plain field
// of r has that field's value among its own. As in the lab's database, case is ignored.
func matchesFields(r record, query url.Values) bool {
	for name, wanted := range query {
		value, ok := field(r, name)
		if !ok || slices.Contains(otherParameters, name) {
			continue
		}
		var match bool
		value = reflect.Indirect(value)
		switch value.Kind() {
		case reflect.String:
			match = containsFold(wanted, value.String())
		case reflect.Bool, reflect.Int:
			match = containsFold(wanted, fmt.Sprint(value))
		case reflect.Invalid: // null
		default:
			match = true
		}
		if !match {
			return false
		}
	}
	return true
}

// selectFields applies the parameter "fields".
func selectFields(r record, query url.Values) any {
	if !query.Has("fields") {
		return r
	}
	selected := object{}
	for _, name := range query["fields"] {
		if value, ok := field(r, name); ok {
			selected[name] = value.Interface()
		}
	}
	return selected
}

// matchesTags applies the four tag filters that Nova, Neutron and Octavia share.
func matchesTags(tags []string, query url.Values, contains func([]string, string) bool) bool {
	for _, filter := range []struct {
		name        string
		all, wanted bool
	}{{"tags", true, true}, {"tags-any", false, true}, {"not-tags", true, false}, {"not-tags-any", false, false}} {
		if !query.Has(filter.name) {
			continue
		}
		all, some := true, false
		for tag := range strings.SplitSeq(strings.Join(query[filter.name], ","), ",") {
			has := contains(tags, tag)
			all, some = all && has, some || has
		}
		if (filter.all && all != filter.wanted) || (!filter.all && some != filter.wanted) {
			return false
		}
	}
	return true
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, s) })
}
