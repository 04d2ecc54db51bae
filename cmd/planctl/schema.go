package main

import (
	"github.com/spf13/cobra"

	"github.com/planctl/planctl/schema/load"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the CUE schema of plans",
		Long: `Prints the schema as one file of the package "plans". Beside your plans, it lets an editor
and cue vet check their fields. planctl itself does not need the file.`,
		Example: "  planctl schema > schema.cue && cue vet -c=false ./...",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := load.SchemaText()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
