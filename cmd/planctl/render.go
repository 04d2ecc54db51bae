package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the resolved plans, offline",
		Long: `Prints each cluster's nodes with defaults and inheritance applied. The names are those
of a first creation. It uses no network.

Exit status: 0, or 2 if a plan is invalid.`,
		Example: `  planctl render
  planctl render --cluster edge -o json`,
	}
	output := addOutput(cmd)
	cmd.AddCommand(newInstallConfigCommand())
	return takesPlans(cmd, func(p plans) error {
		rendering := p.render()
		return cmp.Or(show(cmd, output, rendering, rendering.Text), failure(p.result(reconcile.Report{})))
	})
}
