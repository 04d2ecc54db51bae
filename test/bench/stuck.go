package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/planctl/planctl/internal/sandbox"
)

const (
	bystanders = 10
	// The neighbour is a further cluster, which is what gets stuck.
	neighbour = "neighbour"
)

// A trouble is what befalls the neighbour.
type trouble string

const (
	noTrouble    trouble = "a sound cluster"
	stuckCluster trouble = "a stuck cluster"
	silentSite   trouble = "a silent site"
)

// stuck compares how long some clusters take beside each trouble. A first creation is
// not measured beside a silent site: it waits for that site, which might already have the cluster.
func (b *bench) stuck(ctx context.Context) error {
	for _, exist := range []bool{true, false} {
		work := fmt.Sprintf("Creating %d clusters", bystanders)
		if exist {
			work = fmt.Sprintf("Doubling %d clusters", bystanders)
		}
		var sound costs
		for _, beside := range []trouble{noTrouble, stuckCluster, silentSite} {
			if beside == silentSite && !exist {
				continue
			}
			var all costs
			for range b.runs {
				used, err := b.convergeBeside(ctx, beside, exist)
				if err != nil {
					return err
				}
				all.add(used)
			}
			row := fmt.Sprintf("%s beside %s", work, beside)
			b.figure(row, "planctl", all)
			if beside == noTrouble {
				sound = all
			} else {
				b.atMost(row+", % later", 100*(all.seconds.median()/sound.seconds.median()-1), 10)
			}
		}
	}
	return nil
}

// convergeBeside measures a sync until all the bystanders' servers run.
func (b *bench) convergeBeside(ctx context.Context, beside trouble, exist bool) (cost, error) {
	f, err := b.newFleet(fleetSize{bystanders, nodesPerCluster}, sandbox.Options{})
	if err != nil {
		return cost{}, err
	}
	defer f.server.Close()
	if exist {
		if _, err := f.run(ctx, b.planctl, "sync", "plans", "--yes"); err != nil {
			return cost{}, err
		}
		f.size.nodes *= 2
		for i := range bystanders {
			if err := f.plan(clusterName(i), f.size.nodes); err != nil {
				return cost{}, err
			}
		}
	}
	// It takes connections, by the kernel's grace, and never reads them.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return cost{}, err
	}
	defer silent.Close()
	if err := f.addNeighbour(beside, silent.Addr()); err != nil {
		return cost{}, err
	}
	f.cloud.ResetRequests()
	sync, err := f.start(ctx, b.planctl, "sync", "plans", "--yes")
	if err != nil {
		return cost{}, err
	}
	defer sync.kill()
	err = sync.await(sampleEvery, func() bool {
		running := 0
		for _, server := range f.cloud.Servers() {
			if server.Status == "ACTIVE" && !strings.HasPrefix(server.Name, neighbour) {
				running++
			}
		}
		return running == bystanders*f.size.nodes
	})
	used := sync.used()
	used.requests = float64(len(f.cloud.Requests()))
	return used, err
}

func (f *fleet) addNeighbour(beside trouble, silent net.Addr) error {
	f.cloud.SetQuirks(sandbox.Quirks{Latency: latency, BuildOutcome: func(server string) sandbox.BuildOutcome {
		if beside == stuckCluster && strings.HasPrefix(server, neighbour) {
			return sandbox.StuckInBuild
		}
		return sandbox.Boots
	}})
	if err := f.plan(neighbour, nodesPerCluster); err != nil || beside != silentSite {
		return err
	}
	clouds := fmt.Sprintf("%s  silent: {auth: {auth_url: http://%s/v3, username: u, password: p, project_id: p, user_domain_id: d}}\n", sandbox.CloudsYAML(f.server.URL), silent)
	if err := write(filepath.Join(f.dir, "clouds.yaml"), clouds); err != nil {
		return err
	}
	return write(filepath.Join(f.dir, "plans", neighbour, "site.cue"), `package plans

site: west: openstack: cloud: "silent"
cluster: `+neighbour+`: site: "west"
`)
}
