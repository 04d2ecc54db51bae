package sandbox

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxMetadata = 128

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9-_:. ]+$`)

func checkMetadata(metadata map[string]string) error {
	for key, value := range metadata {
		if !metadataKey.MatchString(key) || len(key) > 255 {
			return fail(400, "Invalid input for field/attribute metadata. '%s' does not match any of the regexes: '^[a-zA-Z0-9-_:. ]{1,255}$'", key)
		}
		if tooLong(value, 255) {
			return fail(400, "Invalid input for field/attribute %s. Value: %s. '%[2]s' is too long", key, value)
		}
	}
	if len(metadata) > maxMetadata {
		return fail(403, "Maximum number of metadata items exceeds %d", maxMetadata)
	}
	return nil
}

func checkTags(tags []string) error {
	if len(tags) > 50 {
		return fail(400, "Invalid input for field/attribute tags. Value: %q. The list is too long", tags)
	}
	for i, tag := range tags {
		if tag == "" || tooLong(tag, 60) || strings.ContainsAny(tag, "/,") {
			return fail(400, "Invalid input for field/attribute %d. Value: %s. '%[2]s' is too long or does not match '^[^,/]*$'", i, tag)
		}
	}
	return nil
}

// merged returns a new map, never nil, in which over wins.
func merged(under, over map[string]string) map[string]string {
	all := make(map[string]string, len(under)+len(over))
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func (c *Cloud) shownMetadata(metadata map[string]string) map[string]string {
	if c.opts.Quirks.ExtraMetadata {
		return merged(metadata, map[string]string{"billing:class": "standard", "backup": "none"})
	}
	return metadata
}

func routeServerLabels(r router) {
	const metadata, tags = "/servers/{id}/metadata", "/servers/{id}/tags"
	r.handle("GET "+metadata, 200, on(serversOf, func(q *call, s *server) (any, error) {
		return object{"metadata": q.shownMetadata(s.metadata)}, nil
	}))
	r.handle("POST "+metadata, 200, editMetadata("metadata", func(q *call, all map[string]string) error {
		return q.decode("metadata", &all)
	}))
	r.handle("PUT "+metadata, 200, editMetadata("metadata", func(q *call, all map[string]string) error {
		clear(all)
		return q.decode("metadata", &all)
	}))
	r.handle("PUT "+metadata+"/{key}", 200, editMetadata("meta", func(q *call, all map[string]string) error {
		return q.decode("meta", &all)
	}))
	r.handle("DELETE "+metadata+"/{key}", 204, editMetadata("", func(q *call, all map[string]string) error {
		if _, ok := all[q.param("key")]; !ok {
			return fail(404, "Metadata item was not found")
		}
		delete(all, q.param("key"))
		return nil
	}))

	r.handle("GET "+tags, 200, on(serversOf, func(_ *call, s *server) (any, error) {
		return object{"tags": orEmpty(s.tags)}, nil
	}))
	r.handle("PUT "+tags, 200, editTags(func(q *call, _ []string) (all []string, err error) {
		err = q.decode("tags", &all)
		return all, err
	}))
	r.handle("DELETE "+tags, 204, editTags(func(*call, []string) ([]string, error) { return nil, nil }))
	r.handle("PUT "+tags+"/{tag}", 201, editTags(func(q *call, all []string) ([]string, error) {
		if slices.Contains(all, q.param("tag")) {
			q.out.status = 204
		}
		return append(all, q.param("tag")), nil
	}))
	r.handle("DELETE "+tags+"/{tag}", 204, editTags(func(q *call, all []string) ([]string, error) {
		if !slices.Contains(all, q.param("tag")) {
			return nil, fail(404, "Instance %s has no tag '%s'", q.param("id"), q.param("tag"))
		}
		return without(all, q.param("tag")), nil
	}))
}

// editMetadata changes a copy, and keeps it if it is valid.
func editMetadata(replyKey string, edit func(*call, map[string]string) error) handler {
	return on(serversOf, func(q *call, s *server) (any, error) {
		all := merged(s.metadata, nil)
		if err := cmp.Or(s.requireState("update metadata", "active", "stopped"), edit(q, all), checkMetadata(all)); err != nil {
			return nil, err
		}
		s.metadata, s.updated = all, q.stamp(zonedSeconds)
		if replyKey == "" {
			return nil, nil
		}
		return object{replyKey: all}, nil
	})
}

func editTags(edit func(*call, []string) ([]string, error)) handler {
	return on(serversOf, func(q *call, s *server) (any, error) {
		if q.micro < 26 {
			return nil, fail(404, "The resource could not be found.")
		}
		all, err := edit(q, s.tags)
		all = sortedSet(all)
		err = cmp.Or(s.requireState("update tag", "active", "stopped"), err, checkTags(all))
		if err != nil {
			return nil, err
		}
		s.tags = all
		if q.out.status != 200 {
			return nil, nil
		}
		return object{"tags": all}, nil
	})
}
