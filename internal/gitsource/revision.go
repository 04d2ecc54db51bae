package gitsource

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// revisionSyntax is a name or hash and steps to its ancestors. go-git takes more, such as
// main@{1}, and ignores the part that it cannot do.
var revisionSyntax = regexp.MustCompile(`^([^\s~^:{}]+)((?:[~^][0-9]*)*)$`)

// ReadRevision reads a revision, such as origin/main or HEAD~2, of the checkout that dir is in.
// It also gives dir's path within that commit's tree. The commit has no History.
func ReadRevision(ctx context.Context, dir, revision string) (commit Commit, path string, err error) {
	checkout, ok := enclosingCheckout(dir)
	if !ok {
		return Commit{}, "", fmt.Errorf("%s is not in a Git checkout", dir)
	}
	dir, err = realPath(dir)
	if err != nil {
		return Commit{}, "", err
	}
	path, err = filepath.Rel(string(checkout), dir)
	if err != nil {
		return Commit{}, "", err
	}
	s, err := checkout.open()
	if err != nil {
		return Commit{}, "", err
	}
	defer s.Close()
	hash, err := s.revision(revision)
	if err != nil {
		return Commit{}, "", err
	}
	found, err := s.commit(hash)
	if err != nil {
		return Commit{}, "", err
	}
	root, err := readTree(ctx, s, found.TreeHash, nil)
	return Commit{Hash: found.Hash.String(), FS: treeFS{root}}, filepath.ToSlash(path), err
}

func (s store) revision(text string) (plumbing.Hash, error) {
	parts := revisionSyntax.FindStringSubmatch(text)
	if parts == nil {
		return plumbing.ZeroHash, errors.New("give a branch, a tag or a commit, such as origin/main or HEAD~1")
	}
	// As in Git, a ref comes first. go-git would read the branch "1" as the start of a hash.
	name, steps := parts[1], parts[2]
	for _, rule := range plumbing.RefRevParseRules {
		if ref, err := storer.ResolveReference(s, plumbing.ReferenceName(fmt.Sprintf(rule, name))); err == nil && !ref.Hash().IsZero() {
			name = ref.Hash().String()
			break
		}
	}
	const shortestHash = 4
	hash, err := (&git.Repository{Storer: s}).ResolveRevision(plumbing.Revision(name + steps))
	if err != nil || len(name) < shortestHash {
		return plumbing.ZeroHash, fmt.Errorf("the checkout has no revision %q; fetch it, with the whole history if the clone is shallow", text)
	}
	return *hash, nil
}
