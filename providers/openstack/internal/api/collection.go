package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"
)

// List reads every page of a collection, whose items are the reply's member name.
// If a page fails, so does the whole. Neutron is asked for the fields of T only.
func List[T any](ctx context.Context, c *Client, at URL, name string) ([]T, error) {
	if at.Service == Neutron {
		at = at.With("fields", fields(reflect.TypeFor[T]())...)
	}
	var all []T
	for seen := map[string]bool{"": true}; ; {
		var body []byte
		if err := c.Do(ctx, Request{Method: http.MethodGet, URL: at, Download: &body}); err != nil {
			return nil, fmt.Errorf("listing %s: %w", name, err)
		}
		before := len(all)
		page, ok := readPage(body, name, &all)
		if !ok {
			return nil, fmt.Errorf("listing %s: %w", name, unexpected(at.Service))
		}
		next := nextPage(page)
		if next == "" || len(all) == before {
			return all, nil
		}
		// Only the marker is taken: behind a proxy, the link may name a host that is not ours to reach.
		link, err := url.Parse(next)
		if err != nil || seen[link.Query().Get("marker")] {
			return nil, fmt.Errorf("listing %s: %s links to a page that does not follow", name, at.Service.Name)
		}
		marker := link.Query().Get("marker")
		seen[marker] = true
		at = at.With("marker", marker)
	}
}

// readPage appends the items of a page, and returns its other members. It is not ok unless the page
// is whole and has the list. Unmarshalling the page and then the list would scan it twice as often.
func readPage[T any](body []byte, name string, items *[]T) (others map[string]json.RawMessage, ok bool) {
	decoder, others := json.NewDecoder(bytes.NewReader(body)), map[string]json.RawMessage{}
	meets := func(want json.Delim) bool {
		token, err := decoder.Token()
		return err == nil && token == want
	}
	if !meets('{') {
		return nil, false
	}
	for decoder.More() {
		token, _ := decoder.Token() // An error comes again below.
		if member, _ := token.(string); member != name {
			var value json.RawMessage
			if decoder.Decode(&value) != nil {
				return nil, false
			}
			others[member] = value
			continue
		}
		for ok = meets('['); ok && decoder.More(); {
			*items = append(*items, *new(T))
			ok = decoder.Decode(&(*items)[len(*items)-1]) == nil
		}
		if !ok || !meets(']') {
			return nil, false
		}
	}
	return others, ok && meets('}') && len(bytes.TrimSpace(body[decoder.InputOffset():])) == 0
}

// nextPage returns the link to the next page, which the services put in one of three places.
func nextPage(page map[string]json.RawMessage) string {
	// The member's name varies: that of volume_types is volume_type_links.
	for member, value := range page {
		var links []struct{ Rel, Href string }
		if !strings.HasSuffix(member, "_links") || json.Unmarshal(value, &links) != nil {
			continue
		}
		for _, link := range links {
			if link.Rel == "next" {
				return link.Href
			}
		}
	}
	var designate struct{ Next string }
	if json.Unmarshal(page["links"], &designate) == nil && designate.Next != "" {
		return designate.Next
	}
	var glance string
	if json.Unmarshal(page["next"], &glance) != nil {
		return ""
	}
	return glance
}

// fields returns the JSON names of a struct's fields, with those of embedded structs.
func fields(item reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(item) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Find reads one item, which is the reply's member name, or the whole reply if name is empty.
func Find[T any](ctx context.Context, c *Client, at URL, name string) (item T, found bool, err error) {
	item, err = exchange[T](ctx, c, Request{Method: http.MethodGet, URL: at}, name)
	if Status(err) == http.StatusNotFound {
		return item, false, nil
	}
	return item, err == nil, err
}

// Create posts an item and returns the cloud's copy. Both are wrapped in a member name, unless that is empty.
func Create[T any](ctx context.Context, c *Client, at URL, name string, body any) (T, error) {
	if name != "" {
		body = map[string]any{name: body}
	}
	return exchange[T](ctx, c, Request{Method: http.MethodPost, URL: at, Body: body}, name)
}

func exchange[T any](ctx context.Context, c *Client, request Request, name string) (T, error) {
	var item T
	if name == "" {
		request.Reply = &item
		err := c.Do(ctx, request)
		return item, err
	}
	var reply map[string]json.RawMessage
	request.Reply = &reply
	if err := c.Do(ctx, request); err != nil {
		return item, err
	}
	if json.Unmarshal(reply[name], &item) != nil {
		return item, unexpected(request.URL.Service)
	}
	return item, nil
}

// A Time is a timestamp of any service. Some leave out the zone, which is then UTC.
type Time struct{ time.Time }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) (err error) {
	if t.Time, err = time.Parse(time.RFC3339, string(text)); err != nil && len(text) > 0 {
		t.Time, err = time.Parse("2006-01-02T15:04:05", string(text))
		return err
	}
	return nil
}

// UnmarshalJSON hides the method of time.Time, which insists on a zone.
func (t *Time) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	return t.UnmarshalText([]byte(text))
}
