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

func fleetApproveLine(digest string) string { return fmt.Sprintf("fleet: approve: %q", digest) }

// approveCommand is what approves them from a shell.
func (r Result) approveCommand(c reconcile.ClusterReport) string {
	if c.Fleetwide {
		return r.syncCommand(nil, c.Digest)
	}
	return r.syncCommand([]string{c.Cluster}, c.Digest)
}

func (r Result) syncCommand(only []string, digest string) string {
	words := []string{"planctl", "sync"}
	switch dir := r.Invocation.Dir; {
	case strings.HasPrefix(dir, "-"):
		words = append(words, "./"+dir)
	case dir != "":
		words = append(words, dir)
	}
	words = append(words, r.Invocation.Flags...)
	for _, name := range only {
		words = append(words, "--cluster", name)
	}
	return strings.Join(each(append(words, "--approve", digest), ShellWord), " ")
}
