package installer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	workspacePrefix = "planctl-installer-"
	assetsFolder    = "assets"
)

// A workspace is the private folder of one run, and all the environment that this gets. Its process
// holds a lock on the folder, so one without a lock was left by a process that has been killed.
type workspace struct {
	dir  string
	lock *os.File
	env  []string
}

func newWorkspace() (*workspace, error) {
	RemoveLeftovers()
	w, err := lockedFolder()
	if err != nil {
		return nil, fmt.Errorf("it needs a temporary folder, which TMPDIR names: %w", err)
	}
	home, cache, temp := filepath.Join(w.dir, "home"), filepath.Join(w.dir, "cache"), filepath.Join(w.dir, "tmp")
	for _, dir := range []string{home, cache, temp, filepath.Join(w.dir, assetsFolder)} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			w.remove()
			return nil, err
		}
	}
	w.env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + home, "XDG_CACHE_HOME=" + cache, "TMPDIR=" + temp}
	return w, nil
}

func lockedFolder() (*workspace, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	for {
		dir, err := os.MkdirTemp(temp, workspacePrefix)
		if err != nil {
			return nil, err
		}
		w, err := claim(dir)
		if err == nil {
			return w, nil
		}
		_ = os.Remove(dir) // It is empty.
		// Until it is locked, another process may take it for a leftover.
		if !errors.Is(err, errLocked) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

var errLocked = errors.New("the folder is in use")

// claim locks a folder of this user's.
func claim(dir string) (*workspace, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	// Whoever had the lock before has removed it.
	if _, err := os.Lstat(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &workspace{dir: dir, lock: lock}, nil
}

// remove leaves to the next RemoveLeftovers what it cannot remove.
func (w *workspace) remove() {
	if os.RemoveAll(w.dir) != nil {
		// A folder may have been made read-only.
		_ = filepath.WalkDir(w.dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(name, 0o700)
			}
			return nil
		})
		_ = os.RemoveAll(w.dir)
	}
	_ = w.lock.Close()
}

// RemoveLeftovers removes the folders of runs whose planctl has been killed. They hold secrets.
func RemoveLeftovers() {
	names, _ := fs.Glob(os.DirFS(os.TempDir()), workspacePrefix+"[0-9]*") // The pattern is sound.
	for _, name := range names {
		if w, err := claim(filepath.Join(os.TempDir(), name)); err == nil {
			w.remove()
		}
	}
}
