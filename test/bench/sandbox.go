package main

import (
	"context"
	"fmt"
	"log"

	"github.com/planctl/planctl/internal/sandbox"
)

// sandbox measures the rows that need no lab. The sandbox runs in this process, apart from planctl.
func (b *bench) sandbox(ctx context.Context) error {
	defer func() {
		for _, f := range b.fleets {
			f.server.Close()
		}
		clear(b.fleets)
	}()
	rows := map[string]func(context.Context) error{
		"version": b.version, "validate": b.validate, "idle": b.idle, "push": b.push, "growth": b.growth, "stuck": b.stuck,
	}
	// The push comes after the others that use the large fleet, as it adds nodes.
	for _, name := range []string{"version", "validate", "idle", "growth", "push", "stuck"} {
		if !b.wants(name) {
			continue
		}
		log.Print("measuring ", name)
		if err := rows[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) largeFleet() fleetSize { return fleetSize{b.clusters, nodesPerCluster} }

func (b *bench) version(ctx context.Context) error {
	var all costs
	for range 4 * b.shortRuns {
		used, err := shell{dir: b.dir}.run(ctx, b.planctl, "version")
		if err != nil {
			return err
		}
		all.add(used)
	}
	all.megabytes = nil // It is over before the first sample.
	b.figure("`version`", "planctl", all)
	b.atMost("`version`, ms", 1000*all.seconds.median(), 30)
	return nil
}

func (b *bench) validate(ctx context.Context) error {
	f, err := b.newFleet(b.largeFleet(), sandbox.Options{})
	if err != nil {
		return err
	}
	defer f.server.Close()
	work := fmt.Sprintf("`validate` of %d clusters", b.clusters)
	all, err := b.repeat(ctx, f, b.shortRuns, work, "validate", "plans")
	if err == nil {
		b.atMost(work+", seconds", all.seconds.median(), 3)
	}
	return err
}

// growth compares a diff, which reads, observes and plans all there is, at two sizes.
func (b *bench) growth(ctx context.Context) error {
	for _, sizes := range [][2]fleetSize{{{b.clusters / 10, nodesPerCluster}, b.largeFleet()}, {{1, b.setSize / 10}, {1, b.setSize}}} {
		var at [2]costs
		for i, size := range sizes {
			f, err := b.built(ctx, size)
			if err != nil {
				return err
			}
			at[i], err = b.repeat(ctx, f, b.shortRuns, fmt.Sprintf("`diff` of %v", size), "diff", "plans")
			if err != nil {
				return err
			}
		}
		step := fmt.Sprintf("From %v to %v, times the ", sizes[0], sizes[1])
		b.atMost(step+"time", at[1].seconds.median()/at[0].seconds.median(), 11)
		b.atMost(step+"CPU", at[1].cpu.median()/at[0].cpu.median(), 11)
		b.atMost(step+"memory", at[1].megabytes.median()/at[0].megabytes.median(), 11)
	}
	return nil
}
