package daemon

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/collection"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A Source is where the plans come from.
type Source interface {
	// String says where that is, without credentials.
	String() string
	// folder is where a sync finds the same plans: from the top of a checkout, or from anywhere.
	folder() string
	// follows words the branch, tag or commit. A folder has none.
	follows() string
	// fetch gets the newest commit. A folder has none.
	fetch(ctx context.Context, collector *metrics.Collector) (gitsource.Commit, error)
	// load evaluates what fetch got. An invalid plan is no error: it is in the fleet.
	load(ctx context.Context, commit gitsource.Commit, last reconcile.Revision) (reconcile.Revision, error)
	// hasNewer reports whether there are newer plans than those that load is evaluating.
	hasNewer(ctx context.Context, commit gitsource.Commit, collector *metrics.Collector) bool
	// changes signals when a read is worthwhile. It is nil for a source that is only polled.
	changes(ctx context.Context) (<-chan struct{}, error)
}

type repository struct {
	*gitsource.Repo
	dir     string
	loader  load.Loader
	archive archive
}

// Repository is the plans in one folder of a Git repository; "" is its root.
func Repository(repo *gitsource.Repo, dir string, secrets load.Secrets) (Source, error) {
	clean := path.Clean(strings.Trim(dir, "/"))
	if !fs.ValidPath(clean) {
		return nil, fmt.Errorf("the path %s is not a folder inside the repository", dir)
	}
	return &repository{Repo: repo, dir: clean, loader: load.Loader{Secrets: secrets}}, nil
}

func (r *repository) folder() string {
	if r.dir == "." {
		return ""
	}
	return r.dir
}

func (r *repository) follows() string { return r.Follows() }

func (r *repository) fetch(ctx context.Context, collector *metrics.Collector) (gitsource.Commit, error) {
	started := time.Now()
	commit, err := r.Fetch(ctx)
	if ctx.Err() == nil {
		collector.Fetch(time.Since(started), err)
	}
	return commit, err
}

func (r *repository) hasNewer(ctx context.Context, commit gitsource.Commit, collector *metrics.Collector) bool {
	newest, err := r.fetch(ctx, collector)
	return err == nil && newest.Hash != commit.Hash
}

func (r *repository) load(ctx context.Context, commit gitsource.Commit, last reconcile.Revision) (reconcile.Revision, error) {
	// Secrets change without a commit, and a collection that was unreachable comes back.
	if commit.Hash == last.Commit && r.loader.Secrets == (load.Secrets{}) && len(last.Fleet.Errors()) == 0 {
		return last, nil
	}
	source := load.Source{FS: commit.FS, Dir: r.dir, Fetch: collection.UserCache().Fetch}
	fleet, unfetched := evaluate(ctx, &r.loader, source)
	if ctx.Err() == nil && unfetched == nil {
		r.archive.remember(commit, fleet)
	}
	earlier := &ancestors{archive: &r.archive, commit: commit, root: ".", source: source, anchors: fleet.Anchors}
	revision := reconcile.Revision{
		Fleet: fleet, Commit: commit.Hash, Committed: commit.Time, Author: commit.Author, History: commit.History,
		AgeKey: ageKey(r.loader.Secrets), Archive: earlier,
	}
	if r.ChecksSignatures() {
		earlier = nil // A plan says where planctl logs in, so none is taken from a commit that was not checked.
	}
	return withLastValid(ctx, revision, last, earlier, r.loader.Secrets), nil
}

func (*repository) changes(context.Context) (<-chan struct{}, error) { return nil, nil }

type folder struct {
	dir, absolute string
	loader        load.Loader
	archive       archive
}

// Folder is the plans in a folder, which must exist now.
func Folder(dir string, secrets load.Secrets) (Source, error) {
	if _, err := load.OpenDir(dir); err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(dir)
	return &folder{dir: dir, absolute: absolute, loader: load.Loader{Secrets: secrets}}, err
}

// ReadFolder reads the plans in dir, with the commit that is checked out there, if any.
func ReadFolder(ctx context.Context, loader *load.Loader, dir string) (reconcile.Revision, error) {
	return readFolder(ctx, loader, new(archive), dir)
}

func readFolder(ctx context.Context, loader *load.Loader, archive *archive, dir string) (reconcile.Revision, error) {
	source, err := load.OpenDir(dir)
	if err != nil {
		return reconcile.Revision{}, err
	}
	source.Fetch = collection.UserCache().Fetch
	revision := reconcile.Revision{Fleet: loader.Load(ctx, source), AgeKey: ageKey(loader.Secrets)}
	warn := func(message string) {
		revision.Fleet.Problems = append(revision.Fleet.Problems, schema.Problem{Position: schema.Position{File: dir}, Warning: true, Message: message})
	}
	if revision.Fleet.Whole && gitsource.SparseOmits(source.Prefix, ".cue") {
		revision.Fleet.Whole = false
		warn("is in a sparse checkout, which may leave out plans, so no cluster counts as gone")
	}
	top, root, err := gitsource.Locate(source.Prefix)
	if err != nil {
		return reconcile.Revision{}, err
	}
	revision.Checkout = checkoutID(top)
	head, unreadable := gitsource.Head(dir)
	if unreadable != nil {
		revision.Unreadable = unreadable
		warn("is in a checkout whose commit cannot be read, so a sync records none: " + unreadable.Error())
	}
	if head.Hash == "" {
		return revision, nil
	}
	if key := loader.Secrets.AgeKey; key != "" {
		if keyTop, _, err := gitsource.Locate(filepath.Dir(key)); err == nil && keyTop == top {
			warn("is in a checkout that holds the age key too; move the key out, and change it if it was ever committed")
		}
	}
	revision.Commit, revision.Committed, revision.Author, revision.History = head.Hash, head.Time, head.Author, head.History
	earlier := &ancestors{archive: archive, commit: head, root: root, source: source, anchors: revision.Fleet.Anchors}
	revision.Archive = earlier
	revision.Edited = sync.OnceValues(func() (map[string]bool, error) { return earlier.edited(ctx, revision.Fleet) })
	return revision, nil
}

func (f *folder) String() string { return f.dir }

func (f *folder) folder() string { return f.absolute }

func (*folder) follows() string { return "" }

func (*folder) fetch(context.Context, *metrics.Collector) (gitsource.Commit, error) {
	return gitsource.Commit{}, nil
}

func (f *folder) hasNewer(context.Context, gitsource.Commit, *metrics.Collector) bool {
	source, err := load.OpenDir(f.dir)
	return err == nil && f.loader.Outdated(source)
}

// load opens the folder again, as it may be a link that now points elsewhere.
func (f *folder) load(ctx context.Context, _ gitsource.Commit, last reconcile.Revision) (reconcile.Revision, error) {
	revision, err := readFolder(ctx, &f.loader, &f.archive, f.dir)
	if err != nil {
		return revision, err
	}
	if revision.Edited != nil {
		_, _ = revision.Edited() // Computed here, it delays no cluster.
	}
	earlier, _ := revision.Archive.(*ancestors) // There is none outside Git.
	return withLastValid(ctx, revision, last, earlier, f.loader.Secrets), nil
}

func (f *folder) changes(ctx context.Context) (<-chan struct{}, error) {
	return watchFolder(ctx, f.dir)
}

// ageKey reads the file anew, as it may have been replaced. The command has checked it at its start,
// and without a key whatever needs one is held.
func ageKey(given load.Secrets) *secrets.Key {
	if given.AgeKey == "" {
		return nil
	}
	key, _ := secrets.ReadKey(given.AgeKey)
	return key
}
