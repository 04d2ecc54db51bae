package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/secrets"
)

type sealCommand struct {
	*cobra.Command
	key, into     string
	recipients    []string
	remove, force bool
}

func newSealCommand() *cobra.Command {
	c := &sealCommand{Command: &cobra.Command{
		Use:   "seal PATH...",
		Short: "Encrypt files for a repository of plans, offline",
		Long: `Encrypts each file, or each file of a folder, to NAME.age with age. A plan that names NAME
then reads NAME.age, given --age-key. Sealing the same content again replaces no node.

A NAME.age that holds other content, or that --age-key does not open, is replaced only with
--force. Otherwise no file is written or removed.`,
		Example: `  planctl seal --age-key key.txt --remove plans/edge/kubeconfig
  planctl seal --to recipients.txt --into plans/edge/assets install/edge`,
		Args: cobra.MinimumNArgs(1),
	}}
	flags := c.Flags()
	flags.StringVar(&c.key, "age-key", "", "encrypt for the owner of this key `file`")
	flags.StringArrayVar(&c.recipients, "to", nil, "encrypt for this public `key`, or those in this file; may be repeated")
	flags.StringVar(&c.into, "into", "", "`folder` for the encrypted files (default: beside the originals)")
	flags.BoolVar(&c.remove, "remove", false, "delete each original once it is sealed")
	flags.BoolVar(&c.force, "force", false, "replace a sealed file, whatever it holds")
	c.RunE = func(_ *cobra.Command, paths []string) error { return c.run(paths) }
	return c.Command
}

func (c *sealCommand) run(paths []string) error {
	sealer, err := secrets.NewSealer(c.key, c.recipients)
	if err != nil {
		return err
	}
	jobs, err := sealer.Jobs(paths, c.into, c.force)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if err := c.seal(sealer, job); err != nil {
			return err
		}
	}
	if !c.remove && c.into == "" {
		fmt.Fprintln(c.ErrOrStderr(), "The originals are still there: keep them out of Git, or add --remove.")
	}
	return nil
}

func (c *sealCommand) seal(sealer *secrets.Sealer, job secrets.Job) error {
	written, err := sealer.Seal(job)
	if err != nil {
		return err
	}
	outcome := "unchanged"
	if written {
		outcome = "sealed"
	}
	fmt.Fprintln(c.OutOrStdout(), outcome, report.Printable(job.To))
	if c.remove {
		return os.Remove(job.From)
	}
	return nil
}
