package reconcile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	every       = 6 * time.Hour
	backupTakes = 10 * time.Minute
)

// A store is the guest.Backups of a fleet on the sandbox.
type store struct {
	t     *testing.T
	cloud *sandbox.Cloud

	mu                            sync.Mutex
	newest                        map[string]guest.Backup
	down                          error
	listings, tries, taken        int
	pruning                       int
	running, mostRunning, stopped int
}

func (s *store) Newest(_ context.Context, view planner.View) (guest.Backup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listings++
	return s.newest[view.Name], nil
}

func (s *store) TakeOnTime(ctx context.Context, view planner.View) (guest.Backup, error) {
	backup := guest.Backup{Name: schema.BackupName(view.Name, time.Now()), Taken: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tries++; s.down != nil {
		return guest.Backup{}, s.down
	}
	s.running++
	s.mostRunning = max(s.mostRunning, s.running)
	s.mu.Unlock()
	select {
	case <-time.After(backupTakes):
	case <-ctx.Done():
	}
	s.mu.Lock()
	if s.running--; ctx.Err() != nil {
		s.stopped++
		return guest.Backup{}, ctx.Err()
	}
	s.newest[view.Name] = backup
	s.taken++
	if view.Cluster.Backup.Keep == 1 {
		s.pruning++
	}
	return backup, nil
}

// after lets time pass, and compares one of the store's counts.
func (s *store) after(wait time.Duration, what string, count *int, want int) {
	s.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if *count != want {
		s.t.Fatalf("%s: got %d, want %d", what, *count, want)
	}
}

// revision has clusters of one voter. It sets their backups itself, as a plan's would need a real etcd.
func (s *store) revision(clusters int, more string) reconcile.Revision {
	plan := `package plans
fleet: name: "acme"
site: east: openstack: cloud: "sandbox"
cluster: [string]: {site: "east", machine: {image: "rhcos", flavor: "m1.large"}, ready: "running", nodes: ctlplane: replicas: 1}
`
	for i := range clusters {
		plan += fmt.Sprintf("cluster: c%d: {%s}\n", i, more)
	}
	fleet := new(load.Loader).Load(s.t.Context(), load.Source{FS: fstest.MapFS{"plan.cue": {Data: []byte(plan)}}, Dir: "."})
	if len(fleet.Clusters) != clusters {
		s.t.Fatal(fleet.Problems)
	}
	for _, cluster := range fleet.Clusters {
		cluster.Backup = &schema.Backup{Every: every, Keep: 1}
	}
	return reconcile.Revision{Fleet: fleet}
}

type daemon struct {
	*reconcile.Engine
	revisions chan reconcile.Revision
	log       bytes.Buffer
	stop      func()
}

func (s *store) serve(revision reconcile.Revision, options reconcile.Options) *daemon {
	d := &daemon{revisions: make(chan reconcile.Revision)}
	options.Open = func(site *schema.Site) (providers.Provider, error) {
		return openstack.New(site, openstack.Options{Env: clouds.FromYAML(sandbox.CloudsYAML(sandbox.URL)), Transport: s.cloud.Transport()})
	}
	options.Backups, options.Interval, options.Log = s, 12*time.Hour, slog.New(slog.NewTextHandler(&d.log, nil))
	d.Engine = reconcile.New(options)
	ctx, cancel := context.WithCancel(s.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { d.Serve(ctx, d.revisions) })
	d.stop = func() {
		cancel()
		serving.Wait()
	}
	s.t.Cleanup(d.stop)
	d.revisions <- revision
	return d
}

func withStore(t *testing.T, test func(*store)) {
	synctest.Test(t, func(t *testing.T) {
		test(&store{t: t, cloud: sandbox.New(sandbox.Options{}), newest: map[string]guest.Backup{}})
	})
}

func TestBackupsAreTakenOnTimeAndNoSooner(t *testing.T) {
	withStore(t, func(s *store) {
		d := s.serve(s.revision(1, ""), reconcile.Options{})
		s.after(time.Hour, "backups of a new cluster", &s.taken, 1)
		d.stop()
		s.listings = 0
		d = s.serve(s.revision(1, "paused: true"), reconcile.Options{})
		s.after(time.Minute, "tries after a restart", &s.tries, 1)
		if got := d.Report().Clusters[0].Backup; got.Name != s.newest["c0"].Name || got.Every != every {
			s.t.Errorf("the report has %+v", got)
		}
		s.cloud.ResetRequests()
		s.after(every-time.Hour-2*time.Minute, "tries before it is due", &s.tries, 1)
		s.after(20*time.Minute, "backups of a paused cluster", &s.taken, 2)
		if writes := s.cloud.Writes(); s.listings > 7 || len(writes) > 0 {
			s.t.Errorf("%d listings, and the writes %v", s.listings, writes)
		}
	})
}

func TestFailedBackupsBackOffAndAreLoggedOnce(t *testing.T) {
	withStore(t, func(s *store) {
		s.down = errors.New("no room")
		d := s.serve(s.revision(1, ""), reconcile.Options{})
		s.after(time.Hour, "tries", &s.tries, 12)
		if got := d.Report().Clusters[0]; got.Backup.Failures != s.tries || !errors.Is(got.Backup.Err, s.down) || !got.Converged() {
			s.t.Errorf("the report has %+v", got.Backup)
		}
		s.mu.Lock()
		s.down = nil
		s.mu.Unlock()
		s.after(time.Hour, "backups", &s.taken, 1)
		if d.stop(); d.Report().Clusters[0].Backup.Err != nil || strings.Count(d.log.String(), "no room") != 1 {
			s.t.Errorf("the report has %+v, and the log:\n%s", d.Report().Clusters[0].Backup, &d.log)
		}
	})
}

func TestFewBackupsRunAtOnce(t *testing.T) {
	withStore(t, func(s *store) {
		d := s.serve(s.revision(4, ""), reconcile.Options{})
		s.after(backupTakes/2, "backups under way", &s.running, 2)
		if !d.Report().Converged() {
			s.t.Error("a cluster waits for a backup")
		}
		s.after(time.Hour, "backups", &s.taken, 4)
		s.after(0, "backups at once", &s.mostRunning, 2)
	})
}

func TestWhatEndsABackup(t *testing.T) {
	withStore(t, func(s *store) {
		led := make(chan []string)
		d := s.serve(s.revision(1, ""), reconcile.Options{Led: led})
		led <- []string{"east"}
		s.after(backupTakes/2, "backups under way", &s.running, 1)
		led <- nil
		s.after(time.Hour, "backups ended with the leadership", &s.stopped, 1)
		s.after(0, "tries by a replica that does not lead", &s.tries, 1)
		led <- []string{"east"}
		s.after(backupTakes/2, "backups under way", &s.running, 1)
		restoring := s.revision(1, "")
		restoring.Fleet.Clusters[0].Restore = "c0-20000101-000000"
		d.revisions <- restoring
		s.after(time.Second, "backups ended, as their pruning would not spare a restore's", &s.stopped, 2)
		d.stop()
		s.after(0, "backups ended by the stop", &s.stopped, 3)
		if strings.Contains(d.log.String(), "backups fail") {
			s.t.Errorf("an ended backup counts as a failure:\n%s", &d.log)
		}

		s.serve(s.revision(1, ""), reconcile.Options{DryRun: true})
		s.after(time.Hour, "tries in a dry run", &s.tries, 3)
	})
}

func TestNoBackupBeforeQuorumHasFormed(t *testing.T) {
	withStore(t, func(s *store) {
		s.serve(s.revision(1, "paused: true"), reconcile.Options{})
		s.after(time.Hour, "tries", &s.tries, 0)
	})
}
