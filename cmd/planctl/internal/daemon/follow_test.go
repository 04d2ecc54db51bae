package daemon

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

// pushes is a repository that gets commit 0, 1, 2 and so on, one in each period.
type pushes struct {
	repository
	start  time.Time
	period time.Duration
	// takes is how long a commit takes to evaluate.
	takes func(commit string) time.Duration
}

func (p *pushes) String() string { return "pushes" }

func (p *pushes) fetch(context.Context, *metrics.Collector) (gitsource.Commit, error) {
	return gitsource.Commit{Hash: strconv.Itoa(int(time.Since(p.start) / p.period))}, nil
}

func (p *pushes) hasNewer(ctx context.Context, commit gitsource.Commit, _ *metrics.Collector) bool {
	newest, _ := p.fetch(ctx, nil)
	return newest.Hash != commit.Hash
}

func (p *pushes) load(ctx context.Context, commit gitsource.Commit, _ reconcile.Revision) (reconcile.Revision, error) {
	select {
	case <-time.After(p.takes(commit.Hash)):
	case <-ctx.Done():
	}
	return reconcile.Revision{Fleet: &schema.Fleet{Name: "acme"}, Commit: commit.Hash}, nil
}

// following polls the source each second, in a bubble of virtual time.
func following(t *testing.T, source *pushes, test func(*testing.T, *Daemon, <-chan reconcile.Revision)) {
	synctest.Test(t, func(t *testing.T) {
		source.start = time.Now()
		d := New(Options{Source: source, Interval: time.Second, Log: slog.New(slog.DiscardHandler)})
		revisions := make(chan reconcile.Revision)
		go d.follow(t.Context(), revisions)
		test(t, d, revisions)
	})
}

func TestANewerCommitEndsAnEvaluation(t *testing.T) {
	source := &pushes{period: time.Minute, takes: func(commit string) time.Duration {
		return map[string]time.Duration{"0": time.Hour}[commit]
	}}
	following(t, source, func(t *testing.T, d *Daemon, revisions <-chan reconcile.Revision) {
		time.Sleep(30 * time.Second)
		if len(d.live().Warnings) != 1 {
			t.Errorf("while it is stuck, the warnings are %q", d.live().Warnings)
		}
		first := <-revisions
		if took := time.Since(source.start); first.Commit != "1" || took != time.Minute {
			t.Errorf("commit %s came first, after %v", first.Commit, took)
		}
		if len(d.live().Warnings) != 0 {
			t.Errorf("afterwards, the warnings are %q", d.live().Warnings)
		}
	})
}

func TestAStreamOfPushesStarvesNothing(t *testing.T) {
	const evaluation = 20 * time.Second
	source := &pushes{period: time.Second, takes: func(string) time.Duration { return evaluation }}
	following(t, source, func(t *testing.T, _ *Daemon, revisions <-chan reconcile.Revision) {
		for range 3 {
			select {
			case <-revisions:
			case <-time.After(3 * evaluation):
				t.Fatal("no evaluation ends")
			}
		}
	})
}
