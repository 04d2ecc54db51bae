package collection

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/internal/lockfile"
	"github.com/planctl/planctl/schema/load"
)

// Lock fetches the collections of a source, writes the commit of each tag to its lock file, and
// prints a line for each. A tag that is locked keeps its commit, unless update is true.
func (c *Cache) Lock(ctx context.Context, source load.Source, collections []load.Collection, update bool, out io.Writer) error {
	locks := map[string]lockfile.Lock{}
	for _, collection := range collections {
		was, err := lockedCommit(source, collection)
		if err != nil {
			return err
		}
		options := gitsource.Options{URL: collection.Git, Commit: was}
		if collection.Tag != "" && (update || was == "") {
			options.Tag, options.Commit = collection.Tag, ""
		}
		commit, err := c.resolve(ctx, options)
		if err != nil {
			return fmt.Errorf("collection %s: %w", collection.Name, err)
		}
		switch was {
		case commit:
			fmt.Fprintf(out, "%s stays at %s\n", collection.Name, commit)
		case "":
			fmt.Fprintf(out, "%s is locked at %s, the tag %s\n", collection.Name, commit, collection.Tag)
		default:
			fmt.Fprintf(out, "%s moves from %s to %s, with the tag %s\n", collection.Name, was, commit, collection.Tag)
		}
		if collection.Tag != "" {
			if locks[collection.Lock] == nil {
				locks[collection.Lock] = lockfile.Lock{}
			}
			locks[collection.Lock][lockfile.Pin{Git: collection.Git, Tag: collection.Tag}] = commit
		}
	}
	for _, name := range slices.Sorted(maps.Keys(locks)) {
		if err := write(source, name, locks[name]); err != nil {
			return err
		}
	}
	return nil
}

// resolve makes sure that the cache has what the options name, and returns its commit.
func (c *Cache) resolve(ctx context.Context, options gitsource.Options) (string, error) {
	if _, ok := c.cached(options.Commit); ok {
		return options.Commit, nil
	}
	if gitsource.IsLocal(options.URL) && !filepath.IsAbs(options.URL) && !strings.HasPrefix(options.URL, "file://") {
		return "", fmt.Errorf("%s is neither a URL nor an absolute path", options.URL)
	}
	commit, files, err := c.download(ctx, options)
	if err != nil {
		return "", err
	}
	if err := c.save(commit, files); err != nil {
		return "", fmt.Errorf("cannot keep it for use offline; set XDG_CACHE_HOME to a folder that you can write: %w", err)
	}
	return commit, nil
}

// lockedCommit returns "" for a tag that is not locked yet.
func lockedCommit(source load.Source, collection load.Collection) (string, error) {
	if collection.Tag == "" {
		return collection.Commit, nil
	}
	lock, err := read(source, collection.Lock)
	return lock[lockfile.Pin{Git: collection.Git, Tag: collection.Tag}], err
}

func read(source load.Source, name string) (lockfile.Lock, error) {
	data, err := fs.ReadFile(source.FS, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return lockfile.Parse(filepath.Join(source.Prefix, name), data)
}

// write keeps the lines of other tags: a return to one of them gets the commit that it had.
func write(source load.Source, name string, pins lockfile.Lock) error {
	old, err := read(source, name)
	if err != nil {
		return err
	}
	lock := maps.Clone(old)
	maps.Copy(lock, pins)
	if maps.Equal(old, lock) {
		return nil
	}
	root, err := os.OpenRoot(source.Prefix)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.WriteFile(name, lock.Format(), 0o644)
}
