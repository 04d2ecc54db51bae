package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/objectstore"
	"github.com/planctl/planctl/schema"
)

// abandonedAfter is how much older than the latest backup an upload has to be to count as given up.
const abandonedAfter = 4 * longestWrite

// lastingReasons are those whose newest backup stays: it is the way back from a large change.
var lastingReasons = []string{"upgrade", "restore"}

// passingReason is that of the many backups which one rollout takes. They push out none of another reason.
const passingReason = "voters"

// Prune removes old backups, and what failed uploads have left. It returns the names of the backups that are gone, also with an error.
//
// latest is the backup just written. Prune counts back from that and reads no clock, so it leaves whatever is
// dated later. It also leaves keep good backups, those in protect, the newest good one for each of
// lastingReasons and of each earlier cluster of this name, and all that this version did not write for this cluster.
func (r *Repository) Prune(ctx context.Context, latest string, keep int, protect ...string) (removed []string, err error) {
	entries, files, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == latest && e.Good() })
	if first < 0 {
		return nil, fmt.Errorf("nothing is pruned, as %s does not list %s as a good backup", r.place, latest)
	}
	newest := entries[first].Info
	var failed error // One that is locked must not keep the others for ever.
	for _, old := range expired(entries[first:], keep, protect) {
		err := r.store.Delete(ctx, old.Name+manifestSuffix)
		if err == nil {
			removed = append(removed, old.Name)
			entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == old.Name })
			if !r.needed(entries, old.File) {
				err = r.store.Delete(ctx, old.File)
				delete(files, old.File)
			}
		}
		failed = cmp.Or(failed, err)
	}
	if err := cmp.Or(failed, r.sweep(ctx, entries, files, newest)); err != nil {
		return removed, unreachable(err)
	}
	return removed, nil
}

// expired returns the entries to remove, the oldest first. It takes them the newest first.
func expired(entries []Entry, keep int, protect []string) (old []Entry) {
	good, passing, reasons, clusters := 0, 0, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		newer := good - passing
		if e.Reason == passingReason {
			newer = good
		}
		stays := newer < max(keep, 1) || slices.Contains(protect, e.Name) || e.File == "" || errors.Is(e.Err, ErrOtherCluster)
		if e.Good() {
			stays = stays || !clusters[e.CAHash] || slices.Contains(lastingReasons, e.Reason) && !reasons[e.Reason]
			good, reasons[e.Reason], clusters[e.CAHash] = good+1, true, true
			if e.Reason == passingReason {
				passing++
			}
		}
		if !stays {
			old = append(old, e)
		}
	}
	slices.Reverse(old)
	return old
}

// needed reports whether a snapshot belongs to one of the entries, or may: a manifest that cannot be read is known only by its name.
func (r *Repository) needed(entries []Entry, file string) bool {
	taken, _ := r.snapshotTime(file)
	return slices.ContainsFunc(entries, func(e Entry) bool {
		named, _ := schema.BackupTime(r.keyring.Cluster, e.Name)
		return e.File == file || e.File == "" && !named.Before(taken) && named.Sub(taken) <= latestName
	})
}

// sweep removes the snapshots that have no manifest, and the uploads that never ended. The writers'
// clocks, which made the names, and the store's own have to agree that they are old.
func (r *Repository) sweep(ctx context.Context, entries []Entry, files map[string]objectstore.Object, latest Info) error {
	abandoned := func(o objectstore.Object, named time.Time) bool {
		return latest.Taken.Sub(named) > abandonedAfter && files[latest.File].Modified.Sub(o.Modified) > abandonedAfter
	}
	for _, o := range files {
		if named, ours := r.snapshotTime(o.Name); ours && abandoned(o, named) && !r.needed(entries, o.Name) {
			if err := r.store.Delete(ctx, o.Name); err != nil {
				return err
			}
		}
	}
	return r.store.Sweep(ctx, func(o objectstore.Object) bool {
		named, ours := r.snapshotTime(o.Name)
		if name, isManifest := strings.CutSuffix(o.Name, manifestSuffix); isManifest {
			named, ours = schema.BackupTime(r.keyring.Cluster, name)
		}
		return ours && abandoned(o, named)
	})
}
