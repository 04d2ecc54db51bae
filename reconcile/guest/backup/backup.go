// Package backup takes a cluster's backups, and reads the one that a restore needs. The package
// reconcile/backup stores them. What it remembers only saves work: after a kill that is done again.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/planctl/planctl/providers"
	stored "github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Source streams a snapshot of a cluster's etcd, as etcd.Check does.
type Source interface {
	Snapshot(ctx context.Context, view planner.View) (io.ReadCloser, error)
}

// Kubeadm is what the check needs of kubeadm.Distribution.
type Kubeadm interface {
	Source
	HandOver(ctx context.Context, view planner.View, vm providers.Object, snapshot io.Reader) error
}

// Check is the guest.Check for the clusters with a backup block. List it ahead of the Kubernetes
// check, which takes any action for its own while it has no way in.
type Check struct {
	// Etcd is for the clusters with an etcd block.
	Etcd    Source
	Kubeadm Kubeadm
	// Folders are those in which the operator lets plans keep backups.
	Folders []string

	mu       sync.Mutex
	memories map[string]memory
	slots    chan struct{}
}

var (
	_ guest.Check   = (*Check)(nil)
	_ guest.Backups = (*Check)(nil)
)

// freshFor is how long a backup that was just taken or read counts as that.
const freshFor = 15 * time.Minute

// A memory is what this process has lately done for one cluster.
type memory struct {
	taken     taken
	pruneErr  error
	described described
	verdict   verdict
}

// remember returns a cluster's memory, after a change.
func (k *Check) remember(cluster string, change func(*memory)) memory {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.memories == nil {
		k.memories = map[string]memory{}
	}
	m := k.memories[cluster]
	change(&m)
	k.memories[cluster] = m
	return m
}

// Concerns implements guest.Check.
func (*Check) Concerns(cluster *schema.Cluster) bool { return cluster.Backup != nil }

// Inspect implements guest.Check. It asks the store only for a backup that is to be restored.
func (k *Check) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	name := view.BackupToRestore()
	m := k.remember(view.Name, func(m *memory) {
		m.taken = m.taken.renew(view)
		if name == "" {
			m.described, m.verdict = described{}, verdict{}
		}
	})
	var toRestore *planner.Backup
	if name != "" {
		toRestore = k.describe(ctx, view, name, m)
	}
	return func(found *planner.GuestState) {
		found.BackedUp, found.Backup = m.taken.reason, toRestore
		if m.pruneErr != nil {
			found.Notes = append(found.Notes, "old backups cannot be removed: "+m.pruneErr.Error())
		}
	}
}

// Act implements guest.Check.
func (k *Check) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	switch {
	case action.Kind == planner.KindBackup && action.Verb == planner.Create:
		return true, k.takeBefore(ctx, view, action.BackupReason)
	case action.Kind == planner.KindBackup && action.Verb == planner.Update:
		return true, k.verify(ctx, view, action.Name)
	case action.Kind == planner.KindHandover:
		return true, k.handOver(ctx, view, *action.Object)
	}
	return false, nil
}

// Open returns the repository of a view's cluster. The view needs no site.
func (k *Check) Open(view planner.View) (*stored.Repository, error) {
	repository, err := stored.Open(view.Cluster.Backup, stored.Options{
		Keyring:        view.Keyring(),
		PlainEtcd:      view.Cluster.Kubeadm == nil,
		AllowedFolders: k.Folders,
	})
	if errors.Is(err, stored.ErrNotAllowed) {
		err = fmt.Errorf("%w; allow it, or one above it, with --backup-dir", err)
	}
	return repository, err
}
