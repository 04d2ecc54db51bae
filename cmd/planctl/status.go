package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [DIR]",
		Short: "Show clusters and nodes as they are",
		Long: `Reads each site once, and shows each cluster's nodes, their state and their addresses.
It writes nothing.

With --server it asks a daemon instead, and shows what the daemon's status page does.

With -o ansible it prints an inventory in YAML, or nothing if any node may be missing from it.

Exit status: 0, or 2 on an error. Use diff to test for differences.`,
		Example: `  planctl status
  planctl status --cluster edge -o json
  planctl status -o ansible > inventory.yml
  planctl status --server http://127.0.0.1:9464`,
	}
	output := addOutput(cmd, ansibleOutput)
	timeout := addPeriod(cmd, "timeout", observeTimeout, "how long to wait for the sites")
	takesPlansOrOrphans(cmd, timeout, func(p plans) error {
		result := p.observe(cmd, timeout.Duration, reconcile.Options{})
		if output.value == ansibleOutput {
			return cmp.Or(showInventory(cmd, result.Live(new(report.Journal), time.Now())), failure(result))
		}
		return cmp.Or(show(cmd, output, result.StatusDocument(), result.Status), failure(result))
	})
	addServer(cmd, output, timeout)
	return cmd
}
