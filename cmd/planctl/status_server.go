package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
)

// addClient gives a command --server and the flags that go with it.
func addClient(cmd *cobra.Command, usage string) *daemon.Client {
	client, flags := new(daemon.Client), cmd.Flags()
	flags.StringVar(&client.URL, "server", "", usage)
	flags.StringVar(&client.CAFile, "ca-file", "", "`file` of the authority that signed the daemon's certificate")
	flags.StringVar(&client.CertFile, "cert-file", "", "`file` of a client certificate and its key, for the daemon")
	flags.StringVar(&client.TokenFile, "token-file", "", "`file` of the daemon's token")
	flags.StringVar(&client.User, "user", "", "`name` for the daemon's basic authentication")
	flags.StringVar(&client.PasswordFile, "password-file", "", "`file` of the password that goes with --user")
	return client
}

// addServer lets status ask a daemon in place of the plans and the sites.
func addServer(cmd *cobra.Command, output *choice, timeout *period) {
	client := addClient(cmd, "ask the daemon at this `URL`, with no plans or cloud credentials")
	flags, local := cmd.Flags(), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case flags.Changed("server") && len(args) > 0:
			return errors.New("give either DIR or --server URL")
		case flags.Changed("server"):
			return serverStatus(cmd, *client, output, timeout.Duration)
		case *client != daemon.Client{}:
			return errors.New("--ca-file, --cert-file, --token-file, --user and --password-file go with --server URL")
		}
		return local(cmd, args)
	}
}

func serverStatus(cmd *cobra.Command, client daemon.Client, output *choice, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	live, err := client.Status(ctx)
	if err != nil {
		return err
	}
	selected := selectionOf(cmd)
	only, err := selected.Resolve(candidatesOf(live))
	if err != nil {
		return err
	}
	for _, name := range only {
		if !slices.ContainsFunc(live.Clusters, func(c report.LiveCluster) bool { return c.Name == name }) {
			return fmt.Errorf("the daemon has no cluster named %q; leave out --cluster to list those that it has", name)
		}
	}
	if len(only) > 0 {
		live = live.Only(only)
	}
	if output.value == ansibleOutput {
		return showInventory(cmd, live)
	}
	if err := show(cmd, output, live, func(colour bool) string { return live.Text(colour, len(selected.Names) > 0) }); err != nil {
		return err
	}
	if len(live.Errors) > 0 || live.Source.Error != "" {
		return errReported
	}
	return nil
}

func candidatesOf(live report.Live) (all []selection.Candidate) {
	for _, c := range live.Clusters {
		if c.ClusterStatus != nil {
			all = append(all, selection.Candidate{Name: c.Name, Stage: c.Stage, Labels: c.Labels, Planned: c.Labels != nil})
		}
	}
	return all
}
