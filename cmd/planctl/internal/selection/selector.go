package selection

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/planctl/planctl/internal/spelling"
)

// stageKey lets a selector name the stage. Without it, stage!=prod would match every cluster.
const stageKey = "stage"

// A Selector is the --selector flag: requirements in Kubernetes' syntax, which must all hold.
type Selector struct{ requirements labels.Requirements }

// String returns the requirements as Set reads them.
func (s *Selector) String() string { return labels.NewSelector().Add(s.requirements...).String() }

// Type names the flag's value in the help.
func (s *Selector) Type() string { return "labels" }

// Set adds requirements. It refuses what an unset shell variable leaves of one, as that would match every cluster.
func (s *Selector) Set(text string) error {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil || len(requirements) == 0 {
		return errors.New("write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY, with commas between them")
	}
	for _, r := range requirements {
		if excludes(r) && slices.Contains(r.ValuesUnsorted(), "") {
			return fmt.Errorf("%s lacks the value to leave out", r.Key())
		}
	}
	s.requirements = append(s.requirements, requirements...)
	return nil
}

// Empty reports whether the flag was left out.
func (s *Selector) Empty() bool { return len(s.requirements) == 0 }

func (s *Selector) matches(c Candidate) bool {
	return c.Planned && labels.NewSelector().Add(s.requirements...).Matches(c.labels())
}

// excludes reports whether a requirement names values to leave out, and so holds for a cluster without its key.
func excludes(r labels.Requirement) bool {
	return r.Operator() == operators.NotEquals || r.Operator() == operators.NotIn
}

// checkSpelling refuses evn!=prod where the clusters have env, as it would leave none of them out.
func (s *Selector) checkSpelling(candidates []Candidate) error {
	known := map[string]string{}
	for _, c := range candidates {
		maps.Copy(known, c.labels())
	}
	keys := slices.Sorted(maps.Keys(known))
	for _, r := range s.requirements {
		if meant := spelling.Nearest(r.Key(), keys); excludes(r) && meant != "" && !slices.Contains(keys, r.Key()) {
			return fmt.Errorf("--selector %s would leave no cluster out, as none has the label %q; did you mean %q?", &r, r.Key(), meant)
		}
	}
	return nil
}

func (c Candidate) labels() labels.Set {
	if c.Stage == "" {
		return c.Labels
	}
	return labels.Merge(labels.Set{stageKey: c.Stage}, c.Labels)
}
