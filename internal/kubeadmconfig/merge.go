package kubeadmconfig

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// mergeObjects returns planctl's fields at a path with the user's added, and changes neither.
func mergeObjects(path string, own, users object) object {
	merged := maps.Clone(own)
	for name, value := range users {
		// To kubeadm an empty text is unset, and "kubeadm config print" writes such.
		if value != nil && (value != "" || own[name] == nil) {
			merged[name] = merge(strings.TrimPrefix(path+"."+name, "."), own[name], value)
		}
	}
	return merged
}

func merge(path string, own, users any) any {
	switch own := own.(type) {
	case object:
		if users, ok := users.(object); ok {
			return mergeObjects(path, own, users)
		}
	case []any:
		if users, ok := users.([]any); ok {
			return mergeLists(path, own, users)
		}
	}
	return users
}

func mergeLists(path string, own, users []any) []any {
	switch {
	case isArguments(path):
		// Parse has refused each name that planctl uses, and kubeadm lets the user repeat any other.
		return slices.Concat(own, users)
	case path == "nodeRegistration.taints":
		return unite(own, users, sameTaint)
	}
	return unite(own, users, reflect.DeepEqual)
}

// sameTaint is true of two taints that no Node may have together.
func sameTaint(a, b any) bool {
	x, _ := a.(object)
	y, _ := b.(object)
	return reflect.DeepEqual(x["key"], y["key"]) && reflect.DeepEqual(x["effect"], y["effect"])
}

// unite returns list, followed by each of more that it lacks.
func unite(list, more []any, same func(a, b any) bool) []any {
	list = slices.Clone(list)
	for _, item := range more {
		if !slices.ContainsFunc(list, func(other any) bool { return same(item, other) }) {
			list = append(list, item)
		}
	}
	return list
}
