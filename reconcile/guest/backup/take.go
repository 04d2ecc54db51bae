package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	stored "github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The reasons for a backup that the planner has not asked for. They are a stored format.
const (
	ByHand planner.BackupReason = "manual"
	onTime planner.BackupReason = "schedule"
)

const (
	// takenAtOnce bounds the memory, also when a push changes the voters of a whole fleet.
	takenAtOnce = 4
	// clockSlack is how far another writer's clock may be ahead.
	clockSlack = 10 * time.Minute
)

// taken is the last backup that the planner has asked for.
type taken struct {
	reason planner.BackupReason
	ended  time.Time
	// version is the plan's, as the record's changes with the first step of the upgrade that the backup is for.
	version string
	// voters are those of the next inspection, as the pass that took the backup may have written the record first.
	voters []string
}

// renew returns it, for as long as it stands for the cluster of a view.
func (t taken) renew(view planner.View) taken {
	if t.voters == nil {
		t.voters = view.State().Voters
	}
	if time.Since(t.ended) >= freshFor || !slices.Equal(t.voters, view.State().Voters) || t.version != plannedVersion(view) {
		return taken{}
	}
	return t
}

func plannedVersion(view planner.View) string {
	if view.Cluster.Kubeadm == nil {
		return ""
	}
	return planner.KubeadmSettings(view.Cluster.Kubeadm).Value(schema.SettingVersion)
}

// A Result is a new backup, and how pruning went after it.
type Result struct {
	stored.Info
	Pruned   []string
	PruneErr error
}

// Take backs a cluster up, and prunes the older backups. It fails only if there is no new one.
func (k *Check) Take(ctx context.Context, view planner.View, reason planner.BackupReason) (result Result, err error) {
	state := view.State()
	if !state.Formed {
		return result, errors.New("its etcd has not started yet; planctl sync builds it")
	}
	repository, err := k.Open(view)
	if err != nil {
		return result, err
	}
	if result.Info, err = k.write(ctx, view, repository, reason); err != nil {
		return result, err
	}
	result.Pruned, result.PruneErr = prune(ctx, view, repository, result.Name)
	k.remember(view.Name, func(m *memory) { m.pruneErr = result.PruneErr })
	return result, nil
}

func prune(ctx context.Context, view planner.View, repository *stored.Repository, latest string) (removed []string, err error) {
	record := view.Home().Record
	if record.Plan != "" && record.Plan != planner.Content(view.Fleet, view.Cluster) {
		return nil, errors.New("these plans are not those last synced, and may be older: fetch, or sync them")
	}
	spared := []string{view.Cluster.Restore}
	if restore := record.Kubeadm.Restore; restore != nil {
		spared = append(spared, restore.Backup)
	}
	return repository.Prune(ctx, latest, view.Cluster.Backup.Keep, spared...)
}

func (k *Check) write(ctx context.Context, view planner.View, repository *stored.Repository, reason planner.BackupReason) (info stored.Info, err error) {
	source, draft := k.Etcd, stored.Draft{Reason: string(reason)}
	if state := view.State(); view.Cluster.Kubeadm != nil {
		source, draft.Record = k.Kubeadm, stored.Record{API: state.API, Settings: state.Kubeadm.Settings, Addresses: state.Addresses}
		draft.KubernetesVersion = state.Kubeadm.Settings.Value(schema.SettingVersion)
		if draft.Keys, err = view.Keys(); err != nil {
			return info, err
		}
	}
	slots := k.writeSlots()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return info, ctx.Err()
	}
	draft.Taken = time.Now()
	snapshot, err := source.Snapshot(ctx, view)
	if err != nil {
		return info, err
	}
	defer snapshot.Close()
	return repository.Write(ctx, draft, snapshot)
}

func (k *Check) writeSlots() chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.slots == nil {
		k.slots = make(chan struct{}, takenAtOnce)
	}
	return k.slots
}

// takeBefore takes the backup that a change waits for.
func (k *Check) takeBefore(ctx context.Context, view planner.View, reason planner.BackupReason) error {
	_, err := k.Take(ctx, view, reason)
	if err == nil {
		k.remember(view.Name, func(m *memory) { m.taken = taken{reason: reason, ended: time.Now(), version: plannedVersion(view)} })
	}
	return err
}

// TakeOnTime implements guest.Backups.
func (k *Check) TakeOnTime(ctx context.Context, view planner.View) (guest.Backup, error) {
	result, err := k.Take(ctx, view, onTime)
	return guest.Backup{Name: result.Name, Taken: result.Taken, PruneErr: result.PruneErr}, err
}

// Newest implements guest.Backups. One that a wrong clock has dated in the future must not put off the next.
func (k *Check) Newest(ctx context.Context, view planner.View) (guest.Backup, error) {
	repository, err := k.Open(view)
	if err != nil {
		return guest.Backup{}, err
	}
	entries, err := repository.List(ctx)
	for _, entry := range entries {
		if entry.Good() && time.Until(entry.Taken) < clockSlack {
			return guest.Backup{Name: entry.Name, Taken: entry.Taken}, nil
		}
	}
	return guest.Backup{}, err
}
