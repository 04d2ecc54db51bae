package gitsource

import (
	"context"
	"io/fs"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// maxWalk bounds the walk of Before in a repository with many commits a day.
const maxWalk = 2000

func (h *history) Time() time.Time {
	s, err := h.graph.open()
	if err != nil {
		return time.Time{}
	}
	defer s.Close()
	commit, err := s.commit(h.commit)
	if err != nil {
		return time.Time{}
	}
	return commit.Committer.When
}

func (h *history) Files(ctx context.Context, folder string) (fs.FS, error) {
	s, err := h.graph.open()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	commit, err := s.commit(h.commit)
	if err != nil {
		return nil, err
	}
	hash := entryOf(commit, folder)
	if hash.IsZero() {
		return nil, &fs.PathError{Op: "read", Path: folder, Err: fs.ErrNotExist}
	}
	root, err := readTree(ctx, s, hash, nil)
	return treeFS{root}, err
}

// Before follows first parents, and ends where the history cannot be read, as in a shallow clone.
func (h *history) Before(ctx context.Context, files []string, since time.Time, limit int) (found []Commit) {
	s, err := h.graph.open()
	if err != nil {
		return nil
	}
	defer s.Close()
	versions := func(commit *object.Commit) (hashes []plumbing.Hash) {
		for _, file := range files {
			hashes = append(hashes, entryOf(commit, file))
		}
		return hashes
	}
	commit, err := s.commit(h.commit)
	if err != nil {
		return nil
	}
	newer := versions(commit)
	for range maxWalk {
		if ctx.Err() != nil || len(found) == limit || len(commit.ParentHashes) == 0 || commit.Committer.When.Before(since) {
			break
		}
		commit, err = s.commit(commit.ParentHashes[0])
		if err != nil {
			break
		}
		older := versions(commit)
		if !slices.Equal(older, newer) {
			found = append(found, Commit{Hash: commit.Hash.String(), History: h.graph.history(commit.Hash)})
		}
		newer = older
	}
	return found
}

// entryOf returns the hash of a commit's file or folder, or zero if it has none.
func entryOf(commit *object.Commit, name string) plumbing.Hash {
	if name == "." {
		return commit.TreeHash
	}
	tree, err := commit.Tree()
	if err != nil {
		return plumbing.ZeroHash
	}
	entry, err := tree.FindEntry(name)
	if err != nil {
		return plumbing.ZeroHash
	}
	return entry.Hash
}
