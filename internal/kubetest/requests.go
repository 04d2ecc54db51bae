package kubetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Do makes a request as the administrator. The body of a PATCH is a JSON merge patch, and any other is YAML or JSON.
func (s *Server) Do(method, path, body string, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

func (s *Server) must(t testing.TB, method, path, body string) []byte {
	t.Helper()
	answer, err := s.Do(method, path, body, nil)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// Has reports whether a path, such as /api/v1/nodes/a, can be read.
func (s *Server) Has(path string) bool {
	_, err := s.Do(http.MethodGet, path, "", nil)
	return err == nil
}

// Field returns what an object has under some keys: a string as it is, "" for nothing, and all else as JSON.
func (s *Server) Field(t testing.TB, path string, keys ...string) string {
	t.Helper()
	value := json.RawMessage(s.must(t, http.MethodGet, path, ""))
	for _, key := range keys {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			return ""
		}
		value = fields[key]
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Create posts an object, given as a format of YAML, to a collection.
func (s *Server) Create(t testing.TB, collection, format string, args ...any) {
	t.Helper()
	s.must(t, http.MethodPost, collection, fmt.Sprintf(format, args...))
}

// Patch merges JSON, given as a format, into an object or its status.
func (s *Server) Patch(t testing.TB, path, format string, args ...any) {
	t.Helper()
	s.must(t, http.MethodPatch, path, fmt.Sprintf(format, args...))
}

// Delete removes an object, or all of a collection, with no grace period.
func (s *Server) Delete(t testing.TB, path string) {
	t.Helper()
	s.must(t, http.MethodDelete, path+"?gracePeriodSeconds=0", "")
}
