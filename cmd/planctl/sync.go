package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
)

type syncCommand struct {
	*cobra.Command
	output  *choice
	timeout *period
	yes     bool
	approve []string
}

func newSyncCommand() *cobra.Command {
	c := new(syncCommand)
	c.init(&cobra.Command{
		Use:   "sync [DIR]",
		Short: "Make the sites match the plans",
		Long: `Shows the diff and asks. Then it acts, observes again and repeats, until no action is
left or only held ones are. An error in one cluster does not stop the others.

Ctrl-C lets the writes in progress finish. The next sync continues from there.

Exit status: 0 converged, 1 held, declined or unfinished, 2 error.`,
		Example: `  planctl sync
  planctl sync --yes --cluster edge --timeout 1h`,
	})
	return takesPlansOrOrphans(c.Command, c.timeout, c.run)
}

// init gives a command the flags of one that converges.
func (c *syncCommand) init(cmd *cobra.Command) {
	c.Command = cmd
	c.output = addOutput(c.Command)
	c.timeout = addPeriod(c.Command, "timeout", 30*time.Minute, "how long to work before giving up; the default does not count an install of OpenShift")
	c.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	c.Flags().StringSliceVar(&c.approve, "approve", nil, "release the held actions that diff shows with this `digest`; may be repeated")
	c.PreRunE = refuseDaemonVariables
}

// previewOut leaves stdout to the JSON, if that is asked for.
func (c *syncCommand) previewOut() io.Writer {
	if c.output.value == "json" {
		return c.ErrOrStderr()
	}
	return c.OutOrStdout()
}

func (c *syncCommand) run(p plans) error {
	if c.yes && p.Fleet.Name != "" {
		return c.converge(p)
	}
	shown := p.observe(c.Command, min(c.timeout.Duration, observeTimeout), reconcile.Options{Approve: strings.Join(c.approve, ","), Preview: true})
	// A cluster whose changes could not be shown cannot be confirmed.
	errorFree, active := shown.ErrorFree()
	if !active {
		shown = c.recordOrigins(p, shown)
		fmt.Fprint(c.ErrOrStderr(), shown.Unapproved(c.approve))
		return cmp.Or(show(c.Command, c.output, shown.DiffDocument(), shown.Diff), convergence(shown))
	}
	preview := c.previewOut()
	if _, err := fmt.Fprint(preview, shown.Diff(colour(preview))); err != nil {
		return err
	}
	yes, err := ask(c.Command, "Go ahead?")
	if err != nil {
		return err
	}
	if !yes {
		fmt.Fprintln(c.ErrOrStderr(), "Nothing was changed.")
		return convergence(shown)
	}
	if len(errorFree) < len(shown.Report.Clusters) {
		p.only = errorFree
	}
	err = c.converge(p)
	if err == nil || errors.Is(err, errUnfinished) {
		return cmp.Or(failure(shown), err)
	}
	return err
}

// recordOrigins stores in the records the plans that need no action, so that older ones cannot undo them.
// That changes nothing that a person would have to confirm.
func (c *syncCommand) recordOrigins(p plans, shown report.Result) report.Result {
	if !slices.ContainsFunc(shown.Report.Clusters, func(c reconcile.ClusterReport) bool { return c.OriginDue }) {
		return shown
	}
	ctx, cancel := context.WithTimeout(c.Context(), c.timeout.Duration)
	defer cancel()
	recorded := p.result(p.engine(c.Command, reconcile.Options{}).Note(ctx, p.Revision))
	fmt.Fprint(c.ErrOrStderr(), recorded.Uncommitted(p.Revision))
	if recorded.Failed() && !shown.Failed() {
		fmt.Fprint(c.ErrOrStderr(), recorded.CloudProblems())
		return recorded
	}
	return shown
}

func (c *syncCommand) converge(p plans) error {
	stderr := c.ErrOrStderr()
	progress := &report.Progress{Out: stderr, Colour: colour(stderr), Width: func() int { return width(stderr) }}
	p.progress = progress.Message
	engine := p.engine(c.Command, reconcile.Options{Approve: strings.Join(c.approve, ","), Approver: approver(), OnWrite: progress.Write})
	ctx, cancel := c.withTimeout(engine.Report)
	defer cancel()
	defer announceStop(c.Command)()

	var result report.Result
	started := time.Now()
	writes := progress.Run(engine.Report, func() { result = p.result(engine.Sync(ctx, p.Revision)) })
	fmt.Fprint(stderr, result.CloudProblems(), result.Unapproved(c.approve), result.Uncommitted(p.Revision))
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) && !result.Converged() {
		fmt.Fprint(stderr, c.timedOut(result.Report))
	}
	text := func(colour bool) string { return result.Synced(colour, writes, time.Since(started)) }
	return cmp.Or(show(c.Command, c.output, result.DiffDocument(), text), convergence(result))
}
