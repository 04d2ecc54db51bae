package gitsource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// History places a commit among others, which are named by their full hash. An answer is false
// for a commit that has not been fetched, and an error if it depends on an object that cannot be
// read. A later call tries again. It is safe for concurrent use.
type History interface {
	// Contains reports whether that commit is this one or an ancestor of it.
	Contains(hash string) (bool, error)
	// Precedes reports whether this commit is a strict ancestor of that one.
	Precedes(hash string) (bool, error)
	// Files reads this commit's tree below a folder. The error may be ErrNoFolder.
	Files(ctx context.Context, folder string) (*Tree, error)
	// Before returns the ancestors that were the last to have each earlier version of some
	// files, the newest first, without their FS. It looks back to a time, and returns at most
	// limit. With an error, it returns those that it had found.
	Before(ctx context.Context, files []string, since time.Time, limit int) ([]Commit, error)
}

// graph caches the parents of every commit seen, so that answers survive the loss of the cache.
type graph struct {
	source source

	mu      sync.Mutex
	parents map[plumbing.Hash][]plumbing.Hash
}

func newGraph(from source) *graph {
	return &graph{source: from, parents: map[plumbing.Hash][]plumbing.Hash{}}
}

func (g *graph) describe(commit *object.Commit) Commit {
	return Commit{
		Hash: commit.Hash.String(), Time: commit.Committer.When, Author: fmt.Sprintf("%.80s <%.80s>", commit.Author.Name, commit.Author.Email),
		History: &history{graph: g, commit: commit.Hash},
	}
}

// load reads all ancestors of a commit.
func (g *graph) load(ctx context.Context, s store, tip plumbing.Hash) error {
	_, err := g.search(ctx, func() (store, error) { return s, nil }, tip, plumbing.ZeroHash)
	return err
}

// A finding is the outcome of a search.
type finding int

const (
	found finding = iota
	// never means that all ancestors were seen. notYet means that a deeper fetch or a repair may show more.
	never
	notYet
)

// search looks for a commit among tip and its ancestors, the nearest first. What it cannot read
// is an error only if it finds nothing. It calls open at most once.
func (g *graph) search(ctx context.Context, open func() (store, error), tip, wanted plumbing.Hash) (finding, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var s store
	var shallow map[plumbing.Hash]bool
	var failure error
	outcome, seen := never, map[plumbing.Hash]bool{tip: true}
	for queue := []plumbing.Hash{tip}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if hash == wanted {
			return found, nil
		}
		if _, cached := g.parents[hash]; !cached {
			err := ctx.Err()
			if err == nil && shallow == nil {
				if s, err = open(); err == nil {
					shallow, err = s.shallow()
				}
			}
			if err != nil {
				return notYet, err
			}
			if shallow[hash] {
				outcome = notYet
				continue
			}
			commit, err := s.commit(hash)
			if err != nil {
				if outcome = notYet; failure == nil || isAbsent(failure) {
					failure = err
				}
				continue
			}
			g.parents[hash] = commit.ParentHashes
		}
		for _, parent := range g.parents[hash] {
			if !seen[parent] {
				seen[parent], queue = true, append(queue, parent)
			}
		}
	}
	return outcome, failure
}

type history struct {
	graph   *graph
	commit  plumbing.Hash
	answers sync.Map // [2]plumbing.Hash to bool: every cluster asks on every pass
}

func (h *history) Contains(hash string) (bool, error) {
	contains, err := h.descends(h.commit, parseHash(hash))
	return contains, h.noted(err)
}

func (h *history) Precedes(hash string) (bool, error) {
	other := parseHash(hash)
	if other == h.commit {
		return false, nil
	}
	precedes, err := h.descends(other, h.commit)
	if isAbsent(err) {
		return false, nil // It has not been fetched, or not to the end.
	}
	return precedes, h.noted(err)
}

func (h *history) descends(tip, ancestor plumbing.Hash) (bool, error) {
	if tip.IsZero() || ancestor.IsZero() {
		return false, nil
	}
	question := [2]plumbing.Hash{tip, ancestor}
	if answer, ok := h.answers.Load(question); ok {
		return answer.(bool), nil
	}
	var s store
	outcome, err := h.graph.search(context.Background(), func() (_ store, err error) {
		s, err = h.graph.source.open()
		return s, err
	}, tip, ancestor)
	if s.objects != nil {
		s.close()
	}
	if outcome != notYet {
		h.answers.Store(question, outcome == found)
	}
	return outcome == found, err
}

// noted tells the source of an object that cannot be read, and returns the error.
func (h *history) noted(err error) error {
	if _, ok := errors.AsType[*fault](err); ok {
		h.graph.source.noteDamage()
	}
	return err
}
