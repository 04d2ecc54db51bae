package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
)

// Only the chart knows which objects a change reaches, and only the webhooks whether they may
// change. Helm applies one object after another, and leaves a refused upgrade half done. So each
// write of a release has a trial first: a dry run, which writes nothing. This file says when.

// A trial is the outcome of one dry run. Nothing changes it.
type trial struct {
	// key tells what was tried, and on what.
	key string
	at  time.Time
	// refusal says why the write must not be made, and failure why that is not known.
	refusal, failure string
	// untried is true if the failure says nothing of the write: this process lacks Helm, the rights or the time.
	untried bool
	// keeps says, by a group's name, whether the write leaves its Machines alone.
	keeps map[string]bool
}

// A lack is an error for want of Helm or of a right. A job that only reads has neither, and is not at fault.
type lack string

func (l lack) Error() string { return string(l) }

const notTried = "the change was not tried in a dry run: "

const (
	// A trial is recent for so long. After that a failed one is repeated, and a good one before its write.
	recent = 30 * time.Second
	// refusalLife is how long a refusal stands. It seldom ends while the plan stays.
	refusalLife = 5 * time.Minute
	// trialsLimit leaves a site's observation its time. The trials that it cuts off have the next one's.
	trialsLimit = 90 * time.Second
)

func (t *trial) passed() bool { return t != nil && t.refusal == "" && t.failure == "" }

// leaves reports whether the write leaves a group's Machines alone, or else presumed if the trial did not get so far.
func (t *trial) leaves(group string, presumed bool) bool {
	if t == nil {
		return presumed
	}
	kept, judged := t.keeps[group]
	return kept || !judged && !t.passed() && presumed
}

func (t *trial) stands(key string) bool {
	switch {
	case t == nil || t.key != key:
		return false
	case t.failure != "":
		return time.Since(t.at) < recent
	}
	return t.passed() || time.Since(t.at) < refusalLife
}

// trialKey covers all that a trial rests on. It is empty unless the planner will ask for a write that can be tried.
func (inv *inventory) trialKey(c *cluster, d *desiredRelease) string {
	// A dry run needs the namespace, and the chart may look up the Secret.
	if d.fault != "" || inv.noChart != "" || c.nameTaken || len(c.revisions) == 0 && c.secret == nil || !inv.writeIsDue(c, d) {
		return ""
	}
	parts := []string{string(d.values(inv.owner(c.name))), string(c.namespace.UID)}
	for _, r := range c.revisions {
		parts = append(parts, string(r.UID), r.status())
	}
	for _, g := range c.groups {
		parts = append(parts, fmt.Sprint(g.Metadata.UID, g.Metadata.Generation))
	}
	return shortHash(parts...)
}

// writeIsDue puts the planner's two questions: whether a field differs, or a set.
func (inv *inventory) writeIsDue(c *cluster, d *desiredRelease) bool {
	if len(c.revisions) == 0 {
		return c.object == nil
	}
	release := releaseObject(c, time.Now().Add(inv.skew))
	changes := providers.FieldChanges(inv.releaseFields(d), &release)
	if release.Phase != providers.Ready || slices.ContainsFunc(changes, func(c providers.Change) bool { return c.Effect == providers.Immutable }) {
		return false
	}
	return len(changes) > 0 || slices.ContainsFunc(inv.managedSets(d), func(set providers.ManagedSet) bool {
		return set.Differs(d.plan.Set(set.Name))
	})
}

// trialOf returns nil for a write that has had no trial.
func (inv *inventory) trialOf(d *desiredRelease) *trial {
	if t := inv.trials[d.plan.Name]; t != nil && t.key == d.trialKey {
		return t
	}
	return nil
}

// tryWrites gives an observation a trial of each selected cluster's write that is due. At rest there is none.
func (p *provider) tryWrites(ctx context.Context, inv *inventory, scope providers.Scope) {
	plans := scope.Clusters
	ctx, cancel := context.WithTimeout(ctx, trialsLimit)
	defer cancel()
	var all errgroup.Group
	all.SetLimit(helmsAtOnce)
	trials := make([]*trial, len(plans))
	for i, plan := range plans {
		if len(scope.Only) > 0 && !slices.Contains(scope.Only, plan.Name) {
			continue
		}
		// A release that this process is writing looks like one that a dead Helm has left.
		if _, busy := p.writing.Load(plan.Name); busy || plan.Absent {
			continue
		}
		d := inv.desiredOf(plan)
		last, _ := p.lastTrials.Load(plan.Name)
		switch last, _ := last.(*trial); {
		case d.trialKey == "":
			p.lastTrials.Delete(plan.Name)
		case last.stands(d.trialKey):
			trials[i] = last
		default:
			all.Go(func() error {
				trials[i] = session{p, inv}.try(ctx, plan.Name, inv.releaseSpec(d))
				return nil
			})
		}
	}
	_ = all.Wait() // A trial holds its own error.
	inv.trials = map[string]*trial{}
	for i, plan := range plans {
		inv.trials[plan.Name] = trials[i]
	}
}

// try makes a trial, and keeps it for the observations to come unless it was cut off.
func (s session) try(ctx context.Context, name string, spec releaseSpec) *trial {
	t := &trial{key: spec.trialKey}
	switch err := s.dryRun(ctx, name, spec, t); {
	case err == nil || t.refusal != "":
	case ctx.Err() != nil:
		return &trial{key: spec.trialKey, failure: notTried + "time ran out", untried: true}
	case errors.As(err, new(lack)):
		t.failure, t.untried = notTried+err.Error(), true
	default:
		t.failure = "the change cannot be tried in a dry run: " + err.Error()
	}
	t.at = time.Now()
	s.lastTrials.Store(name, t)
	return t
}

// confirm refuses a write that would not do what its diff said. An approval or a window may be days after the trial.
func (s session) confirm(ctx context.Context, name string, spec releaseSpec) error {
	t := spec.trial
	if t == nil || time.Since(t.at) >= recent {
		t = s.try(ctx, name, spec)
	}
	if !t.passed() {
		return refusal("%s", cmp.Or(t.refusal, t.failure))
	}
	for _, kept := range spec.keeps {
		if !t.keeps[kept] {
			return refusal("the write would now replace the Machines of %s, which its diff did not say", kept)
		}
	}
	if fault := spec.joinFault(t); fault != "" {
		return refusal("%s", fault)
	}
	return nil
}
