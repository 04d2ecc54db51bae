package report

import (
	"fmt"
	"strings"

	"github.com/planctl/planctl/reconcile"
)

// An Invocation is what a sync must be given to see the plans and the sites as this process does.
// An approval from a sync that sees them otherwise does not count here.
type Invocation struct {
	// Dir is the folder of the plans. Empty is the current one.
	Dir string
	// Flags holds each flag and each value as a word. They name files, and hold no secret.
	Flags []string
}

// approveLine is what approves the held actions from the plan.
func approveLine(c reconcile.ClusterReport) string {
	return fmt.Sprintf("cluster: %q: approve: %q", c.Cluster, c.Digest)
}

// approveCommand is what approves them from a shell.
func (r Result) approveCommand(c reconcile.ClusterReport) string {
	words := []string{"planctl", "sync"}
	switch dir := r.Invocation.Dir; {
	case strings.HasPrefix(dir, "-"):
		words = append(words, "./"+dir)
	case dir != "":
		words = append(words, dir)
	}
	words = append(words, r.Invocation.Flags...)
	if !c.Fleetwide {
		words = append(words, "--cluster", c.Cluster)
	}
	return strings.Join(each(append(words, "--approve", c.Digest), ShellWord), " ")
}
