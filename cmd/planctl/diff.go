package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/reconcile"
)

const observeTimeout = 5 * time.Minute

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [DIR]",
		Short: "Show what sync would do",
		Long: `Reads each site once, and shows the actions that would make it match the plans.
It writes nothing and takes no lock.

  +  create     -  delete     .  wait
  ~  update   -/+  replace    !  left to a person

Exit status: 0 no actions, 1 some, 2 error.`,
		Example: `  planctl diff
  planctl diff --cluster edge -o json
  planctl diff -o markdown > comment.md`,
	}
	output := addOutput(cmd, "markdown")
	timeout := addPeriod(cmd, "timeout", observeTimeout, "how long to wait for the sites")
	return takesPlansOrOrphans(cmd, timeout, func(p plans) error {
		result := p.observe(cmd, timeout.Duration, reconcile.Options{})
		text := result.Diff
		if output.value == "markdown" {
			text = func(bool) string { return result.Markdown() }
		}
		return cmp.Or(show(cmd, output, result.DiffDocument(), text), convergence(result))
	})
}
