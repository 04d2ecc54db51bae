package harness

import (
	"os"
	"path/filepath"
	"strings"
)

// A Repository is a bare Git repository, of which a shell's folder is a clone.
type Repository struct {
	// URL is what planctl serve --repo takes.
	URL   string
	shell *Shell
}

// NewRepository makes an empty repository, and clones it into the shell's folder.
func (s *Shell) NewRepository() *Repository {
	s.t.Helper()
	return s.RepositoryAt(s.t.TempDir())
}

// RepositoryAt is NewRepository in a given folder. If that has a repository, the shell's folder is its clone already.
func (s *Shell) RepositoryAt(dir string) *Repository {
	s.t.Helper()
	r := &Repository{URL: dir, shell: s}
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		r.git("init", "--bare", "--initial-branch=main", r.URL)
		r.git("clone", r.URL, ".")
	}
	return r
}

// Push commits all that is in the shell's folder, pushes it and returns the commit.
func (r *Repository) Push(message string) string {
	r.shell.t.Helper()
	r.git("add", "--all")
	r.git("-c", "user.name=test", "-c", "user.email=test@planctl.invalid", "commit", "--allow-empty", "--message", message)
	r.git("push", "origin", "HEAD:main")
	return r.git("rev-parse", "HEAD")
}

func (r *Repository) git(args ...string) string {
	r.shell.t.Helper()
	return strings.TrimSpace(r.shell.Run(0, "git", args...).Stdout)
}
