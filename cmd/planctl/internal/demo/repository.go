package demo

import (
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// A repository is a bare Git repository, and a folder from which commits go straight
// into it. That takes neither a git program nor the user's Git settings.
type repository struct {
	bare, folder string
	worktree     *git.Worktree
}

func newRepository(root string) (*repository, error) {
	r := &repository{bare: filepath.Join(root, "plans.git"), folder: filepath.Join(root, "work")}
	if err := os.Mkdir(r.folder, 0o700); err != nil {
		return nil, err
	}
	bare, err := git.PlainInitWithOptions(r.bare, &git.PlainInitOptions{
		Bare: true, InitOptions: git.InitOptions{DefaultBranch: plumbing.Main},
	})
	if err != nil {
		return nil, err
	}
	// This makes the folder a checkout. Plans outside Git would be held as stale.
	if err := r.edit(".git", "gitdir: "+r.bare+"\n"); err != nil {
		return nil, err
	}
	attached, err := git.Open(bare.Storer, osfs.New(r.folder))
	if err != nil {
		return nil, err
	}
	r.worktree, err = attached.Worktree()
	return r, err
}

// edit changes a file in the folder only.
func (r *repository) edit(file, content string) error {
	return os.WriteFile(filepath.Join(r.folder, file), []byte(content), 0o600)
}

// push makes the folder's content the head of the branch, and returns the commit.
func (r *repository) push(message string) (string, error) {
	if _, err := r.worktree.Add("."); err != nil {
		return "", err
	}
	hash, err := r.worktree.Commit(message, &git.CommitOptions{
		Author: &object.Signature{Name: "planctl demo", Email: "demo@planctl.invalid", When: time.Now()},
	})
	return hash.String(), err
}
