package api

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzReadPage demands that a page which is damaged or cut short never passes for a list.
func FuzzReadPage(f *testing.F) {
	const page = `{"a": 1, "ports": [{"id": "x"}, {"id": "y"}], "ports_links": []}`
	for end := range len(page) + 1 {
		f.Add(page[:end])
	}
	for _, seed := range []string{`{}`, `{"ports": null}`, `{"ports": {}}`, `{"ports": []}`, `{"ports": []} x`, `{"ports": [1]}`, `{"ports": [{},]}`, `{1: 2}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var got, want []struct{ ID string }
		_, ok := readPage(strings.NewReader(body), "ports", &got)
		var members map[string]json.RawMessage
		sound := json.Unmarshal([]byte(body), &members) == nil && json.Unmarshal(members["ports"], &want) == nil && want != nil
		if ok && (!sound || len(got) < len(want)) || body == page && !ok {
			t.Errorf("%s: ok is %v, with %v", body, ok, got)
		}
	})
}
