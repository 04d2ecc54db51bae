package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/schema/load"
)

// addSecrets gives a command that reads plans its --secrets-dir and --age-key.
func addSecrets(cmd *cobra.Command) *load.Secrets {
	s := new(load.Secrets)
	cmd.Flags().StringVar(&s.Dir, "secrets-dir", "", "`folder` of the files that plans name as secret:NAME")
	cmd.Flags().StringVar(&s.AgeKey, "age-key", "", "key `file` that decrypts the .age files")
	cobra.CheckErr(cmd.MarkFlagDirname("secrets-dir"))
	return s
}

// checkSecretFlags finds a wrong flag at once, and not when a plan first needs it.
func checkSecretFlags(s *load.Secrets) error {
	if info, err := os.Stat(s.Dir); s.Dir != "" && (err != nil || !info.IsDir()) {
		return errors.New("--secrets-dir: " + s.Dir + " is not a folder")
	}
	if s.AgeKey == "" {
		return nil
	}
	_, err := secrets.ReadKey(s.AgeKey)
	return err
}
