package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"filippo.io/age"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	stored "github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A world is one cluster with its backups in a folder. A plain etcd's are read as kubeadm's are, and need no CAs.
type world struct {
	t      *testing.T
	check  *Check
	view   planner.View
	record *providers.StoredRecord
	// snapshot is what etcd sends, and handed what a node was given.
	snapshot, handed []byte
}

func (w *world) Snapshot(context.Context, planner.View) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(w.snapshot)), nil
}

func (w *world) HandOver(_ context.Context, _ planner.View, _ providers.Object, snapshot io.Reader) (err error) {
	w.handed, err = io.ReadAll(snapshot)
	return err
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w, folder := &world{t: t, record: new(providers.StoredRecord)}, t.TempDir()
		hash := sha256.Sum256([]byte("data"))
		w.snapshot = append([]byte("data"), hash[:]...)
		w.check = &Check{Etcd: w, Kubeadm: w, Folders: []string{folder}}
		w.record.Formed, w.record.Voters = true, []string{"db-ctlplane-0"}
		identity, err := age.GenerateX25519Identity()
		w.must(err)
		keyFile := filepath.Join(t.TempDir(), "age.key")
		w.must(os.WriteFile(keyFile, []byte(identity.String()), 0o600))
		w.view = planner.View{
			Fleet: &schema.Fleet{Name: "acme"}, Name: "db", Sites: []planner.SiteView{{Name: "east", Record: w.record}},
			Cluster: &schema.Cluster{Name: "db", Site: "east", Etcd: new(schema.Etcd), Backup: &schema.Backup{To: folder, Folder: folder, Keep: 1}},
		}
		w.view.AgeKey, err = secrets.ReadKey(keyFile)
		w.must(err)
		test(w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) inspect() (found planner.GuestState) {
	w.check.Inspect(w.t.Context(), w.view)(&found)
	return found
}

func (w *world) act(verb planner.Verb, kind providers.Kind, name string) error {
	key := providers.Key{Kind: kind, Name: name}
	action := planner.Action{Verb: verb, Key: key, BackupReason: planner.BeforeVoterChange, Object: &providers.Object{Key: key}}
	handled, err := w.check.Act(w.t.Context(), w.view, action)
	w.equal("whether it is handled", handled, true)
	return err
}

func (w *world) take() Result {
	w.t.Helper()
	time.Sleep(time.Minute)
	result, err := w.check.Take(w.t.Context(), w.view, ByHand)
	w.must(errors.Join(err, result.PruneErr))
	return result
}

func (w *world) path(file string) string {
	return filepath.Join(w.view.Cluster.Backup.Folder, "acme", "db", file)
}

func TestABackupCoversOnlyTheClusterAsItWas(t *testing.T) {
	for name, change := range map[string]func(*world){
		"time":   func(*world) { time.Sleep(freshFor) },
		"voters": func(w *world) { w.record.Voters = []string{"db-ctlplane-1"} },
		"version": func(w *world) {
			w.view.Cluster.Kubeadm = &schema.Kubeadm{Settings: []schema.Input{{Field: schema.SettingVersion, Value: "v1.34.1"}}}
		},
		"process": func(w *world) { w.check = &Check{Etcd: w, Folders: w.check.Folders} },
	} {
		inWorld(t, func(w *world) {
			w.must(w.act(planner.Create, planner.KindBackup, "db"))
			// Neither the record of the same pass, nor a backup by hand, nor the start of an upgrade calls for another.
			w.record.Voters = []string{"db-ctlplane-2"}
			w.take()
			w.inspect()
			w.record.Kubeadm.Settings = providers.Settings{{Field: schema.SettingVersion, Value: "v1.34.1"}}
			w.equal("the reason", w.inspect().BackedUp, planner.BeforeVoterChange)
			change(w)
			w.equal("the reason with another "+name, w.inspect().BackedUp, planner.BackupReason(""))
		})
	}
}

func TestACutSnapshotCoversNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.snapshot = w.snapshot[:len(w.snapshot)-1]
		w.equal("whether it fails", w.act(planner.Create, planner.KindBackup, "db") != nil, true)
		w.equal("the reason", w.inspect().BackedUp, planner.BackupReason(""))
	})
}

