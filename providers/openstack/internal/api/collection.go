package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
)

// List reads every page of a collection, whose items are the reply's member name.
// If a page fails, so does the whole. Neutron is asked for the fields of T only.
func List[T any](ctx context.Context, c *Client, at URL, name string) ([]T, error) {
	if at.service == Neutron {
		at = at.With("fields", fields(reflect.TypeFor[T]())...)
	}
	var all []T
	for seen := map[string]bool{"": true}; ; {
		before := len(all)
		var page map[string]json.RawMessage
		read := func(body io.Reader) (ok bool) {
			all = all[:before]
			page, ok = readPage(body, name, &all)
			return ok
		}
		if err := c.Do(ctx, Request{Method: http.MethodGet, URL: at, read: read}); err != nil {
			return nil, fmt.Errorf("listing %s: %w", name, err)
		}
		next := nextPage(page)
		if next == "" || len(all) == before {
			return all, nil
		}
		// Only the marker is taken: behind a proxy, the link may name a host that is not ours to reach.
		link, err := url.Parse(next)
		if err != nil || seen[link.Query().Get("marker")] {
			return nil, fmt.Errorf("listing %s: %s links to a page that does not follow", name, at.service.Name)
		}
		marker := link.Query().Get("marker")
		seen[marker] = true
		at = at.With("marker", marker)
	}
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

// Create posts an item and returns the cloud's copy, which is the reply's member name, or the whole reply if name is empty.
func Create[T any](ctx context.Context, c *Client, at URL, name string, body Body) (T, error) {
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
		return item, unexpected(request.URL.service)
	}
	return item, nil
}
