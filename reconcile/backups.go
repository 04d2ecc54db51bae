package reconcile

import (
	"context"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Backups on time are no actions. They change nothing on a site, so they take no lease, and no
// hold or pause stops them. The store alone says when one is due, so a restart takes none early.

const (
	// backupsAtOnce bounds the memory that a fleet's backups take.
	backupsAtOnce  = 2
	listingsAtOnce = 8
	listingLimit   = 2 * time.Minute
	// A store is listed when a backup falls due, and after listingRest to see what others have done.
	// overdueRest is for a process that waits for another to take it.
	listingRest = time.Hour
	overdueRest = 5 * time.Minute

	firstBackupRetry = 5 * time.Second
	lastBackupRetry  = 10 * time.Minute
)

// A schedule is what the loop knows of the backups that one plan asks for.
type schedule struct {
	spec   *schema.Cluster
	newest guest.Backup
	// listed is when the last listing began, or zero if another is needed.
	listed time.Time
	// cancel is set while a job runs, and taking if that takes a backup.
	cancel context.CancelFunc
	taking bool
	// err is the last of the failures in a row, and retry when to try again.
	err      error
	failures int
	retry    time.Time
}

// backupJobs counts those that run.
type backupJobs struct{ listing, taking int }

// due is when the next backup is. Without any, that is long ago.
func (s *schedule) due() time.Time { return s.newest.Taken.Add(s.spec.Backup.Every) }

func (s *schedule) overdue() bool { return !s.listed.IsZero() && !s.listed.Before(s.due()) }

func (s *schedule) nextListing() time.Time {
	switch rested := s.listed.Add(listingRest); {
	case s.overdue():
		return s.listed.Add(min(overdueRest, s.spec.Backup.Every))
	case s.due().Before(rested):
		return s.due()
	default:
		return rested
	}
}

func (s *schedule) interrupt() {
	if s != nil && s.cancel != nil {
		s.cancel()
	}
}

// relist has the store listed again, as a backup may have been taken that the schedule does not know.
func (s *schedule) relist() {
	if s != nil {
		s.listed = time.Time{}
	}
}

// backUp starts the listings and the backups that are due, for the clusters that have waited longest.
func (l *loop) backUp() {
	if l.mode != serving || l.options.Backups == nil || l.stopping() {
		return
	}
	var toList, toTake []*cluster
	for _, c := range l.clusters {
		l.updateSchedule(c)
		switch s := c.schedule; {
		case s == nil || c.spec == nil || s.cancel != nil || l.before(s.retry):
		case s.overdue() && l.mayBackUp(c) && c.proposal != nil:
			toTake = append(toTake, c)
		case s.listed.IsZero() || !l.before(s.nextListing()):
			toList = append(toList, c)
		}
	}
	slices.SortFunc(toList, func(a, b *cluster) int { return a.schedule.retry.Compare(b.schedule.retry) })
	for _, c := range toList[:min(len(toList), listingsAtOnce-l.backupJobs.listing)] {
		l.listBackups(c)
	}
	slices.SortFunc(toTake, func(a, b *cluster) int { return a.schedule.listed.Compare(b.schedule.listed) })
	for _, c := range toTake[:min(len(toTake), backupsAtOnce-l.backupJobs.taking)] {
		l.takeBackup(c)
	}
}

// updateSchedule follows the plan. A backup under way ends with a new restore, as it would prune without sparing that.
func (l *loop) updateSchedule(c *cluster) {
	s, spec := c.schedule, c.spec
	switch {
	case spec == nil && !c.plan.Orphan:
		// The plan is invalid, and no valid one is known. The last backup still shows, and grows old.
		s.interrupt()
	case spec == nil || spec.Backup == nil || spec.Absent || !l.selected(c.name):
		s.interrupt()
		c.schedule = nil
	case s == nil || s.spec != spec && (s.spec.Restore != spec.Restore || !reflect.DeepEqual(s.spec.Backup, spec.Backup)):
		s.interrupt()
		c.schedule = &schedule{spec: spec}
	case s.taking && !l.mayBackUp(c):
		s.interrupt()
	default:
		s.spec = spec
	}
}

// mayBackUp reports whether the cluster has data to save, and this process is the one to do that.
func (l *loop) mayBackUp(c *cluster) bool {
	if c.home == nil || !l.looksAfter(c) {
		return false
	}
	record := c.home.record(c.name)
	// A last valid plan may be from a commit that was never in force, and name another store.
	inForce := l.writes(c) || c.invalid != "" && record != nil && record.Plan == planner.Content(l.fleetOf(c), c.spec)
	return inForce && record != nil && record.Formed && !record.TearingDown && record.Kubeadm.Restore == nil && !record.Sleep.Asleep()
}

func (l *loop) listBackups(c *cluster) {
	s, began := c.schedule, time.Now()
	view := planner.View{Fleet: l.fleetOf(c), Name: c.name, Cluster: c.spec, AgeKey: l.revision.AgeKey}
	list := func(ctx context.Context) (guest.Backup, error) {
		ctx, cancel := context.WithTimeout(ctx, listingLimit)
		defer cancel()
		return l.options.Backups.Newest(ctx, view)
	}
	l.startBackupJob(c, &l.backupJobs.listing, list, func(newest guest.Backup) {
		s.newest, s.listed = newest, began
		if !s.overdue() || !l.mayBackUp(c) {
			s.err, s.failures = nil, 0
		}
	})
}

func (l *loop) takeBackup(c *cluster) {
	s, view, log := c.schedule, c.proposal.View(), l.clusterLog(c)
	view.Cluster, s.taking = c.spec, true // The proposal may be older than the plan's backup and restore.
	if c.invalid != "" {
		view.Cluster = keepingAll(*c.spec)
	}
	take := func(ctx context.Context) (guest.Backup, error) { return l.options.Backups.TakeOnTime(ctx, view) }
	l.startBackupJob(c, &l.backupJobs.taking, take, func(taken guest.Backup) {
		s.newest, s.listed, s.err, s.failures = taken, taken.Taken, nil, 0
		log.Info("backed up", "backup", taken.Name)
		if taken.PruneErr != nil {
			log.Warn("cannot remove old backups", "error", taken.PruneErr)
		}
	})
}

// keepingAll prunes nothing, as the plan with the error may ask to restore any backup.
func keepingAll(plan schema.Cluster) *schema.Cluster {
	plan.Backup = new(*plan.Backup)
	plan.Backup.Keep = math.MaxInt
	return &plan
}

// startBackupJob runs one of the cluster's jobs, and takes in its failure.
func (l *loop) startBackupJob(c *cluster, running *int, job func(context.Context) (guest.Backup, error), succeeded func(guest.Backup)) {
	s := c.schedule
	ctx, cancel := context.WithCancel(l.stop)
	s.cancel = cancel
	*running++
	l.start(func() func() {
		defer cancel()
		backup, err := job(ctx)
		interrupted := ctx.Err() != nil
		return func() {
			*running--
			s.cancel, s.taking = nil, false
			switch {
			case err == nil:
				succeeded(backup)
			case interrupted:
				s.relist()
			default:
				l.backupFailed(c, s, err)
			}
		}
	})
}

func (l *loop) backupFailed(c *cluster, s *schedule, err error) {
	if s.failures == 0 {
		l.clusterLog(c).Error("backups fail", "error", err)
	}
	pause := min(firstBackupRetry<<min(s.failures, 10), lastBackupRetry, s.spec.Backup.Every)
	s.err, s.retry = err, time.Now().Add(pause)
	s.failures++
	c.failedBackups++
	s.relist()
}

// noteBackup takes in a write, if that was a backup which the planner asked for.
func (c *cluster) noteBackup(outcome executor.Outcome) {
	switch {
	case outcome.Action.Kind != planner.KindBackup || outcome.Action.Verb != planner.Create:
	case outcome.Err != nil:
		c.failedBackups++
	case c.schedule != nil:
		c.schedule.listed, c.schedule.retry = time.Time{}, time.Time{}
	}
}

func (c *cluster) backupReport() *BackupReport {
	s := c.schedule
	if s == nil {
		return nil
	}
	return &BackupReport{Every: s.spec.Backup.Every, Name: s.newest.Name, Taken: s.newest.Taken, Err: s.err, Failures: c.failedBackups}
}
