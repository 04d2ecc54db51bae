package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// checkLab finds what is missing before anything has been measured.
func (b *bench) checkLab() error {
	clouds, err := os.ReadFile(b.clouds)
	if err != nil {
		return fmt.Errorf("start the lab with test/lab/openstack/lab.sh up: %w", err)
	}
	if len(labOrigin.FindAll(clouds, -1)) != strings.Count(string(clouds), "://") {
		return fmt.Errorf("%s names a cloud that is not on 127.0.0.1; give the lab's file", b.clouds)
	}
	if !slices.Contains(b.peers, "tofu") {
		return nil
	}
	_, program := exec.LookPath("tofu")
	_, provider := os.Stat(filepath.Join(b.providers, "terraform-provider-openstack"))
	if err := errors.Join(program, provider); err != nil {
		return fmt.Errorf("install OpenTofu and its provider, or leave it out of -peers: %w", err)
	}
	return nil
}

// A labRun has the costs of each row, by who did the work.
type labRun struct {
	*bench
	proxy *proxy
	env   []string
	costs map[string]map[string]*costs
}

// lab has planctl and its peers take turns, so that a slow hour is shared.
func (b *bench) lab(ctx context.Context) error {
	l := &labRun{bench: b, proxy: &proxy{servers: map[string]*httptest.Server{}}, costs: map[string]map[string]*costs{}}
	defer l.proxy.close()
	clouds, err := os.ReadFile(b.clouds)
	if err != nil {
		return err
	}
	diverted := filepath.Join(b.dir, "clouds.yaml")
	if err := write(diverted, l.proxy.divert(string(clouds))); err != nil {
		return err
	}
	l.env = []string{"OS_CLIENT_CONFIG_FILE=" + diverted, "OS_CLOUD=lab"}
	defer l.report()
	runs := b.runs
	if !b.wants("create") && !b.wants("teardown") {
		runs = 1
	}
	// A peer that fails has no figure for that turn, and does not cost the others theirs.
	var failures []error
	for run := range runs {
		for _, who := range append([]string{"planctl"}, b.peers...) {
			log.Printf("run %d of %d on the lab: %s", run+1, runs, who)
			if err := l.turn(ctx, who, run == 0); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", who, err))
				log.Printf("%s failed", who)
				if who == "planctl" || ctx.Err() != nil || errors.Is(err, errLeftovers) {
					return errors.Join(failures...)
				}
			}
		}
	}
	return errors.Join(failures...)
}

// errLeftovers ends the benchmark, as the turns that follow would list them too.
var errLeftovers = errors.New("the lab could not be cleaned")

// turn creates the nodes and tears them down. The short rows come between, in the first run.
// Its figures count only if all of its work was done.
func (l *labRun) turn(ctx context.Context, who string, first bool) (err error) {
	name := "bench-" + strings.ToLower(rand.Text()[:6])
	sh := shell{filepath.Join(l.dir, name), l.env}
	if err := os.Mkdir(sh.dir, 0o700); err != nil {
		return err
	}
	t := l.newTool(who, name, sh)
	measured := map[string][]cost{}
	measure := func(row string, step func() (cost, error)) error {
		before := l.proxy.requests.Load()
		used, err := step()
		if err == nil && l.wants(row) {
			used.requests = float64(l.proxy.requests.Load() - before)
			log.Printf("%s, %s: %s s, %s requests", row, who, number(used.seconds), number(used.requests))
			measured[row] = append(measured[row], used)
		}
		return err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, measure("teardown", func() (cost, error) { return t.tearDown(ctx) }))
		if left := expectNodes(ctx, l.clouds, name, 0); left != nil {
			err = errors.Join(err, errLeftovers, left)
		}
		if err == nil {
			l.keep(who, measured)
		}
	}()
	nodes := l.nodes
	apply := func() (cost, error) { return t.apply(ctx, nodes) }
	if err := measure("create", apply); err != nil {
		return err
	}
	for i := 0; first && t.check != nil && l.wants("check") && i < l.shortRuns; i++ {
		if err := measure("check", func() (cost, error) { return t.check(ctx) }); err != nil {
			return err
		}
	}
	for i := 0; first && t.check != nil && l.wants("add") && i < l.shortRuns; i++ {
		nodes++
		if err := measure("add", apply); err != nil {
			return err
		}
	}
	return expectNodes(ctx, l.clouds, name, nodes)
}

func (l *labRun) keep(who string, measured map[string][]cost) {
	for row, all := range measured {
		if l.costs[row] == nil {
			l.costs[row] = map[string]*costs{}
		}
		if l.costs[row][who] == nil {
			l.costs[row][who] = new(costs)
		}
		for _, used := range all {
			l.costs[row][who].add(used)
		}
	}
}

func (l *labRun) report() {
	for _, row := range []struct {
		name, work string
		// faster is how many times faster than a peer planctl is to be, and ofFloor the most times the floor.
		faster  map[string]float64
		ofFloor float64
	}{
		{"check", "Checking %d nodes", map[string]float64{"tofu": 15}, 1.25},
		{"create", "Creating %d nodes", map[string]float64{"tofu": 1, "heat": 1}, 1.1},
		{"add", "Adding a worker to %d nodes", map[string]float64{"tofu": 4}, 0},
		{"teardown", "Tearing %d nodes down", map[string]float64{"tofu": 1, "heat": 1}, 0},
	} {
		work, ours := fmt.Sprintf(row.work, l.nodes), l.costs[row.name]["planctl"]
		if ours == nil {
			continue
		}
		l.figure(work, "planctl", *ours)
		if row.name == "check" {
			l.atMost(work+", requests", ours.requests.median(), 25)
			l.atMost(work+", MB", ours.megabytes.median(), 60)
		}
		for _, peer := range l.peers {
			theirs := l.costs[row.name][peer]
			if theirs == nil {
				continue
			}
			l.figure(work, peer, *theirs)
			ratio := ours.seconds.median() / theirs.seconds.median()
			if times := row.faster[peer]; times > 0 {
				l.atLeast(work+", times faster than "+peer, 1/ratio, times)
			} else if peer == "floor" && row.ofFloor > 0 {
				l.atMost(work+", times the floor", ratio, row.ofFloor)
			}
		}
	}
}
