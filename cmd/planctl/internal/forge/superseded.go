package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	supersededBy = "Superseded by "
	// maxAncestors is how far back a Poster looks for what an earlier daemon has left pending.
	maxAncestors = 20
	maxLeft      = 100
	// maxTries ends the tries for a commit that the host may have dropped, as after a force push.
	maxTries = 8
)

// superseded holds the commits that may be pending although a newer one has come. They stay so until a
// commit converges, as no state of GitHub's means "neither".
type superseded struct {
	// left were this Poster's head.
	left []string
	// ancestors are those of the head that have yet to be read, the newest first, once listed.
	ancestors []string
	listed    bool
	tries     int
}

func (s *superseded) leave(old headState, next string) {
	left := slices.DeleteFunc(s.left, func(commit string) bool { return commit == next })
	// A replica that only stops posting has left nothing behind.
	if next != "" && old.shown != nil && old.shown.State != Success {
		left = append(left[max(len(left)-maxLeft, 0):], old.commit)
	}
	*s = superseded{left: left}
}

// closeSuperseded looks at one more commit, after the head has converged.
func (p *Poster) closeSuperseded(ctx context.Context, head Head) error {
	s := &p.superseded
	if !s.listed {
		// The daemon reports a history that cannot be read. What it gave so far is of use.
		earlier, _ := head.History.Before(ctx, []string{"."}, time.Time{}, maxAncestors)
		for _, commit := range earlier {
			if !slices.Contains(s.left, commit.Hash) {
				s.ancestors = append(s.ancestors, commit.Hash)
			}
		}
		s.listed = true
	}
	queue := &s.left
	if len(s.left) == 0 {
		queue = &s.ancestors
	}
	if len(*queue) == 0 {
		return nil
	}
	old, err := p.closeIfPending(ctx, (*queue)[0], head)
	if s.tries++; err == nil || s.tries == maxTries {
		*queue, s.tries = (*queue)[1:], 0
	}
	// What came before a commit that converged itself was closed then.
	if queue == &s.ancestors && old.State == Success && !strings.HasPrefix(old.Description, supersededBy) {
		s.ancestors = nil
	}
	return err
}

func (p *Poster) closeIfPending(ctx context.Context, commit string, head Head) (shown, error) {
	old, err := p.Host.read(ctx, commit)
	if err != nil || old.State != Pending {
		return old, err
	}
	contained, err := head.History.Contains(commit)
	if err != nil {
		return old, err
	}
	status := Status{Success, fmt.Sprintf(supersededBy+"%.12s, which has converged", head.Commit)}
	if !contained {
		status = Status{Failure, fmt.Sprintf("Dropped for %.12s before it had converged", head.Commit)}
	}
	return old, p.post(ctx, commit, old, status)
}
