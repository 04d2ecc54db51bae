package gitsource

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// local is the path of a repository on this machine. It is read in place and never written.
type local string

// Head returns the commit checked out in the working tree that dir is in. It says nothing of
// uncommitted changes. It is not ok outside a checkout or before the first commit.
func Head(dir string) (hash string, history History, ok bool) {
	checkout, ok := enclosingCheckout(dir)
	if !ok {
		return "", nil, false
	}
	s, err := checkout.open()
	if err != nil {
		return "", nil, false
	}
	defer s.Close()
	head, err := storer.ResolveReference(s, plumbing.HEAD)
	if err != nil {
		return "", nil, false
	}
	return head.Hash().String(), newGraph(checkout.open).history(head.Hash()), true
}

// Locate returns the real path of the checkout that dir is in, or else of dir, and dir's slash path in it.
func Locate(dir string) (top, inside string, err error) {
	dir, err = realPath(dir)
	if err != nil {
		return "", "", err
	}
	top = dir
	if checkout, ok := enclosingCheckout(dir); ok {
		top = string(checkout)
	}
	inside, err = filepath.Rel(top, dir)
	return top, filepath.ToSlash(inside), err
}

func realPath(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func enclosingCheckout(dir string) (local, bool) {
	dir, err := realPath(dir)
	if err != nil {
		return "", false
	}
	for !exists(dir, ".git") {
		if dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
	return local(dir), true
}

func (l local) gitDir() string {
	dir := string(l)
	if !exists(dir, ".git") {
		return dir
	}
	return follow(dir, ".git", filepath.Join(dir, ".git"))
}

// open does without git.PlainOpen, which refuses harmless extensions such as worktreeConfig.
func (l local) open() (store, error) {
	dir := l.gitDir()
	common := follow(dir, "commondir", dir)
	if _, err := os.Stat(dir); err != nil {
		return store{}, err
	}
	if !exists(dir, "HEAD") || !exists(common, "objects") {
		return store{}, errors.New("not a Git repository; name a bare one, or the top folder of a checkout")
	}
	s := openStore(dotgit.NewRepositoryFilesystem(osfs.New(dir), osfs.New(common)))
	if config, err := s.Config(); err == nil {
		extensions := config.Raw.Section("extensions")
		if extensions.Option("objectformat") == "sha256" || extensions.Option("refstorage") == "reftable" {
			return store{}, errors.New("planctl cannot read a SHA-256 or reftable repository")
		}
	}
	return s, nil
}

// follow returns the folder named in one of the files by which worktrees and submodules point at their repository.
func follow(dir, file, otherwise string) string {
	data, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return otherwise
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(dir, target)
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func (l local) fetch(_ context.Context, sel selector, have plumbing.Hash, read func(store, plumbing.Hash) error) error {
	s, err := l.open()
	if err != nil {
		return err
	}
	defer s.Close()
	target, err := s.resolve(sel)
	if err != nil || target == have {
		return err
	}
	return read(s, target)
}

// resolve lists the refs only to explain a miss: a listing can trip over a push in progress.
func (s store) resolve(sel selector) (plumbing.Hash, error) {
	if sel.ref == "" {
		return sel.commit, nil
	}
	if ref, err := storer.ResolveReference(s, plumbing.ReferenceName(sel.ref)); err == nil {
		return ref.Hash(), nil
	}
	all := refs{}
	iter, err := s.IterReferences()
	if err == nil {
		err = iter.ForEach(func(ref *plumbing.Reference) error {
			if ref.Type() == plumbing.HashReference {
				all[ref.Name().String()] = ref.Hash()
			}
			return nil
		})
	}
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("list the refs: %w", err)
	}
	return sel.resolve(all)
}

func (local) close() error { return nil }
