package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/console"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// followEvery is the pause between two reads of a log that is followed.
const followEvery = 2 * time.Second

func newNodeLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME [DIR]",
		Short: "Print a node's console log",
		Long: `Prints what the node's VM has written to its serial console, as far back as the site keeps it.
The VM may be stopped, and needs no network. On libvirt the log begins with that of earlier VMs of the name.

Escape sequences and control characters are left out. Tokens, private keys and the lines of
the node's secret files show as [secret]. A guest may still print a secret that planctl cannot tell.`,
		Example: `  planctl node logs shop-worker-1
  planctl node logs shop-worker-1 plans --tail 20 --follow`,
		Args: cobra.RangeArgs(1, 2),
	}
	finder := addNodeFinder(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new lines, until Ctrl-C or until the VM is gone")
	tail := cmd.Flags().Uint("tail", 0, "begin with the last `N` lines (default: all)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := finder.find(args[0], dirArgument(args[1:]))
		if err != nil {
			return err
		}
		log := console.Log{
			Tail: console.AllLines, Secrets: secretsOfNode(node.view.Cluster, node.vm), Out: cmd.OutOrStdout(),
			Note: func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Printable(text)) },
		}
		if cmd.Flags().Changed("tail") {
			log.Tail = int(min(*tail, math.MaxInt32))
		}
		err = showConsole(cmd, node, log, *follow)
		switch {
		case err == nil, *follow && cmd.Context().Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how --follow ends.
		case errors.Is(err, providers.ErrGone):
			return fmt.Errorf("the VM of %s is gone; if the node is being replaced, run this again once planctl status shows the new one", node.vm.Name)
		}
		return fmt.Errorf("node %s: %w", node.vm.Name, err)
	}
	return cmd
}

func showConsole(cmd *cobra.Command, node foundNode, log console.Log, follow bool) error {
	scope := providers.Scope{Only: []string{node.view.Name}}
	return node.plans.onSite(cmd, node.site.Name, scope, func(provider providers.Provider, _ *providers.Snapshot) error {
		reader, ok := provider.(providers.Console)
		if !ok {
			return fmt.Errorf("site %s keeps no console logs", node.site.Name)
		}
		log.Read = func(ctx context.Context, atLeast int) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, observeTimeout)
			defer cancel()
			return reader.ReadConsole(ctx, node.vm, atLeast)
		}
		if follow {
			return log.Follow(cmd.Context(), followEvery)
		}
		return log.Print(cmd.Context())
	})
}

// secretsOfNode returns the secret files in a node's boot data, as far as they can be read.
func secretsOfNode(cluster *schema.Cluster, vm providers.Object) (contents [][]byte) {
	set := cluster.Set(vm.Mark.Set)
	if set == nil {
		return nil
	}
	var files []*schema.File
	for _, input := range set.Machine.Inputs {
		files = append(files, set.Machine.FilesOf(input.Field)...)
	}
	for _, file := range files {
		if content, err := file.Bytes(); err == nil && file.IsPrivate() {
			contents = append(contents, content)
		}
	}
	return contents
}
