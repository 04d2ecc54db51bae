package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/inventory"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

const ansibleOutput = "ansible"

// showInventory prints all of it or nothing.
func showInventory(cmd *cobra.Command, live report.Live) error {
	text, warnings, err := inventory.Ansible(live, cmd.Flags().Changed("cluster"))
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Printable(warning))
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
