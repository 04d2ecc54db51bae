package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// plans is a folder of plans as a command has read it.
type plans struct {
	reconcile.Revision
	dir     string
	secrets load.Secrets
	// only names the clusters that --cluster and --selector mean. It is empty for the whole fleet.
	only []string
	// access holds the flags that a sync needs to see the same plans.
	access []string
	// progress, if set, receives the progress of a long write.
	progress func(text string)
	warnings *cloudWarnings
}

// takesPlans gives a command its DIR argument, --cluster, --selector and the flags for secrets, and has it run on the plans.
// Their problems have been printed by then.
func takesPlans(cmd *cobra.Command, run func(plans) error) *cobra.Command {
	return readsPlans(cmd, func(p plans) error {
		if unplanned := p.unplanned(); len(unplanned) > 0 {
			return p.unknownCluster(unplanned[0])
		}
		return run(p)
	})
}

// takesPlansOrOrphans is takesPlans for a command whose --cluster may also name an orphan.
// Only the sites can tell one from a misspelt name, so they are asked before anything runs.
func takesPlansOrOrphans(cmd *cobra.Command, timeout *period, run func(plans) error) *cobra.Command {
	return readsPlans(cmd, findsOrphans(cmd, timeout, run))
}

func findsOrphans(cmd *cobra.Command, timeout *period, run func(plans) error) func(plans) error {
	addImageDirs(cmd)
	addBackupDirs(cmd)
	addTrust(cmd)
	return func(p plans) error {
		search := p
		search.only = p.unplanned()
		if len(search.only) == 0 {
			return run(p)
		}
		found := search.diffSites(cmd, min(timeout.Duration, observeTimeout), reconcile.Options{})
		for _, name := range search.only {
			if !slices.ContainsFunc(found.Report.Clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == name }) {
				fmt.Fprint(cmd.ErrOrStderr(), found.CloudProblems())
				return p.unknownCluster(name)
			}
		}
		return run(p)
	}
}

func readsPlans(cmd *cobra.Command, run func(plans) error) *cobra.Command {
	return loadsPlans(cmd, selects(cmd, run))
}

// selects narrows the plans to the clusters that the flags mean.
func selects(cmd *cobra.Command, run func(plans) error) func(plans) error {
	return func(p plans) (err error) {
		if p.only, err = selectionOf(cmd).Resolve(selection.Candidates(p.Fleet)); err != nil {
			return err
		}
		return run(p)
	}
}

// loadsPlans leaves it to run to apply the selection.
func loadsPlans(cmd *cobra.Command, run func(plans) error) *cobra.Command {
	addSelection(cmd)
	secrets := addSecrets(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkSecretFlags(secrets); err != nil {
			return err
		}
		dir := dirArgument(args)
		revision, err := daemon.ReadFolder(cmd.Context(), &load.Loader{Secrets: *secrets}, dir)
		if err != nil {
			return err
		}
		switch cmd.Name() {
		case installConfigCommand: // It fails for the same reasons.
		case validateCommand:
			revision.Fleet.Problems = append(revision.Fleet.Problems, openshift.Problems(revision.Fleet)...)
			revision.Fleet.BeStrict()
		default:
			revision.Fleet.Problems = append(revision.Fleet.Problems, openshift.Warnings(revision.Fleet)...)
		}
		p := plans{Revision: revision, dir: dir, secrets: *secrets, access: accessFlags(cmd, asTyped), warnings: new(cloudWarnings)}
		fmt.Fprint(cmd.ErrOrStderr(), report.PlanProblems(p.Fleet))
		return run(p)
	}
	return cmd
}

// unplanned returns the names of --cluster that no valid plan has.
func (p plans) unplanned() []string {
	return slices.DeleteFunc(slices.Clone(p.only), func(name string) bool { return p.Fleet.Cluster(name) != nil })
}

func (p plans) unknownCluster(name string) error {
	return fmt.Errorf("no valid plan in %s has a cluster named %q; planctl render lists those that it has", p.dir, name)
}

func dirArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

func (p plans) render() report.Rendering {
	return report.Render(p.Fleet, slices.DeleteFunc(slices.Clone(p.Fleet.Clusters), func(c *schema.Cluster) bool {
		return len(p.only) > 0 && !slices.Contains(p.only, c.Name)
	}))
}

func (p plans) result(r reconcile.Report) report.Result {
	return report.Result{Fleet: p.Fleet, Report: r, Invocation: report.Invocation{Dir: p.dir, Flags: p.access}}
}

// opener has warnings printed by whatever prints the progress, which may be redrawing the terminal.
func (p plans) opener(cmd *cobra.Command) daemon.Opener {
	return opener(cmd, p.warnings.credentials(func(text string) {
		if p.progress != nil {
			p.progress("warning: " + text)
		} else {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Printable(text))
		}
	}), p.progress)
}

// engine completes the options. It logs nothing, as commands print from its report.
func (p plans) engine(cmd *cobra.Command, options reconcile.Options) *reconcile.Engine {
	open := p.opener(cmd)
	options.Open = func(site *schema.Site) (providers.Provider, error) { return open(site, nil) }
	options.Only, options.Holder, options.Inspector = reconcile.Named(p.only...), holder(cmd), inspector(cmd, backupCheck(cmd))
	return reconcile.New(options)
}

// observe plans each cluster against its site, and prints the sites' and clusters' errors.
func (p plans) observe(cmd *cobra.Command, timeout time.Duration, options reconcile.Options) report.Result {
	result := p.diffSites(cmd, timeout, options)
	fmt.Fprint(cmd.ErrOrStderr(), result.CloudProblems())
	return result
}

func (p plans) diffSites(cmd *cobra.Command, timeout time.Duration, options reconcile.Options) report.Result {
	if p.Fleet.Name == "" {
		return p.result(reconcile.Report{})
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	return p.result(p.engine(cmd, options).Diff(ctx, p.Revision))
}

// holder tells other writers who holds a lease.
func holder(cmd *cobra.Command) string {
	host, _ := os.Hostname() // It is only for display.
	return fmt.Sprintf("%s on %s (pid %d)", cmd.CommandPath(), host, os.Getpid())
}

// show prints a result in the format that -o asks for.
func show(cmd *cobra.Command, output *choice, document any, text func(colour bool) string) error {
	out := cmd.OutOrStdout()
	if output.value == "json" {
		return report.WriteJSON(out, document)
	}
	_, err := fmt.Fprint(out, text(colour(out)))
	return err
}

// failure is the exit status of a command that only shows.
func failure(result report.Result) error {
	if result.Failed() {
		return errReported
	}
	return nil
}

// convergence is the exit status of diff and sync.
func convergence(result report.Result) error {
	if !result.Failed() && !result.Converged() {
		return errUnfinished
	}
	return failure(result)
}
