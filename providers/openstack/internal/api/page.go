package api

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// lenient has a list read as encoding/json would: another's server with an odd name must not fail it.
var lenient = jsonv2.JoinOptions(
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	jsonv2.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true),
)

// Unmarshal decodes a part of an item as a list is decoded.
func Unmarshal[T any](data []byte, into *T) error { return jsonv2.Unmarshal(data, into, lenient) }

// readPage appends the items of a page, and returns its other members. It is not ok unless the page is
// whole and has the list. Pages are most of a pass's work, so they are decoded as they arrive, with
// the mirror of encoding/json/v2, which Go has from 1.27 on.
func readPage[T any](body io.Reader, name string, items *[]T) (others map[string]json.RawMessage, ok bool) {
	decoder, others := jsontext.NewDecoder(body, lenient), map[string]json.RawMessage{}
	meets := func(want jsontext.Kind) bool {
		token, err := decoder.ReadToken()
		return err == nil && token.Kind() == want
	}
	if !meets('{') {
		return nil, false
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, false
		}
		if member := token.String(); member != name {
			value, err := decoder.ReadValue()
			if err != nil {
				return nil, false
			}
			others[member] = json.RawMessage(value.Clone())
			continue
		}
		for ok = meets('['); ok && decoder.PeekKind() != ']'; {
			*items = append(*items, *new(T))
			ok = jsonv2.UnmarshalDecode(decoder, &(*items)[len(*items)-1]) == nil
		}
		if !ok || !meets(']') {
			return nil, false
		}
	}
	ok = ok && meets('}')
	_, err := decoder.ReadToken()
	return others, ok && errors.Is(err, io.EOF)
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
