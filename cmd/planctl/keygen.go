package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/internal/secrets"
)

func newKeygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen --out FILE",
		Short: "Make an age key, offline",
		Long: `Writes a new key for --age-key, and prints its public key. It never replaces a file.

Keep the file out of Git, and keep a copy: without it, nobody can open the files and the clusters'
keys that are sealed for it.`,
		Example: `  planctl keygen --out ~/planctl.key`,
		Args:    cobra.NoArgs,
	}
	out := cmd.Flags().String("out", "", "`file` to write the key to")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *out == "" {
			return errors.New("say where the key goes, as in --out ~/planctl.key")
		}
		public, err := secrets.Generate(*out)
		switch {
		case errors.Is(err, fs.ErrExist):
			return fmt.Errorf("%s exists, and may be the only key to a cluster; use it, or name another file", *out)
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the folder %s does not exist; make it first", filepath.Dir(*out))
		case err != nil:
			return fmt.Errorf("cannot write the key: %w", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s. Keep it out of Git, and keep a copy. Its public key:\n", *out)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), public)
		return err
	}
	return cmd
}