func TestPruningSparesWhatIsToBeRestored(t *testing.T) {
	inWorld(t, func(w *world) {
		w.view.Cluster.Restore = w.take().Name
		w.record.Kubeadm.Restore = &providers.Restore{Backup: w.take().Name}
		third := w.take()
		w.equal("the pruned", fmt.Sprint(third.Pruned, w.take().Pruned), "[] ["+third.Name+"]")
	})
}

func TestPlansThatMayBeOlderPruneNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.take()
		w.take()
		w.record.Plan = "a later one"
		result, err := w.check.Take(w.t.Context(), w.view, ByHand)
		w.must(err)
		w.equal("what is pruned, and whether it says why", fmt.Sprint(result.Pruned, result.PruneErr != nil), "[] true")
	})
}

func TestNewestIsGoodAndNotOfTheFuture(t *testing.T) {
	inWorld(t, func(w *world) {
		w.view.Cluster.Backup.Keep = 9
		good := w.take()
		w.must(os.Remove(w.path(w.take().File)))
		repository, err := w.check.Open(w.view)
		w.must(err)
		_, err = repository.Write(w.t.Context(), stored.Draft{Taken: time.Now().Add(24 * time.Hour)}, bytes.NewReader(w.snapshot))
		w.must(err)
		newest, err := w.check.Newest(w.t.Context(), w.view)
		w.must(err)
		w.equal("the newest", newest.Name, good.Name)
	})
}

func TestWhatAFullReadFinds(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.take()
		w.equal("the backup of a plan without a restore", w.inspect().Backup, (*planner.Backup)(nil))
		w.view.Cluster.Restore = b.Name
		w.equal("checked at first", w.inspect().Backup.Checked, false)
		w.must(w.act(planner.Update, planner.KindBackup, b.Name))
		w.equal("checked after the read", w.inspect().Backup.Checked, true)
		time.Sleep(freshFor)
		w.equal("checked much later", w.inspect().Backup.Checked, false)

		whole, err := os.ReadFile(w.path(b.File))
		w.must(err)
		w.must(os.WriteFile(w.path(b.File), append(bytes.Clone(whole[:len(whole)-1]), ^whole[len(whole)-1]), 0o600))
		w.equal("whether the read finds damage", errors.Is(w.act(planner.Update, planner.KindBackup, b.Name), stored.ErrDamaged), true)
		w.equal("whether that is remembered", errors.Is(w.inspect().Backup.Err, stored.ErrDamaged), true)

		w.must(os.WriteFile(w.path(b.File), whole, 0o600))
		time.Sleep(freshFor)
		ended, cancel := context.WithCancel(w.t.Context())
		cancel()
		_ = w.check.verify(ended, w.view, b.Name) // It may end either way.
		w.must(w.inspect().Backup.Err)

		folder := w.view.Cluster.Backup.Folder
		w.must(os.Rename(folder, folder+".away"))
		w.equal("whether a read without the store fails", w.act(planner.Update, planner.KindBackup, b.Name) != nil, true)
		w.must(os.Rename(folder+".away", folder))
		w.must(w.inspect().Backup.Err)
	})
}

func TestOnlyTheApprovedBackupIsHandedOver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.view.Cluster.Restore = w.take().Name
		digest := w.inspect().Backup.Digest
		restore := &providers.Restore{Backup: w.view.Cluster.Restore, Digest: "another", Node: "db-ctlplane-1"}
		w.record.Kubeadm.Restore = restore
		err := w.act(planner.Create, planner.KindHandover, restore.Node)
		w.equal("whether it is refused", strings.Contains(fmt.Sprint(err), "not the one that was approved") && w.handed == nil, true)
		restore.Digest = digest
		w.equal("whether another node is refused", w.act(planner.Create, planner.KindHandover, "db-ctlplane-0") != nil && w.handed == nil, true)
		w.must(w.act(planner.Create, planner.KindHandover, restore.Node))
		w.equal("what was handed over", string(w.handed), string(w.snapshot))
	})
}
