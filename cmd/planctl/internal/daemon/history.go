package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// maxVersions is how many earlier commits are evaluated to answer one question.
const maxVersions = 5

// An archive evaluates the plans that commits have, for what a revision says of its history.
// It caches what it has found, so that the next revision of a daemon costs little.
type archive struct {
	// Earlier commits have a loader to themselves, so that a runaway evaluation of one blocks no newer one.
	loader, earlier load.Loader
	// head is the last commit that was checked out, and committed its plans.
	head      string
	committed *schema.Fleet

	mu sync.Mutex
	// versions holds the last that were made, the newest first.
	versions []reconcile.Version
}

// loadCommit evaluates a commit's plans where source has them. root is the folder of source.FS in the commit.
func loadCommit(ctx context.Context, loader *load.Loader, commit gitsource.History, root string, source load.Source) *schema.Fleet {
	files, err := commit.Files(ctx, root)
	if err != nil {
		return &schema.Fleet{}
	}
	source.FS = files
	return loader.Load(ctx, source)
}

// remember caches the version of a commit's plans.
func (a *archive) remember(commit gitsource.Commit, fleet *schema.Fleet) reconcile.Version {
	version := reconcile.VersionOf(reconcile.Revision{Fleet: fleet, Commit: commit.Hash, Committed: commit.Time(), History: commit.History})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.versions = slices.DeleteFunc(a.versions, func(v reconcile.Version) bool { return v.Commit == commit.Hash })
	a.versions = append([]reconcile.Version{version}, a.versions[:min(len(a.versions), 4*maxVersions)]...)
	return version
}

func (a *archive) find(commit string) (reconcile.Version, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, version := range a.versions {
		if version.Commit == commit {
			return version, true
		}
	}
	return reconcile.Version{}, false
}

// ancestors is the reconcile.Archive of one revision.
type ancestors struct {
	*archive
	history gitsource.History
	// root is the folder of source.FS in a commit, and anchors are the fleet's.
	root    string
	source  load.Source
	anchors []string

	movesOnce sync.Once
	moves     []reconcile.Version
}

func (a *ancestors) Recent(ctx context.Context) []reconcile.Version {
	return a.before(ctx, []string{a.root}, time.Time{})
}

// Moves looks no further back than a tombstone lasts, as a teardown before that has left no trace.
func (a *ancestors) Moves(ctx context.Context) []reconcile.Version {
	a.movesOnce.Do(func() {
		var files []string
		for _, file := range a.anchors {
			files = append(files, path.Join(a.root, file))
		}
		a.moves = a.before(ctx, files, time.Now().Add(-planner.TombstoneLife))
	})
	return a.moves
}

func (a *ancestors) before(ctx context.Context, files []string, since time.Time) (versions []reconcile.Version) {
	for _, commit := range a.history.Before(ctx, files, since, maxVersions) {
		version, known := a.find(commit.Hash)
		if !known {
			fleet := loadCommit(ctx, &a.earlier, commit.History, a.root, a.source)
			if ctx.Err() != nil {
				break
			}
			version = a.remember(commit, fleet)
		}
		versions = append(versions, version)
	}
	return versions
}

// edited returns the clusters whose plan in a checkout is not the one in its commit.
// Only the goroutine that reads the plans calls it.
func (a *ancestors) edited(ctx context.Context, revision reconcile.Revision) map[string]bool {
	if a.head != revision.Commit {
		a.committed = loadCommit(ctx, &a.loader, a.history, a.root, a.source)
		if ctx.Err() == nil {
			a.head = revision.Commit
			a.remember(gitsource.Commit{Hash: a.head, History: a.history}, a.committed)
		}
	}
	edited, fleet := map[string]bool{}, revision.Fleet
	for _, was := range a.committed.Clusters {
		if fleet.Cluster(was.Name) == nil {
			edited[was.Name] = true
		}
	}
	for _, is := range fleet.Clusters {
		was := a.committed.Cluster(is.Name)
		if was == nil || planner.Content(a.committed, was) != planner.Content(fleet, is) {
			edited[is.Name] = true
		}
	}
	return edited
}

// checkoutID tells folders apart, on one machine and between several, and does not give their paths away.
func checkoutID(top string) string {
	host, _ := os.Hostname() // Without one, the path has to do.
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(host+"\x00"+top)))
}
