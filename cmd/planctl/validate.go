package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile"
)

const validateCommand = "validate"

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   validateCommand + " [DIR]",
		Short: "Check plans, offline",
		Long: `Checks the plans in DIR and below, and prints every error with its file and line.
It uses no network, so it cannot tell whether an image or a flavor exists: diff can.

Exit status: 0 valid, 2 not.`,
		Example: `  planctl validate
  planctl validate plans/production`,
	}
	output := addOutput(cmd)
	return takesPlans(cmd, func(p plans) error {
		result := p.result(reconcile.Report{})
		return cmp.Or(show(cmd, output, result.Validation(), func(bool) string {
			if result.Failed() {
				return ""
			}
			return p.render().Valid()
		}), failure(result))
	})
}
