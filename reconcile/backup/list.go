package backup

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
)

// An Entry is what a manifest says of itself. Only Describe tells whether that is authentic.
type Entry struct {
	// Info has only Name and Taken if the manifest cannot be read.
	Info
	// Err is why it is no good backup.
	Err error
}

// Good reports whether the manifest is this cluster's, and the snapshot is there in its full size.
func (e Entry) Good() bool { return e.Err == nil }

// List returns the backups, the newest first. It needs no key.
func (r *Repository) List(ctx context.Context) ([]Entry, error) {
	entries, _, err := r.list(ctx)
	return entries, err
}

// list also returns all files of the folder, by name.
func (r *Repository) list(ctx context.Context) ([]Entry, map[string]objectstore.Object, error) {
	objects, err := r.store.List(ctx)
	if err != nil {
		return nil, nil, unreachable(err)
	}
	var entries []Entry
	files := map[string]objectstore.Object{}
	for _, o := range slices.Backward(objects) {
		files[o.Name] = o
		name, isManifest := strings.CutSuffix(o.Name, manifestSuffix)
		if taken, ok := schema.BackupTime(r.keyring.Cluster, name); ok && isManifest {
			entries = append(entries, Entry{Info: Info{Name: name, Taken: taken}})
		}
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	for i := range entries {
		readers.Go(func() error { return r.complete(ctx, &entries[i], files) })
	}
	if err := readers.Wait(); err != nil {
		return nil, nil, err
	}
	// What is missing now was pruned since the listing.
	return slices.DeleteFunc(entries, func(e Entry) bool { return errors.Is(e.Err, ErrMissing) }), files, nil
}

// complete reads an entry's manifest. It fails only if the store does.
func (r *Repository) complete(ctx context.Context, e *Entry, files map[string]objectstore.Object) error {
	var m manifest
	if m, e.Err = r.readManifest(ctx, e.Name); errors.Is(e.Err, ErrUnreachable) {
		return e.Err
	}
	if e.Err == nil {
		stored, found := files[m.File]
		e.Info, e.Err = m.Info, m.checkFile(stored, found)
	}
	if e.Err == nil && m.Keys == "" && !r.plainEtcd {
		e.Err = errNoKeys(e.Name)
	}
	return nil
}
