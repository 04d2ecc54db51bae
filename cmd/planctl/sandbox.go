package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/demo"
	"github.com/planctl/planctl/internal/sandbox"
)

func newSandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a simulated OpenStack",
		Long: `Runs a simulation of the OpenStack APIs until it is stopped. It starts no VMs, and forgets
everything when it ends. Plans reach it as the cloud "sandbox".

Without --clouds-file it prints that entry of clouds.yaml.`,
		Example: `  planctl sandbox --clouds-file /tmp/clouds.yaml &
  OS_CLIENT_CONFIG_FILE=/tmp/clouds.yaml planctl diff plans`,
		Args: cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:0", "`address` to listen on; port 0 is any free one")
	cloudsFile := cmd.Flags().String("clouds-file", "", "clouds.yaml `file` to put the cloud in; its other entries stay")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listener, err := net.Listen("tcp", *listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		url := "http://" + listener.Addr().String()
		if err := publishSandbox(cmd, *cloudsFile, url); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "The sandbox is at %s. Ctrl-C stops it.\n", url)
		return daemon.ServeHTTP(cmd.Context(), listener, sandbox.New(sandbox.Options{}))
	}
	return cmd
}

func publishSandbox(cmd *cobra.Command, cloudsFile, url string) error {
	if cloudsFile != "" {
		return demo.WriteCloudsFile(cloudsFile, url)
	}
	entry, err := demo.WithSandbox(nil, url)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(entry)
	}
	return err
}
