// Planctl keeps the VMs of Kubernetes and OpenShift clusters equal to CUE plans in Git.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/schema/load"
)

// An exitStatus ends a command that has already said why.
type exitStatus int

const (
	errUnfinished exitStatus = 1
	errReported   exitStatus = 2
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	load.Isolate()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks to stop. With the handler gone, the second kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, newRootCommand()))
}

func run(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if status, reported := errors.AsType[exitStatus](err); reported {
		return int(status)
	}
	for line := range strings.SplitSeq("error: "+strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(root.ErrOrStderr(), report.Printable(line))
	}
	return int(errReported)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "planctl",
		Short: "Keep cluster VMs equal to CUE plans in Git",
		Long: `planctl keeps the VMs of Kubernetes and OpenShift clusters equal to CUE plans in Git.
It needs no state file: what it owns is marked in the cloud.

Results go to stdout, progress and errors to stderr. Any error makes the exit status 2.`,
		Example: `  planctl demo
  planctl init plans
  planctl diff plans
  planctl sync plans`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRunE = refuseEmpty
	root.SetVersionTemplate("planctl {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newValidateCommand(), newRenderCommand(),
		takesInstallers(newDiffCommand()), takesInstallers(newSyncCommand()), takesInstallers(newStatusCommand()),
		newServeCommand(), newWaitCommand(),
		newInitCommand(), newSealCommand(), newSandboxCommand(), newDemoCommand(), newVersionCommand(),
		newTemplatesCommand(), newImportCommand(), newAdoptCommand(), newSchemaCommand(), newManCommand(),
		newKeygenCommand(), newKubeconfigCommand(), newBackupCommand(), newHistoryCommand(), newNodeCommand(), newPauseCommand(), newResumeCommand(),
	)
	return root
}
