package main

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
)

const (
	latency = 20 * time.Millisecond
	// nodesPerCluster has 3 ctlplanes.
	nodesPerCluster = 10
)

const sharedPlan = `package plans

fleet: name: "bench"
site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}
cluster: [string]: {site: *"east" | string, machine: {image: "rhcos", flavor: "m1.large"}}
`

const clusterPlan = `package plans

cluster: %s: {
	network: cidr: "10.0.0.0/16"
	loadBalancer: kind: "external"
	ready: "running"
	nodes: {
		ctlplane: replicas: 3
		worker: replicas:   %d
	}
}
`

type fleetSize struct{ clusters, nodes int }

func (s fleetSize) String() string { return fmt.Sprintf("%d x %d nodes", s.clusters, s.nodes) }

// A fleet is a folder of plans, a directory for each cluster, with a sandbox of its own.
type fleet struct {
	shell
	size   fleetSize
	cloud  *sandbox.Cloud
	server *httptest.Server
}

func (b *bench) newFleet(size fleetSize, options sandbox.Options) (*fleet, error) {
	dir, err := os.MkdirTemp(b.dir, "fleet-")
	if err != nil {
		return nil, err
	}
	clouds := filepath.Join(dir, "clouds.yaml")
	f := &fleet{shell: shell{dir, []string{"OS_CLIENT_CONFIG_FILE=" + clouds}}, size: size, cloud: sandbox.New(options)}
	for _, quota := range []string{"instances", "cores", "ram", "server_groups", "network", "subnet", "router", "port", "security_group", "security_group_rule"} {
		f.cloud.SetQuota(sandbox.Project, quota, -1)
	}
	f.server = httptest.NewServer(f.cloud)
	for i := range size.clusters {
		if err := f.plan(clusterName(i), size.nodes); err != nil {
			return nil, err
		}
	}
	if err := write(filepath.Join(dir, "plans", "fleet.cue"), sharedPlan); err != nil {
		return nil, err
	}
	return f, write(clouds, string(sandbox.CloudsYAML(f.server.URL)))
}

func clusterName(i int) string { return fmt.Sprintf("c%04d", i) }

func (f *fleet) plan(cluster string, nodes int) error {
	return write(filepath.Join(f.dir, "plans", cluster, "plan.cue"), fmt.Sprintf(clusterPlan, cluster, nodes-3))
}

// built returns a fleet that matches its plans. planctl builds it, while the sandbox answers at once.
func (b *bench) built(ctx context.Context, size fleetSize) (*fleet, error) {
	if f := b.fleets[size]; f != nil {
		return f, nil
	}
	log.Printf("building %v on the sandbox", size)
	f, err := b.newFleet(size, sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, PendingTime: -1})
	if err != nil {
		return nil, err
	}
	if _, err := f.run(ctx, b.planctl, "sync", "plans", "--yes", "--timeout", "1h"); err != nil {
		return nil, err
	}
	f.cloud.SetQuirks(sandbox.Quirks{Latency: latency})
	b.fleets[size] = f
	return f, nil
}

// measure runs a program, and counts its requests.
func (f *fleet) measure(ctx context.Context, program string, args ...string) (cost, error) {
	f.cloud.ResetRequests()
	used, err := f.run(ctx, program, args...)
	used.requests = float64(len(f.cloud.Requests()))
	return used, err
}

// repeat measures a command of planctl several times.
func (b *bench) repeat(ctx context.Context, f *fleet, times int, work string, args ...string) (all costs, err error) {
	for range times {
		used, err := f.measure(ctx, b.planctl, args...)
		if err != nil {
			return all, err
		}
		all.add(used)
	}
	b.figure(work, "planctl", all)
	return all, nil
}
