package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/importer"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/schema/load"
)

const initDone = `Wrote the fleet %s to %[2]s, with one cluster.

Try it on a simulated cloud:

  export OS_CLIENT_CONFIG_FILE="$(mktemp)"
  planctl sandbox --clouds-file "$OS_CLIENT_CONFIG_FILE" &
  sleep 1
  planctl sync %[2]s

For a real one, name its entry of clouds.yaml in fleet.cue.
`

const initKubernetesDone = `Wrote the fleet %s to %[2]s, with one cluster.

Name your entry of clouds.yaml in fleet.cue, and your image and pod network in
clusters/example/cluster.cue. Then:

  planctl keygen --out ~/planctl.key
  planctl sync %[2]s --age-key ~/planctl.key
`

func newInitCommand() *cobra.Command {
	var template string
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a repository of plans",
		Long: `Writes a fleet with a name of its own, a site and an example cluster, ready to commit.
The name is the folder's with a random ending, so that two repositories do not claim each
other's VMs. It refuses a folder that has cue.mod, clusters or a .cue file. It uses no
network, and does not run git init.`,
		Example: "  planctl init plans\n  planctl init plans --template small",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := dirArgument(args)
			if cmd.Flags().Changed("template") {
				if _, err := findTemplate(load.BuiltinTemplates(), template); err != nil {
					return err
				}
			}
			fleet, err := importer.Scaffold(dir, template)
			if err != nil {
				return err
			}
			done := initDone
			if template == importer.KubernetesTemplate {
				done = initKubernetesDone
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), done, fleet, report.Printable(report.ShellWord(dir)))
			return err
		},
	}
	cmd.Flags().StringVar(&template, "template", "", "build the cluster from the built-in template of this `name`")
	return cmd
}
