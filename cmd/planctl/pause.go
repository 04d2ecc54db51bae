package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema/load"
)

const (
	// longestReason keeps a record, and an alert's label, small.
	longestReason = 200
	pausesAtOnce  = 8
)

// A pauseCommand is pause or resume.
type pauseCommand struct {
	*cobra.Command
	secrets  *load.Secrets
	all, yes bool
	reason   string
	// out serializes the lines of the clusters, which are worked on at once.
	out sync.Mutex
}

func newPauseCommand() *cobra.Command {
	c := newBrake(&cobra.Command{
		Use:   "pause (CLUSTER | --all) [DIR] --reason TEXT",
		Short: "Stop all writes for a cluster, without Git",
		Long: `Stores a pause in the cluster's record. Every daemon and sync then stops before its next write, even in
the middle of a rollout. The command returns when the writes under way have ended.
The plans are read only to find the sites, so any checkout will do. Backups on time go on.`,
		Example: `  planctl pause shop --reason "the new image does not boot"
  planctl pause --all --reason "Git is down" --yes`,
		SuggestFor: []string{"brake", "halt", "suspend"},
	}, (*pauseCommand).pause)
	c.Flags().StringVar(&c.reason, "reason", "", "`text` that tells others why")
	return c.Command
}

func newResumeCommand() *cobra.Command {
	return newBrake(&cobra.Command{
		Use:   "resume (CLUSTER | --all) [DIR]",
		Short: "Lift a pause",
		Long: `Lifts what planctl pause has set. Writers then carry out all that is due, which planctl diff shows.
--all lifts only what pause --all has set. If that leaves a cluster paused, the exit status is 1.`,
		Example:    `  planctl resume shop`,
		SuggestFor: []string{"unpause"},
	}, (*pauseCommand).resume).Command
}

// A brakeTarget is one cluster on the site that has its record, or would.
type brakeTarget struct {
	name string
	planner.SiteView
	provider providers.Provider
	// skew is how far the site's clock is ahead.
	skew time.Duration
}

func newBrake(cmd *cobra.Command, run func(*pauseCommand, plans, []brakeTarget) error) *pauseCommand {
	c := &pauseCommand{Command: cmd, secrets: addSecrets(cmd)}
	cmd.Flags().BoolVar(&c.all, "all", false, "every cluster that the plans or the sites have")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	addTrust(cmd)
	cmd.ValidArgsFunction = completeClusters(c.secrets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := ""
		if !c.all && len(args) > 0 {
			name, args = args[0], args[1:]
		}
		isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
		c.reason = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(c.reason, " "), isBlank), " ")
		switch {
		case !c.all && name == "" || len(args) > 1:
			return fmt.Errorf("name one cluster, or give --all; the usage is %s", cmd.UseLine())
		case cmd.Flag("reason") != nil && c.reason == "":
			return errors.New("say why with --reason: others will see it in the diff and in an alert")
		case utf8.RuneCountInString(c.reason) > longestReason:
			return fmt.Errorf("--reason is longer than %d characters; shorten it", longestReason)
		}
		p, err := readPlans(cmd, c.secrets, dirArgument(args))
		if err != nil {
			return err
		}
		targets, closeAll, missed := c.findTargets(p, name)
		defer closeAll()
		if len(targets) == 0 {
			return missed
		}
		if err = run(c, p, targets); missed != nil && errors.Is(err, errUnfinished) {
			return missed
		}
		return errors.Join(err, missed)
	}
	return c
}

// findTargets asks all sites at once. What it finds counts whatever the error, as a brake must not wait for a site that is down.
func (c *pauseCommand) findTargets(p plans, name string) (targets []brakeTarget, closeAll func(), missed error) {
	sites := slices.Sorted(maps.Keys(p.Fleet.Sites))
	if plan := p.Fleet.Cluster(name); plan != nil {
		sites = []string{plan.Site}
	}
	if p.Fleet.Name == "" {
		sites = nil
	}
	opened, snapshots, errs := make([]providers.Provider, len(sites)), make([]*providers.Snapshot, len(sites)), make([]error, len(sites))
	var asking sync.WaitGroup
	for i, site := range sites {
		if !p.Fleet.Sites[site].Lost() {
			asking.Go(func() { opened[i], snapshots[i], errs[i] = p.openSite(c.Command, site, providers.Scope{}) })
		}
	}
	asking.Wait()
	seen := map[[2]string]bool{}
	for i, snapshot := range snapshots {
		for _, cluster := range p.clustersOn(sites[i], snapshot) {
			if key := [2]string{snapshot.Place, cluster}; (c.all || cluster == name) && !seen[key] {
				seen[key] = true
				targets = append(targets, brakeTarget{cluster, planner.SiteViewOf(sites[i], cluster, snapshot), opened[i], time.Until(cmp.Or(snapshot.Now, time.Now()))})
			}
		}
	}
	missed = errors.Join(errs...)
	switch {
	case p.Fleet.Name == "" || p.Fleet.HidesSites && (c.all || len(targets) == 0):
		fmt.Fprint(c.ErrOrStderr(), report.PlanProblems(p.Fleet))
		missed = errors.Join(missed, fmt.Errorf("the plans in %s have errors that hide a site; run this in a checkout of an earlier commit", p.dir))
	case missed == nil && len(targets) == 0:
		missed = fmt.Errorf("neither the plans in %s nor their sites have a cluster %s; planctl status lists the clusters", p.dir, cmp.Or(name, "at all"))
	}
	return targets, func() {
		for _, provider := range opened {
			if provider != nil {
				_ = provider.Close() // All that it was to write has been answered.
			}
		}
	}, missed
}

