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

With --base it compares the plans with those of a Git revision instead. That needs no
credentials, and ? marks what cannot be known without them.

Exit status: 0 no actions, 1 some, 2 error.`,
		Example: `  planctl diff
  planctl diff --cluster edge -o json
  planctl diff --base origin/main -o markdown > comment.md`,
	}
	output := addOutput(cmd, "markdown")
	timeout := addPeriod(cmd, "timeout", observeTimeout, "how long to wait for the sites")
	base := cmd.Flags().String("base", "", "compare offline with this Git `revision`, and not with the sites")
	live := selects(cmd, findsOrphans(cmd, timeout, func(p plans) error {
		result := p.observe(cmd, timeout.Duration, reconcile.Options{})
		text := result.Diff
		if output.value == "markdown" {
			text = func(bool) string { return result.Markdown() }
		}
		return cmp.Or(show(cmd, output, result.DiffDocument(), text), convergence(result))
	}))
	return loadsPlans(cmd, func(p plans) error {
		if cmd.Flags().Changed("base") {
			return p.diffWithBase(cmd, *base, output)
		}
		return live(p)
	})
}
