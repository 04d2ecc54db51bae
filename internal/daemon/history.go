package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// mostPlacements is how many earlier versions of the files with the fleet's name and sites are evaluated.
const mostPlacements = 5

// An archive evaluates the plans that commits have, for what a revision says of its history.
// It keeps what it has found, so that the next revision of a daemon costs little.
type archive struct {
	mu     sync.Mutex
	loader schema.Loader
	// placements holds those that were last asked for, by commit.
	placements map[string]reconcile.Placement
	// head is the last commit that was checked out, and committed its plans.
	head      string
	committed *schema.Fleet
}

// load evaluates a commit's plans where source has them. root is the folder of source.FS in the commit.
func (a *archive) load(ctx context.Context, commit gitsource.History, root string, source schema.Source) *schema.Fleet {
	files, err := commit.Files(ctx, root)
	if err != nil {
		return &schema.Fleet{}
	}
	source.FS = files
	return a.loader.Load(ctx, source)
}

// earlier returns a revision's Earlier. A site that changed longer ago than a tombstone lasts
// is not looked for, as a teardown since may have left no trace.
func (a *archive) earlier(history gitsource.History, root string, source schema.Source, fleet *schema.Fleet) func(context.Context) []reconcile.Placement {
	var anchors []string
	for _, file := range fleet.Anchors {
		anchors = append(anchors, path.Join(root, file))
	}
	var once sync.Once
	var found []reconcile.Placement
	return func(ctx context.Context) []reconcile.Placement {
		once.Do(func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			kept := map[string]reconcile.Placement{}
			for _, commit := range history.Before(ctx, anchors, time.Now().Add(-planner.TombstoneLife), mostPlacements) {
				placement, known := a.placements[commit.Hash]
				if !known {
					placement = reconcile.PlacementOf(commit.Hash, a.load(ctx, commit.History, root, source))
				}
				found, kept[commit.Hash] = append(found, placement), placement
			}
			a.placements = kept
		})
		return found
	}
}

// edited returns the clusters whose plan in a checkout is not the one in its commit.
func (a *archive) edited(ctx context.Context, revision reconcile.Revision, history gitsource.History, root string, source schema.Source) map[string]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.head != revision.Commit {
		a.committed = a.load(ctx, history, root, source)
		if ctx.Err() == nil {
			a.head = revision.Commit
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
