package load

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A runaway is what takes more than a limit to evaluate. To meet one in each directory that
// shares it would take the whole limit each time. So when a directory passes a limit, each package
// that it shares is tried alone, and the directories that share a runaway are refused unevaluated.
//
// A shared definition may run away only with a directory's values, which no trial shows. So after a
// few runaways that are not explained, the other directories get little time. Most need far less.

// sharedTrials holds the trials of one load. It is safe for concurrent use.
type sharedTrials struct {
	in inputs
	// earlier holds the evaluations of the load before, among them its trials.
	earlier map[job]*evaluation

	// mu is held during a trial, so that no directory starts on what is being tried.
	mu    sync.Mutex
	tried map[job]*evaluation
	// unexplained holds the first directories that passed a limit which their trials did not.
	unexplained []*evaluation
}

func newSharedTrials(in inputs, earlier map[job]*evaluation) *sharedTrials {
	return &sharedTrials{in: in, earlier: earlier, tried: map[job]*evaluation{}}
}

// run is inputs.run for a directory, which it refuses if that shares a runaway.
func (s *sharedTrials) run(ctx context.Context, dir *repo.Dir, own job, list *listTask) *evaluation {
	var parents, used []job
	for parent := dir.Parent; parent != nil; parent = parent.Parent {
		parents = slices.Insert(parents, 0, own.trial(repo.Origin{Dir: parent.Path, Module: parent.Module}))
	}
	runaway := s.known(parents)
	if runaway != nil {
		return runaway.sharedBy(own)
	}
	in := s.in
	in.refused = s.tooMany()
	in.admit = func(origins []repo.Origin) bool {
		for _, origin := range origins {
			used = append(used, own.trial(origin))
		}
		runaway = s.known(used)
		return runaway == nil
	}
	e := in.run(ctx, own, list)
	if e.OverLimit {
		// Parents come last, as one may be over the limit only by what it imports.
		runaway = s.find(ctx, slices.Concat(used, parents))
	}
	if runaway != nil {
		return runaway.sharedBy(own)
	}
	if e.OverLimit {
		s.noteUnexplained(e)
	}
	return e
}

func (s *sharedTrials) noteUnexplained(e *evaluation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unexplained) < maxRunaways {
		s.unexplained = append(s.unexplained, e)
	}
}

// tooMany returns the unexplained runaways once there are maxRunaways, and nil before.
func (s *sharedTrials) tooMany() []*evaluation {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unexplained) < maxRunaways {
		return nil
	}
	return s.unexplained
}

// blameShortTime rewords a refusal for time that was cut short, and has it end when one of its causes changes.
func (e *evaluation) blameShortTime(causes []*evaluation) {
	var folders []string
	for _, cause := range causes {
		folders = append(folders, path.Join(cause.Job.Prefix, cause.Job.Dir))
		e.Dependencies = append(e.Dependencies, cause.Dependencies...)
		e.SecretDependencies = append(e.SecretDependencies, cause.SecretDependencies...)
		e.Retry = e.Retry || cause.Retry
	}
	slices.Sort(folders)
	e.Problems = e.Job.fault(fmt.Sprintf("was given up after %v, as it may share what takes %s over a limit; fix those first",
		maxEvaluationTime/timeDivisor, strings.Join(folders, ", ")))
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
