package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	fleetFile = "fleet.cue"
	fleetPlan = `package plans

fleet: name: "demo"

site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}
`
	clusterFile = "edge.cue"
	clusterPlan = `package plans

cluster: edge: {
	site: "east"
	machine: {image: "rhcos", flavor: "m1.large"}
	ready: "running"
	loadBalancer: kind: "external"
	nodes: {
		bootstrap: until: "ready"
		ctlplane: {replicas: 2, rootVolume: {sizeGiB: 120, type: "fast"}}
		arbiter: {replicas: 1, flavor: "m1.medium"}
	}
}
`
	// tombstone is the hidden image that holds the cluster's record.
	tombstone   = "planctl-record.demo.edge"
	stepTimeout = time.Minute
)

// A step is one push, and the servers that the cloud must hold after it.
type step struct {
	title    string
	addition string
	servers  []string
}

var steps = []step{
	{"Create a two-node cluster with an arbiter", clusterPlan,
		[]string{"edge-arbiter-0", "edge-ctlplane-0", "edge-ctlplane-1"}},
	{"Add three workers", "cluster: edge: nodes: worker: replicas: 3\n",
		[]string{"edge-arbiter-0", "edge-ctlplane-0", "edge-ctlplane-1", "edge-worker-0", "edge-worker-1", "edge-worker-2"}},
	{"Tear the cluster down", "cluster: edge: state: \"absent\"\n", nil},
}

func (s *session) runSteps(ctx context.Context) error {
	fmt.Fprintf(s.Out, "The daemon follows %s, and works on a simulated OpenStack.\n", s.repository.bare)
	plan := ""
	for i, step := range steps {
		fmt.Fprintf(s.Out, "\n== %d of %d: %s\n\nAdded to %s:\n\n%s\n", i+1, len(steps), step.title, clusterFile, step.addition)
		plan += step.addition + "\n"
		if err := s.runStep(ctx, step, plan); err != nil {
			return fmt.Errorf("step %d of the demo: %w", i+1, err)
		}
	}
	left := s.cloud.Inventory()
	if len(left) != 1 || left[0].Name != tombstone {
		return fmt.Errorf("the teardown left %v in the cloud, and not just %s", left, tombstone)
	}
	fmt.Fprintln(s.Out, "\nDone. All that is left in the cloud is the cluster's tombstone, a record that keeps an older commit\n"+
		"from building it again. For plans of your own: planctl init plans")
	return nil
}

func (s *session) runStep(ctx context.Context, step step, plan string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := s.repository.edit(clusterFile, plan); err != nil {
		return err
	}
	diff, err := s.diff(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.Out, "$ planctl diff\n%s\n$ git push\n", diff.Diff(s.Colour))

	started := time.Now()
	commit, err := s.repository.push(step.title)
	if err != nil {
		return err
	}
	result, err := s.await(ctx, commit)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.Out, "The daemon applied %.7s in %s.\n\n$ planctl status\n%s",
		commit, time.Since(started).Round(100*time.Millisecond), result.Status(s.Colour))
	return s.check(ctx, step)
}

// diff is planctl diff on the edited folder.
func (s *session) diff(ctx context.Context) (report.Result, error) {
	revision, err := daemon.ReadFolder(ctx, new(load.Loader), s.repository.folder)
	if err != nil {
		return report.Result{}, err
	}
	engine := reconcile.New(reconcile.Options{
		Open: func(site *schema.Site) (providers.Provider, error) { return s.open(site, nil) },
		Log:  slog.New(slog.DiscardHandler),
	})
	result := report.Result{Fleet: revision.Fleet, Report: engine.Diff(ctx, revision)}
	if result.Failed() {
		return result, errors.New(report.PlanProblems(result.Fleet) + result.CloudProblems())
	}
	return result, nil
}

// await waits until the daemon has converged at a commit.
func (s *session) await(ctx context.Context, commit string) (report.Result, error) {
	for {
		result := s.daemon.Result()
		if clusters := result.Report.Clusters; result.Converged() && len(clusters) == 1 && clusters[0].Commit == commit {
			return result, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return result, fmt.Errorf("%w, with this left:\n%s%s", context.Cause(ctx), result.Diff(false), result.CloudProblems())
		}
	}
}

// check asks the cloud itself and plans again, and so trusts nothing that the daemon reports or caches.
func (s *session) check(ctx context.Context, step step) error {
	var servers []string
	for _, server := range s.cloud.Servers() {
		servers = append(servers, server.Name)
	}
	if !slices.Equal(servers, step.servers) {
		return fmt.Errorf("the cloud holds the servers %v, not %v", servers, step.servers)
	}
	diff, err := s.diff(ctx)
	if err == nil && !diff.Converged() {
		return fmt.Errorf("the diff is not empty:\n%s", diff.Diff(false))
	}
	return err
}
