// Package collection fetches collections of templates from Git, caches them for use offline,
// and locks their tags.
package collection

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing/fstest"

	"github.com/planctl/planctl/internal/gitsource"
)

// A Cache keeps each commit as one zip file, whose checksums tell when it is damaged. It is
// safe for concurrent use, also by several processes.
type Cache struct {
	// dir is empty where there is nowhere to write. Commits are then kept in memory only.
	dir     string
	commits sync.Map
}

// UserCache returns the process's one cache, in the user's cache folder.
var UserCache = sync.OnceValue(func() *Cache {
	dir, err := os.UserCacheDir()
	if err != nil {
		return &Cache{}
	}
	return &Cache{dir: filepath.Join(dir, "planctl", "collections")}
})

// Fetch returns the files of a commit, and uses the network only if the cache lacks them.
// It is a load.Fetcher.
func (c *Cache) Fetch(ctx context.Context, url, commit string) (fs.FS, error) {
	if files, ok := c.cached(commit); ok {
		return files, nil
	}
	// A push to the plans must not make a daemon read the other repositories on its machine.
	if gitsource.IsLocal(url) {
		return nil, fmt.Errorf("%s is on this machine and not in the cache; run planctl templates lock to read it", url)
	}
	_, files, err := c.download(ctx, gitsource.Options{URL: url, Commit: commit})
	return files, err
}

func (c *Cache) cached(commit string) (fs.FS, bool) {
	if files, ok := c.commits.Load(commit); ok {
		return files.(fs.FS), true
	}
	if c.dir == "" {
		return nil, false
	}
	archive, err := os.ReadFile(c.path(commit))
	if err != nil {
		return nil, false
	}
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, false
	}
	files, err := readAll(reader)
	if err != nil {
		return nil, false
	}
	c.commits.Store(commit, files)
	return files, true
}

func (c *Cache) path(commit string) string { return filepath.Join(c.dir, commit+".zip") }

func (c *Cache) download(ctx context.Context, options gitsource.Options) (hash string, files fs.FS, err error) {
	repo, err := gitsource.Open(options)
	if err != nil {
		return "", nil, err
	}
	defer repo.Close()
	commit, err := repo.Fetch(ctx)
	if err != nil {
		return "", nil, err
	}
	files, err = readAll(commit.FS)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", repo, err)
	}
	c.commits.Store(commit.Hash, files)
	_ = c.save(commit.Hash, files) // A daemon on a read-only disk fetches once each time that it starts.
	return commit.Hash, files, nil
}

// readAll copies a tree to memory. A link to a file becomes that file, and other links are left out.
func readAll(tree fs.FS) (fs.FS, error) {
	files := fstest.MapFS{}
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if err == nil {
			files[name] = &fstest.MapFile{Data: data, Mode: 0o444}
		} else if entry.Type() == fs.ModeSymlink {
			return nil
		}
		return err
	})
}

func (c *Cache) save(commit string, files fs.FS) error {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := writer.AddFS(files); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	// A reader that finds half of the file takes it for damaged, and fetches the commit itself.
	return os.WriteFile(c.path(commit), archive.Bytes(), 0o600)
}
