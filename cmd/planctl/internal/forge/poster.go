package forge

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
)

const (
	// A failure gives way to anything but success only after firstSettling, which doubles each time.
	// So a fleet that flaps takes years to use up the 1,000 statuses that GitHub allows.
	firstSettling, maxDoublings = time.Minute, 11
	firstRetry, maxRetry        = 5 * time.Second, 10 * time.Minute
)

// A Head is the commit that a daemon follows, and what it should show.
type Head struct {
	// Commit is empty while this daemon is not the one to post.
	Commit  string
	History gitsource.History
	Status
	// Unsure is true if Pending may only mean that the daemon has not found a failure again, as after a restart.
	Unsure bool
}

// A Poster makes the statuses on a host follow a Head. Success is final for a commit, and pending
// is not posted after pending.
type Poster struct {
	Host Host
	Log  *slog.Logger
	// OnResult is told of each post, and of each try that has failed before it got that far.
	OnResult func(error)

	head       headState
	superseded superseded
	// failures counts those in a row. The next try is at retry, or for a new commit at paused.
	failures      int
	retry, paused time.Time
	logged        string
}

// headState is what a Poster knows of the head's commit.
type headState struct {
	commit string
	// shown is what the host last had, or nil before it is read.
	shown *Status
	// differs is since when the head has been at odds with a failure that is shown.
	differs  time.Time
	replaced int
}

// Run asks for the head at each interval, until ctx ends. It shares nothing else with its caller,
// so a slow host delays only the statuses.
func (p *Poster) Run(ctx context.Context, interval time.Duration, head func() Head) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.step(ctx, head())
		}
	}
}

// step posts at most one status, as GitHub asks for a pause between writes.
func (p *Poster) step(ctx context.Context, head Head) {
	if head.Commit != p.head.commit {
		p.superseded.leave(p.head, head.Commit)
		p.head, p.retry = headState{commit: head.Commit}, p.paused
	}
	if head.Commit == "" || time.Now().Before(p.retry) {
		return
	}
	head.Description = fit(head.Description, maxDescription)
	var err error
	switch shown := p.head.shown; {
	case shown == nil || p.head.due(head):
		err = p.update(ctx, head)
	case shown.State == Success:
		err = p.closeSuperseded(ctx, head)
	default:
		return
	}
	if ctx.Err() == nil {
		p.note(err)
	}
}

// due reports whether the head's status should replace the one that is shown.
func (s *headState) due(head Head) bool {
	switch shown := *s.shown; {
	case shown.State == Success:
		return false
	case shown.State != Failure || head.State == Success:
		return shown.State != head.State
	case shown == head.Status || head.Unsure:
		s.differs = time.Time{}
		return false
	case s.differs.IsZero():
		s.differs = time.Now()
	}
	return time.Since(s.differs) >= firstSettling<<min(s.replaced, maxDoublings)
}

// update reads first, as another daemon may have posted, or a post whose answer was lost.
func (p *Poster) update(ctx context.Context, head Head) error {
	old, err := p.Host.read(ctx, head.Commit)
	if err != nil {
		return err
	}
	if p.head.shown = &old.Status; !p.head.due(head) {
		return nil
	}
	if err := p.post(ctx, head.Commit, old, head.Status); err != nil {
		return err
	}
	if p.head.shown, p.head.differs = &head.Status, (time.Time{}); old.State == Failure {
		p.head.replaced++
	}
	return nil
}

func (p *Poster) post(ctx context.Context, commit string, old shown, status Status) error {
	if err := p.Host.post(ctx, commit, old, status); err != nil {
		return err
	}
	p.OnResult(nil)
	p.Log.Info("posted a commit status", "commit", commit, "state", status.State, "description", status.Description)
	return nil
}

// note backs off after a failure, and logs it unless it is the same as the last.
func (p *Poster) note(err error) {
	if err == nil {
		p.failures, p.logged = 0, ""
		return
	}
	p.OnResult(err)
	if err.Error() != p.logged {
		p.logged = err.Error()
		p.Log.Warn("cannot post a commit status; trying again", "commit", p.head.commit, "error", err)
	}
	delay := min(firstRetry<<min(p.failures, maxDoublings), maxRetry)
	if limit, ok := errors.AsType[limited](err); ok {
		p.paused, delay = time.Now().Add(limit.pause), max(delay, limit.pause)
	}
	p.failures, p.retry = p.failures+1, time.Now().Add(delay+rand.N(delay/4))
}
