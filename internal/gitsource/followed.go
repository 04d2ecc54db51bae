package gitsource

import (
	"fmt"
	"strings"
)

// Follows words what the Repo follows, as in "the branch main".
func (r *Repo) Follows() string {
	if branch, ok := strings.CutPrefix(r.selector.ref, branchPrefix); ok {
		return "the branch " + branch
	}
	if tag, ok := strings.CutPrefix(r.selector.ref, tagPrefix); ok {
		return "the tag " + tag
	}
	if r.selector.ref == "" {
		return fmt.Sprintf("the commit %.12s", r.selector.commit)
	}
	return "the default branch"
}

// ChecksSignatures reports whether Fetch gives signed commits only. Their ancestors need not be signed.
func (r *Repo) ChecksSignatures() bool { return len(r.keyFiles) > 0 }
