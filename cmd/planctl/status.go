package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [DIR]",
		Short: "Show clusters and nodes as they are",
		Long: `Reads each site once, and shows each cluster's nodes, their state and their addresses.
It writes nothing.

Exit status: 0, or 2 on an error. Use diff to test for differences.`,
		Example: `  planctl status
  planctl status --cluster edge -o json`,
	}
	output := addOutput(cmd)
	timeout := addPeriod(cmd, "timeout", observeTimeout, "how long to wait for the sites")
	return takesPlansOrOrphans(cmd, timeout, func(p plans) error {
		result := p.observe(cmd, timeout.Duration, reconcile.Options{})
		return cmp.Or(show(cmd, output, result.StatusDocument(), result.Status), failure(result))
	})
}
