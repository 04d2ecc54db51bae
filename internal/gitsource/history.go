package gitsource

import (
	"context"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// History places a commit among others, which are named by their full hash. Both answers are
// false for a commit that is not known locally. It is safe for concurrent use.
type History interface {
	// Contains reports whether that commit is this one or an ancestor of it.
	Contains(hash string) bool
	// Precedes reports whether this commit is a strict ancestor of that one.
	Precedes(hash string) bool
	// Time is when this commit was made, or zero if that cannot be read.
	Time() time.Time
	// Files reads this commit's tree below a folder.
	Files(ctx context.Context, folder string) (fs.FS, error)
	// Before returns the ancestors that were the last to have each earlier version of some
	// files, the newest first. It looks back to a time, and returns at most limit.
	Before(ctx context.Context, files []string, since time.Time, limit int) []Commit
}

// graph caches the parents of every commit seen, so that answers survive the loss of the cache.
type graph struct {
	open func() (store, error)

	mu      sync.Mutex
	commits map[plumbing.Hash]*vertex
}

type vertex struct {
	parents []*vertex
	depth   int // greater than that of every ancestor
}

func newGraph(open func() (store, error)) *graph {
	return &graph{open: open, commits: map[plumbing.Hash]*vertex{}}
}

// load adds a commit and its ancestors, parents first, so that what is in the graph is complete.
func (g *graph) load(ctx context.Context, s store, tip plumbing.Hash) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	shallow, err := s.Shallow()
	if err != nil {
		return err
	}
	waiting := map[plumbing.Hash][]plumbing.Hash{}
	for stack := []plumbing.Hash{tip}; len(stack) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		hash := stack[len(stack)-1]
		parents, seen := waiting[hash]
		if !seen && g.commits[hash] == nil {
			commit, err := s.commit(hash)
			if err != nil {
				return err
			}
			if !slices.Contains(shallow, hash) {
				parents = commit.ParentHashes
			}
			waiting[hash] = parents
			stack = append(stack, parents...)
			continue
		}
		stack = stack[:len(stack)-1]
		if seen {
			g.add(hash, parents)
			delete(waiting, hash)
		}
	}
	return nil
}

func (g *graph) add(hash plumbing.Hash, parents []plumbing.Hash) {
	v := &vertex{}
	for _, parent := range parents {
		v.parents = append(v.parents, g.commits[parent])
		v.depth = max(v.depth, g.commits[parent].depth+1)
	}
	g.commits[hash] = v
}

// find returns a commit's vertex, reading it from disk if need be, or nil.
func (g *graph) find(hash plumbing.Hash) *vertex {
	known := func() *vertex {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.commits[hash]
	}
	if v := known(); v != nil || hash.IsZero() {
		return v
	}
	s, err := g.open()
	if err != nil {
		return nil
	}
	defer s.Close()
	_ = g.load(context.Background(), s, hash) // what cannot be read stays unknown
	return known()
}

func (v *vertex) reaches(ancestor *vertex) bool {
	seen := map[*vertex]bool{}
	for stack := []*vertex{v}; len(stack) > 0; {
		v, stack = stack[len(stack)-1], stack[:len(stack)-1]
		if v == ancestor {
			return true
		}
		if v.depth > ancestor.depth && !seen[v] {
			seen[v] = true
			stack = append(stack, v.parents...)
		}
	}
	return false
}

type history struct {
	graph   *graph
	commit  plumbing.Hash
	answers sync.Map // [2]plumbing.Hash to bool: every cluster asks on every pass
}

func (g *graph) history(commit plumbing.Hash) History { return &history{graph: g, commit: commit} }

func (h *history) Contains(hash string) bool {
	other := parseHash(hash)
	return other == h.commit || h.descends(h.commit, other)
}

func (h *history) Precedes(hash string) bool {
	other := parseHash(hash)
	return other != h.commit && h.descends(other, h.commit)
}

func (h *history) descends(from, ancestor plumbing.Hash) bool {
	question := [2]plumbing.Hash{from, ancestor}
	if answer, ok := h.answers.Load(question); ok {
		return answer.(bool)
	}
	v, a := h.graph.find(from), h.graph.find(ancestor)
	if v == nil || a == nil {
		return false // not cached: a later fetch may bring it
	}
	answer := v.reaches(a)
	h.answers.Store(question, answer)
	return answer
}
