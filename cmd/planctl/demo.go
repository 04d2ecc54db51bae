package main

import (
	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/demo"
	"github.com/planctl/planctl/internal/clouds"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the daemon build, scale and remove a cluster, with no cloud",
		Long: `Starts the sandbox, a temporary Git repository and the daemon. It pushes a two-node
cluster with an arbiter, a scale-up and a teardown, and shows each diff and its result.

It listens on loopback only, and reads neither your credentials nor your Git settings.`,
		Example: `  planctl demo
  planctl demo --keep`,
		Args: cobra.NoArgs,
	}
	keep := cmd.Flags().Bool("keep", false, "stay up afterwards, and say how to push plans of your own")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := cmd.OutOrStdout()
		open := func(env clouds.Env) daemon.Opener { return opener(cmd, env, nil) }
		return demo.Run(cmd.Context(), demo.Options{
			Out: out, Log: cmd.ErrOrStderr(), Colour: colour(out), Keep: *keep, Opener: open,
		})
	}
	return cmd
}
