package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history CLUSTER [DIR]",
		Short: "Show a cluster's last changes",
		Long: `Reads the cluster's record from its site, and shows its last 20 changes, the newest first: when,
from which commit, what was done, and who approved. It writes nothing.

The commit is the newest that planctl had when it first saw the change. An earlier one may have made
the edit. A cluster without a plan is looked for on every site.`,
		Example: `  planctl history shop
  planctl history shop plans -o json`,
		SuggestFor: []string{"log", "audit"},
		Args:       cobra.RangeArgs(1, 2),
	}
	secrets, output := addSecrets(cmd), addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		p, err := readPlans(cmd, secrets, dirArgument(args[1:]))
		if err != nil {
			return err
		}
		seen, err := p.findRecord(cmd, name)
		if err != nil {
			return err
		}
		history, err := report.DocumentHistory(name, seen)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", name, err)
		}
		return show(cmd, output, history, history.Text)
	}
	return cmd
}

// findRecord looks on the cluster's site or, if it has no plan, on all. A tombstone may be that of an earlier cluster
// of the name, so it counts only when every site has answered.
func (p plans) findRecord(cmd *cobra.Command, name string) (found reconcile.Sighting, err error) {
	if plan := p.Fleet.Cluster(name); plan != nil {
		return p.recordOn(cmd, plan.Site, name)
	}
	var failures []error
	for _, site := range slices.Sorted(maps.Keys(p.Fleet.Sites)) {
		if p.Fleet.Name == "" {
			break
		}
		seen, err := p.recordOn(cmd, site, name)
		if seen.Record != nil && !seen.Record.Tombstone() {
			return seen, nil
		}
		if seen.Record != nil && (found.Record == nil || seen.Record.TornDown.After(found.Record.TornDown)) {
			found = seen
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil || found.Record != nil {
		return found, err
	}
	fmt.Fprint(cmd.ErrOrStderr(), report.PlanProblems(p.Fleet))
	if p.Fleet.Name == "" || p.Fleet.HidesSites {
		return found, fmt.Errorf("the plans in %s have errors, so the site that has the record of %q cannot be asked; fix them first", p.dir, name)
	}
	return found, fmt.Errorf("no valid plan in %s has a cluster named %q, and no site has a record of one; planctl status lists the clusters", p.dir, name)
}

func (p plans) recordOn(cmd *cobra.Command, site, name string) (reconcile.Sighting, error) {
	snapshot, err := p.snapshot(cmd, site, providers.Scope{Only: []string{name}})
	if err != nil {
		return reconcile.Sighting{}, err
	}
	return reconcile.Sighting{Record: planner.SiteViewOf(site, name, snapshot).Record, Now: cmp.Or(snapshot.Now, time.Now())}, nil
}

// approver says who runs this command, for the history. It is the machine's word, and proves nothing.
func approver() string {
	name := fmt.Sprintf("user %d", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // It is only for display.
	return name + " on " + host
}
