package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/collection"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema/load"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the resolved plans, offline",
		Long: `Prints each cluster's nodes with defaults and inheritance applied. The names are those
of a first creation. It uses no network.

With --explain it also lists each value with the file and line that give it. It leaves out
what may hold a secret: inline content, URLs, and what planctl passes on unread.

Exit status: 0, or 2 if a plan is invalid.`,
		Example: `  planctl render
  planctl render --cluster edge -o json
  planctl render --cluster edge --explain`,
	}
	output := addOutput(cmd)
	explain := cmd.Flags().Bool("explain", false, "say which file, line and template gives each value")
	cmd.AddCommand(newInstallConfigCommand(), newRenderAutoscalerCommand())
	return takesPlans(cmd, func(p plans) error {
		rendering, invalid := p.render(), failure(p.result(reconcile.Report{}))
		if !*explain {
			return cmp.Or(show(cmd, output, rendering, rendering.Text), invalid)
		}
		source, err := load.OpenDir(p.dir)
		if err != nil {
			return err
		}
		source.Fetch = collection.UserCache().Fetch
		explanation := rendering.Explain(load.Explain(cmd.Context(), source))
		return cmp.Or(show(cmd, output, explanation, explanation.Text), invalid)
	})
}
