package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/secrets"
	stored "github.com/planctl/planctl/reconcile/backup"
	"github.com/planctl/planctl/reconcile/guest/backup"
	"github.com/planctl/planctl/reconcile/planner"
)

const backupDirFlag = "backup-dir"

func addBackupDirs(cmd *cobra.Command) {
	cmd.Flags().StringArray(backupDirFlag, nil, "`folder` in which a plan may keep backups; may be repeated")
}

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Take, list and verify a cluster's backups",
		Long: `A cluster's backups go where its plan's backup block says. These commands read the plans of the
current directory. The daemon takes backups on time, and sync takes one before a change that needs it.

To restore one, name it in the plan as restore: "BACKUP", and approve the diff.`,
		Example: `  planctl backup now shop --age-key ~/planctl.key
  planctl backup list shop
  planctl backup verify shop --age-key ~/planctl.key`,
		SuggestFor: []string{"restore", "recover", "snapshot"},
		Args:       cobra.NoArgs,
		// A script that has lost its verb must not seem to have taken a backup.
		RunE: func(*cobra.Command, []string) error {
			return errors.New("give now, list or verify; see planctl backup --help")
		},
	}
	cmd.AddCommand(newBackupNowCommand(), newBackupListCommand(), newBackupVerifyCommand())
	return cmd
}

// A backupRun is one command on the backups of one cluster.
type backupRun struct {
	*cobra.Command
	plans  plans
	check  *backup.Check
	output *choice
	// view has no site.
	view planner.View
}

// takesBackups has a command run on the cluster that its first argument names.
func takesBackups(cmd *cobra.Command, run func(backupRun) error) *cobra.Command {
	secretFlags, output := addSecrets(cmd), addOutput(cmd)
	addBackupDirs(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, cluster, err := readCluster(cmd, secretFlags, ".", args[0])
		if err != nil {
			return err
		}
		if cluster.Backup == nil {
			return fmt.Errorf(`cluster %s: its plan has no backup; add one, such as backup: to: "s3://BUCKET/PREFIX"`, cluster.Name)
		}
		if err := run(backupRun{cmd, p, backupCheck(cmd), output, p.viewOf(cluster)}); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		return nil
	}
	return cmd
}

func newBackupNowCommand() *cobra.Command {
	return takesBackups(&cobra.Command{
		Use:   "now CLUSTER",
		Short: "Take a backup",
		Long: `Streams a snapshot of the cluster's etcd into its store, and then removes the backups beyond keep.
It needs the site, the cluster and the store. It takes no lease, so it can run beside a daemon.`,
		Example: `  planctl backup now shop --age-key ~/planctl.key
  planctl backup now db --age-key ~/planctl.key --backup-dir /srv/backups`,
		Args: cobra.ExactArgs(1),
	}, backupRun.now)
}

func (r backupRun) now() error {
	view, err := r.plans.observeCluster(r.Command, r.view.Cluster, r.view.Cluster.Sites()...)
	if err != nil {
		return err
	}
	result, err := r.check.Take(r.Context(), view, backup.ByHand)
	if err != nil {
		return err
	}
	if result.PruneErr != nil {
		fmt.Fprintln(r.ErrOrStderr(), "warning: old backups cannot be removed:", report.Printable(result.PruneErr.Error()))
	}
	document := report.DocumentNewBackup(result.Info, result.Pruned)
	return show(r.Command, r.output, document, document.Text)
}

func newBackupListCommand() *cobra.Command {
	return takesBackups(&cobra.Command{
		Use:   "list CLUSTER",
		Short: "List the backups, the newest first",
		Long: `Shows each backup, and any problem that can be seen without reading its snapshot.
It needs only the store: no site, no cluster and no age key.`,
		Example: `  planctl backup list shop -o json`,
		Args:    cobra.ExactArgs(1),
	}, backupRun.list)
}

func (r backupRun) list() error {
	repository, err := r.check.Open(r.view)
	if err != nil {
		return err
	}
	entries, err := repository.List(r.Context())
	if err != nil {
		return err
	}
	document := report.ListBackups(r.view.Name, r.view.Cluster.Backup.To, repository.Place(), entries)
	return show(r.Command, r.output, document, document.Text)
}

func newBackupVerifyCommand() *cobra.Command {
	var out string
	cmd := takesBackups(&cobra.Command{
		Use:   "verify CLUSTER [BACKUP]",
		Short: "Read all of a backup, and check it",
		Long: `Decrypts a backup, by default the newest, and checks its hashes and etcd's own. It needs the store
and the age key, and no site or cluster. A backup that cannot be used makes the exit status 2.

With --out it also writes etcd's plain snapshot, for etcdutl snapshot restore. That holds all of
the cluster's secrets.`,
		Example: `  planctl backup verify shop --age-key ~/planctl.key
  planctl backup verify db db-20260801-060000 --age-key ~/planctl.key --out snapshot.db`,
		Args: cobra.RangeArgs(1, 2),
	}, func(r backupRun) error { return r.verify(r.Flags().Arg(1), out) })
	cmd.Flags().StringVar(&out, "out", "", "new `file` to write the plain snapshot to")
	return cmd
}

func (r backupRun) verify(name, out string) error {
	if _, err := os.Lstat(out); err == nil {
		return fmt.Errorf("--out: %s exists; name a new file", out)
	}
	repository, err := r.check.Open(r.view)
	if err == nil && name == "" {
		name, err = r.newest(repository)
	}
	if err != nil {
		return err
	}
	b, err := repository.Describe(r.Context(), name)
	switch {
	case err != nil:
	case out == "":
		err = repository.Verify(r.Context(), b)
	default:
		err = saveSnapshot(r.Context(), repository, b, out)
	}
	if err != nil {
		return err
	}
	document := report.DocumentBackup(b.Info, nil)
	return show(r.Command, r.output, document, document.VerifiedText)
}

// newest also takes one with a problem, so that an older one's good result cannot hide it.
func (r backupRun) newest(repository *stored.Repository) (string, error) {
	entries, err := repository.List(r.Context())
	if err != nil {
		return "", err
	}
	if len(entries) == 0 {
		return "", fmt.Errorf("there is no backup in %s; planctl backup now %s takes one", repository.Place(), r.view.Name)
	}
	return entries[0].Name, nil
}

func saveSnapshot(ctx context.Context, repository *stored.Repository, b *stored.Backup, name string) error {
	snapshot, err := repository.Snapshot(ctx, b)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return secrets.CreateFrom(name, snapshot, 0o600)
}
