package safety

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest/backup"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// backups is planctl's real check, on the world's own folder. All plans name the same one, so that each is loaded once.
type backups struct {
	*process
	check *backup.Check

	mu    sync.Mutex
	plans map[*schema.Cluster]*schema.Cluster
	last  planner.View
}

func (p *process) newBackups() *backups {
	return &backups{process: p, check: &backup.Check{Kubeadm: p.kubeadm()}, plans: map[*schema.Cluster]*schema.Cluster{}}
}

// local returns a view whose plan names the world's folder.
func (b *backups) local(view planner.View) planner.View {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.plans[view.Cluster] == nil {
		moved := *view.Cluster
		moved.Backup = new(*moved.Backup)
		moved.Backup.Folder = b.world.folder()
		b.plans[view.Cluster], b.check.Folders = &moved, []string{moved.Backup.Folder}
	}
	view.Cluster = b.plans[view.Cluster]
	b.last = view
	return view
}

func (b *backups) Concerns(cluster *schema.Cluster) bool { return b.check.Concerns(cluster) }

func (b *backups) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	return b.check.Inspect(ctx, b.local(view))
}

// Act tells the judge of each backup that was stored or checked, in a write that meets the faults.
func (b *backups) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	handled, err = b.check.Act(ctx, b.local(view), action)
	if err != nil || action.Kind != planner.KindBackup {
		return handled, err
	}
	w, write := b.world, "check backup"
	w.mu.Lock()
	if action.Verb == planner.Create {
		w.kube.lastBackup, write = b.lastSaved, "store backup for "+string(action.BackupReason)
	} else {
		w.kube.checked = action.Name
	}
	w.mu.Unlock()
	return true, b.write(ctx, write, func() error { return nil })
}

// backUp takes one by hand, on the hour so that its name is the same in every run, and returns that.
func (w *world) backUp() string {
	p := w.newProcess(reconcile.Options{})
	p.engine.Diff(context.Background(), w.head())
	time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
	result, err := p.backups.check.Take(context.Background(), p.backups.last, backup.ByHand)
	must(err)
	w.written()
	return result.Name
}

// backupFiles returns the paths in edge's folder that match a pattern.
func (w *world) backupFiles(pattern string) []string {
	files, err := filepath.Glob(filepath.Join(w.folder(), "acme", "edge", pattern))
	must(err)
	return files
}

// breakStore puts a file in the place of the fleet's folder, until mend is called.
func (w *world) breakStore() (mend func()) {
	fleet := filepath.Join(w.folder(), "acme")
	must(os.MkdirAll(fleet, 0o700))
	must(os.Rename(fleet, fleet+".away"))
	must(os.WriteFile(fleet, nil, 0o600))
	return func() {
		must(os.Remove(fleet))
		must(os.Rename(fleet+".away", fleet))
	}
}

// steps takes the writes, and returns those that an upgrade or a restore consists of.
func (w *world) steps() (steps []string) {
	for _, write := range w.written() {
		for _, word := range []string{"POST servers ", "DELETE servers/", "os-stop", "os-start", " backup", "hand over", "PUT configmaps/", "PATCH daemonsets/", "PATCH deployments/"} {
			if strings.Contains(write, word) {
				steps = append(steps, write)
			}
		}
	}
	return steps
}
