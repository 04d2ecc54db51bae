package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxTreeBytes = 512 << 20
	entryBytes   = 256 // what an entry counts for besides its content, which bounds their number
)

var errTreeTooLarge = fmt.Errorf("the files add up to more than %d MiB, the most that planctl reads of a commit; keep the plans in a repository of their own", maxTreeBytes>>20)

// node is a file, link or folder in memory. It never changes, so commits share what they have in common.
type node struct {
	hash    plumbing.Hash
	mode    fs.FileMode
	size    int64
	data    []byte
	entries []entry // sorted by name
	weight  int64   // of the node and all below it
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, ok := slices.BinarySearchFunc(n.entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !ok {
		return nil
	}
	return n.entries[i].node
}

// readTree reads only what differs from previous, which may be nil.
func readTree(ctx context.Context, s store, hash plumbing.Hash, previous *node) (*node, error) {
	return readNode(ctx, s, object.TreeEntry{Mode: filemode.Dir, Hash: hash}, previous, maxTreeBytes)
}

func readNode(ctx context.Context, s store, from object.TreeEntry, previous *node, budget int64) (*node, error) {
	n := &node{hash: from.Hash, mode: fileMode(from.Mode), weight: entryBytes}
	if previous != nil && previous.hash == n.hash && previous.mode == n.mode {
		return previous, nil
	}
	if from.Mode == filemode.Submodule {
		return n, nil // an empty folder, as in a checkout
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	obj, data, err := s.object(n.hash)
	if !n.mode.IsDir() && (err == nil || errors.Is(err, errTooLarge)) {
		n.size, n.data = obj.Size(), data
		n.weight += int64(len(data))
		return n, nil
	}
	if err != nil {
		return nil, err
	}
	tree, err := object.DecodeTree(s, obj)
	if err != nil {
		return nil, fmt.Errorf("tree %s: %w", n.hash, err)
	}
	for _, e := range tree.Entries {
		if e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/") {
			return nil, fmt.Errorf("tree %s has an entry named %q, which Git does not allow", n.hash, e.Name)
		}
		child, err := readNode(ctx, s, e, previous.child(e.Name), budget-n.weight)
		if err != nil {
			return nil, err
		}
		n.weight += child.weight
		if n.weight > budget {
			return nil, errTreeTooLarge
		}
		n.entries = append(n.entries, entry{e.Name, child})
	}
	slices.SortFunc(n.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return n, nil
}

func fileMode(mode filemode.FileMode) fs.FileMode {
	switch mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir | 0o555
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Executable:
		return 0o555
	}
	return 0o444
}
