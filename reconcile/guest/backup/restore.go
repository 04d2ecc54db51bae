package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/planctl/planctl/providers"
	stored "github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// describedFor spares the store while a restore polls. Each write reads the manifest again.
const describedFor = 30 * time.Second

// described is the manifest that was last read, with the plan that it was read for.
type described struct {
	plan   *schema.Cluster
	read   time.Time
	backup *stored.Backup
}

// A verdict is what reading all of a backup has found. It lapses, as the file may rot or be put right.
type verdict struct {
	digest string
	read   time.Time
	damage error
}

func (k *Check) describe(ctx context.Context, view planner.View, name string, m memory) *planner.Backup {
	b := m.described.backup
	if m.described.plan != view.Cluster || time.Since(m.described.read) > describedFor {
		var err error
		if _, b, err = k.find(ctx, view, name); err != nil {
			return &planner.Backup{Err: err}
		}
	}
	checked := m.verdict.digest == b.Digest && time.Since(m.verdict.read) < freshFor
	if checked && m.verdict.damage != nil {
		return &planner.Backup{Err: m.verdict.damage}
	}
	return &planner.Backup{
		Taken: b.Taken, Digest: b.Digest, Checked: checked, Keys: b.Keys,
		API: b.Record.API, Settings: b.Record.Settings, Addresses: b.Record.Addresses,
	}
}

// find reads a backup's manifest.
func (k *Check) find(ctx context.Context, view planner.View, name string) (repository *stored.Repository, b *stored.Backup, err error) {
	if repository, err = k.Open(view); err == nil {
		b, err = repository.Describe(ctx, name)
	}
	k.remember(view.Name, func(m *memory) {
		m.described = described{}
		if err == nil && name == view.BackupToRestore() {
			m.described = described{view.Cluster, time.Now(), b}
		}
	})
	return repository, b, err
}

func (k *Check) verify(ctx context.Context, view planner.View, name string) error {
	repository, b, err := k.find(ctx, view, name)
	if err != nil {
		return err
	}
	err = repository.Verify(ctx, b)
	if err == nil || ctx.Err() == nil && !errors.Is(err, stored.ErrUnreachable) {
		k.remember(view.Name, func(m *memory) { m.verdict = verdict{b.Digest, time.Now(), err} })
	}
	return err
}

func (k *Check) handOver(ctx context.Context, view planner.View, vm providers.Object) error {
	restore := view.State().Kubeadm.Restore
	if !restore.Rebuilds(vm.Name) {
		return fmt.Errorf("the record has no restore for %s", vm.Name)
	}
	repository, b, err := k.find(ctx, view, restore.Backup)
	if err != nil {
		return err
	}
	if b.Digest != restore.Digest {
		return fmt.Errorf("the backup %s is not the one that was approved: put that one back, or name another; %s", b.Name, schema.RecoveryGuide)
	}
	snapshot, err := repository.Snapshot(ctx, b)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return k.Kubeadm.HandOver(ctx, view, vm, snapshot)
}
