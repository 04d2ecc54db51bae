package load

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Source is a repository of plans.
type Source struct {
	// FS is rooted at the repository's root.
	FS fs.FS
	// Dir is the slash path inside FS to load, or "." for all.
	Dir string
	// Prefix is the folder put before file names in positions, so that they are
	// right from the user's working directory.
	Prefix string
	// Fetch gets the collections that are in other repositories. Without it, they are an error.
	Fetch Fetcher
}

// OpenDir returns the source for a folder. Its root is the nearest folder with
// cue.mod or .git, or else dir. Nothing outside the root can be read through it.
// It holds nothing open, and each Load sees the files as they are then.
func OpenDir(dir string) (Source, error) {
	folder, err := realPath(dir)
	if err != nil {
		return Source{}, fmt.Errorf("cannot open the plans: %w", err)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return Source{}, fmt.Errorf("%s is not a folder; name the folder that holds the plans, such as %s", dir, filepath.Dir(dir))
	}
	root := findRoot(folder)
	inside, err := filepath.Rel(root, folder)
	if err != nil {
		return Source{}, err
	}
	prefix := root
	if cwd, err := realPath("."); err == nil && !filepath.IsAbs(dir) {
		prefix, err = filepath.Rel(cwd, root)
		if err != nil {
			return Source{}, err
		}
	}
	return Source{FS: rootFS(root), Dir: filepath.ToSlash(inside), Prefix: filepath.ToSlash(prefix)}, nil
}

func realPath(name string) (string, error) {
	if !filepath.IsAbs(name) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		// Not filepath.Join, which would take ".." back out of a link, as the system does not.
		name = cwd + string(filepath.Separator) + name
	}
	return filepath.EvalSymlinks(name)
}

func findRoot(folder string) string {
	for root := folder; ; root = filepath.Dir(root) {
		for _, marker := range []string{"cue.mod", ".git"} {
			if _, err := os.Lstat(filepath.Join(root, marker)); err == nil {
				return root
			}
		}
		if root == filepath.Dir(root) {
			return folder
		}
	}
}

// rootFS is a folder that is opened as an os.Root for each read.
type rootFS string

func (r rootFS) Open(name string) (fs.File, error)      { return inRoot(r, name, fs.FS.Open) }
func (r rootFS) Stat(name string) (fs.FileInfo, error)  { return inRoot(r, name, fs.Stat) }
func (r rootFS) Lstat(name string) (fs.FileInfo, error) { return inRoot(r, name, fs.Lstat) }
func (r rootFS) ReadLink(name string) (string, error)   { return inRoot(r, name, fs.ReadLink) }

func inRoot[T any](r rootFS, name string, read func(fs.FS, string) (T, error)) (T, error) {
	root, err := os.OpenRoot(string(r))
	if err != nil {
		var zero T
		return zero, err
	}
	defer root.Close()
	return read(root.FS(), name)
}