// clustersOn names those whose record is on a site, or is to be. The snapshot is nil if it does not answer.
func (p plans) clustersOn(site string, snapshot *providers.Snapshot) (names []string) {
	if snapshot == nil {
		return nil
	}
	for _, record := range snapshot.Records {
		if !record.Tombstone() || record.Pause != nil {
			names = append(names, record.Cluster)
		}
	}
	for _, plan := range p.Fleet.Clusters {
		if plan.Site == site && !plan.Absent {
			names = append(names, plan.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// confirm returns errUnfinished unless the person agrees.
func (c *pauseCommand) confirm(question string, targets []brakeTarget) error {
	if c.yes {
		return nil
	}
	var names []string
	for _, t := range targets {
		names = append(names, report.Printable(t.name))
	}
	return confirm(c.Command, fmt.Sprintf(question, strings.Join(names, ", ")))
}

func (c *pauseCommand) say(t brakeTarget, format string, args ...any) {
	c.out.Lock()
	defer c.out.Unlock()
	fmt.Fprintln(c.OutOrStdout(), report.Printable("cluster "+t.name+": "+fmt.Sprintf(format, args...)))
}

// each goes on after a failure, and returns them all.
func (c *pauseCommand) each(targets []brakeTarget, do func(ctx context.Context, i int) error) error {
	errs, slots := make([]error, len(targets)), make(chan struct{}, pausesAtOnce)
	var all sync.WaitGroup
	for i, t := range targets {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			if err := do(c.Context(), i); err != nil {
				errs[i] = fmt.Errorf("cluster %s: %w", t.name, err)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// pause stores every pause before it waits for any writer.
func (c *pauseCommand) pause(p plans, targets []brakeTarget) error {
	if err := c.confirm("Pause %s?", targets); err != nil {
		return err
	}
	stored := make([]*providers.StoredRecord, len(targets))
	err := c.each(targets, func(ctx context.Context, i int) (err error) {
		t := targets[i]
		stored[i], err = reconcile.EditRecord(ctx, t.provider, p.Fleet.Name, t.name, func(old *providers.StoredRecord, next *providers.State) error {
			if old == nil && slices.ContainsFunc(t.Objects, func(o providers.Object) bool { return o.HoldsData }) {
				return errors.New("it has no record to hold a pause; nothing is written for it until someone approves a new one")
			}
			next.SetPause(providers.Pause{By: approver(), At: time.Now().Add(t.skew), Reason: c.reason, All: c.all}, old == nil)
			return nil
		})
		return err
	})
	return errors.Join(err, c.each(targets, func(ctx context.Context, i int) error {
		t := targets[i]
		if stored[i] == nil || stored[i].Pause == nil {
			return nil
		}
		waiting := func(holder string) {
			c.say(t, "the pause is stored; waiting until %s has ended the writes under way", holder)
		}
		if err := reconcile.AwaitWriter(ctx, t.provider, stored[i], t.skew, waiting); err != nil {
			return fmt.Errorf("it is paused, and a write may still be under way: %w", err)
		}
		if pause := stored[i].Pause; pause.Reason != c.reason || pause.All != c.all {
			c.say(t, "it was already %s", pause)
		}
		if len(vmsOn(t.SiteView)) == 0 {
			c.say(t, "fleet %s has no VM of it on site %s", p.Fleet.Name, t.Name)
		}
		c.say(t, "paused; planctl resume %s lifts that", t.name)
		if p.Fleet.Sites[t.Name].Capabilities().ManagesSets {
			c.say(t, "Cluster API goes on with what it has been told; to stop that too, set spec.paused in its Cluster")
		}
		return nil
	}))
}

func (c *pauseCommand) resume(p plans, targets []brakeTarget) error {
	paused := slices.DeleteFunc(slices.Clone(targets), func(t brakeTarget) bool { return t.Record == nil || t.Record.Pause == nil })
	for _, t := range targets {
		if plan := p.Fleet.Cluster(t.name); plan != nil && p.Fleet.PausedBy(plan) != "" {
			c.say(t, "%s says paused: true, which only a change of the plans lifts", p.Fleet.PausedBy(plan))
		}
	}
	if len(paused) == 0 {
		_, err := fmt.Fprintln(c.OutOrStdout(), "There is no pause to lift.")
		return err
	}
	byName := func(t brakeTarget) bool { return c.all && !t.Record.Pause.All }
	var left error
	for _, t := range paused {
		if byName(t) {
			c.say(t, "it stays %s; as that was set by name, only planctl resume %s lifts it", t.Record.Pause, t.name)
			left = errUnfinished
		}
	}
	if paused = slices.DeleteFunc(paused, byName); len(paused) == 0 {
		return left
	}
	for _, t := range paused {
		c.say(t, "%s", t.Record.Pause)
	}
	if err := c.confirm("Let the writers carry out all that is due for %s?", paused); err != nil {
		return err
	}
	return cmp.Or(c.lift(p, paused), left)
}

func (c *pauseCommand) lift(p plans, paused []brakeTarget) error {
	return c.each(paused, func(ctx context.Context, i int) (err error) {
		t := paused[i]
		if t.Record.Pause.Alone {
			// A record that stayed would make a new cluster pass for one that has been let in.
			err = t.provider.DeleteRecord(ctx, *t.Record)
		} else {
			_, err = reconcile.EditRecord(ctx, t.provider, p.Fleet.Name, t.name, func(_ *providers.StoredRecord, next *providers.State) error {
				if next.Pause != nil && !next.Pause.At.Equal(t.Record.Pause.At) {
					return fmt.Errorf("it has just been %s", next.Pause)
				}
				next.Pause = nil
				return nil
			})
		}
		if err == nil {
			c.say(t, "resumed")
		}
		return err
	})
}
