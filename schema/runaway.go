package schema

import (
	"context"
	"slices"
	"sync"

	"github.com/planctl/planctl/schema/internal/repo"
)

// A runaway is what takes more than a limit to evaluate. To meet one in each directory that
// shares it would take the whole limit each time. So when a directory passes a limit, each package
// that it shares is tried alone, and the directories that share a runaway are refused unevaluated.

// sharedTrials holds the trials of one load. It is safe for concurrent use.
type sharedTrials struct {
	in inputs
	// earlier holds the evaluations of the load before, among them its trials.
	earlier map[job]*evaluation

	// mu is held during a trial, so that no directory starts on what is being tried.
	mu    sync.Mutex
	tried map[job]*evaluation
}

func newSharedTrials(in inputs, earlier map[job]*evaluation) *sharedTrials {
	return &sharedTrials{in: in, earlier: earlier, tried: map[job]*evaluation{}}
}

// run is inputs.run for a directory, which it refuses if that shares a runaway.
func (s *sharedTrials) run(ctx context.Context, dir *repo.Dir, own job, survey *surveyTask) *evaluation {
	var parents, used []job
	for parent := dir.Parent; parent != nil; parent = parent.Parent {
		parents = slices.Insert(parents, 0, own.trial(repo.Origin{Dir: parent.Path, Module: parent.Module}))
	}
	runaway := s.known(parents)
	if runaway != nil {
		return runaway.sharedBy(own)
	}
	in := s.in
	in.admit = func(origins []repo.Origin) bool {
		for _, origin := range origins {
			used = append(used, own.trial(origin))
		}
		runaway = s.known(used)
		return runaway == nil
	}
	e := in.run(ctx, own, survey)
	if e.OverLimit {
		// Parents come last, as one may be over the limit only by what it imports.
		runaway = s.find(ctx, slices.Concat(used, parents))
	}
	if runaway != nil {
		return runaway.sharedBy(own)
	}
	return e
}

func (j job) trial(origin repo.Origin) job {
	return job{Dir: origin.Dir, Module: origin.Module, Prefix: j.Prefix, Trial: true, Import: origin.Import}
}

// known returns the first of the trials that is known to pass a limit, or nil.
func (s *sharedTrials) known(trials []job) *evaluation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.firstOverLimit(trials)
}

// find is known, but it runs the trials that it must.
func (s *sharedTrials) find(ctx context.Context, trials []job) *evaluation {
	s.mu.Lock()
	defer s.mu.Unlock()
	runaway := s.firstOverLimit(trials)
	for _, trial := range trials {
		if runaway == nil && s.tried[trial] == nil {
			s.tried[trial] = s.in.run(ctx, trial, nil)
			runaway = s.firstOverLimit([]job{trial})
		}
	}
	return runaway
}

func (s *sharedTrials) firstOverLimit(trials []job) *evaluation {
	for _, trial := range trials {
		if old := s.earlier[trial]; s.tried[trial] == nil && old != nil && s.in.unchanged(old) {
			s.tried[trial] = old
		}
		if e := s.tried[trial]; e != nil && e.OverLimit {
			return e
		}
	}
	return nil
}

// sharedBy stands for a directory that shares what is over a limit. It has the same problem,
// which is reported once.
func (e *evaluation) sharedBy(job job) *evaluation {
	return &evaluation{Job: job, OverLimit: true, Retry: true, Problems: e.Problems}
}
