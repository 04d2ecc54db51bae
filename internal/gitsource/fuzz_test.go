package gitsource

import (
	"strings"
	"testing"
)

// FuzzParseURL demands that a password is never shown, whatever stands around it.
func FuzzParseURL(f *testing.F) {
	const password = "hunter2"
	f.Add("https", "user", "", "git.example.com/plans.git")
	f.Add("ssh", "git", "%2F", "git.example.com:22/plans.git")
	f.Fuzz(func(t *testing.T, scheme, user, more, rest string) {
		if strings.Contains(scheme+user+more+rest, "hunter") || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyzHTPS") != "" {
			return
		}
		raw := scheme + "://" + user + ":" + more + password + "@" + rest
		var shown string
		if endpoint, err := parseURL(raw); err != nil {
			shown = err.Error()
		} else {
			shown = displayName(raw, *endpoint)
		}
		if strings.Contains(shown, password) {
			t.Errorf("%q is shown as %q", raw, shown)
		}
	})
}
