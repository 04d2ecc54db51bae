// Bench measures the planctl binary, on the sandbox and beside its peers on the OpenStack lab,
// and prints a table. It runs on Linux. docs/reference/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A bench is one run of the benchmark.
type bench struct {
	table
	planctl, providers, clouds string
	rows, peers                []string
	runs, shortRuns            int
	clusters, setSize          int
	nodes, parallelism         int
	dir                        string
	// fleets holds those that have been built, as that takes longer than any row.
	fleets map[fleetSize]*fleet
}

var (
	sandboxRows = []string{"version", "validate", "idle", "push", "growth", "stuck"}
	labRows     = []string{"create", "check", "add", "teardown"}
	allPeers    = []string{"floor", "tofu", "heat"}
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal gives up on cleaning the lab.
	run := runBench
	if len(os.Args) > 1 && os.Args[1] == clientArgument {
		run = runClient
	}
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func runBench(ctx context.Context) error {
	b, err := parseFlags()
	if err != nil {
		return err
	}
	b.dir, err = os.MkdirTemp("", "planctl-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	// What has been measured is printed even if a later row fails.
	defer func() { fmt.Print(b.String()) }()
	wantsLab := slices.ContainsFunc(labRows, b.wants)
	if wantsLab {
		if err := b.checkLab(); err != nil {
			return fmt.Errorf("%w; or leave the lab out with -rows sandbox", err)
		}
	}
	if err := b.sandbox(ctx); err != nil || !wantsLab {
		return err
	}
	return b.lab(ctx)
}

func parseFlags() (b *bench, err error) {
	b = &bench{fleets: map[fleetSize]*fleet{}}
	rows := flag.String("rows", "sandbox,lab", fmt.Sprintf("what to measure: sandbox or some of %v, and lab or some of %v", sandboxRows, labRows))
	peers := flag.String("peers", strings.Join(allPeers, ","), "what runs beside planctl on the lab")
	flag.IntVar(&b.runs, "runs", 3, "runs of a long row")
	flag.IntVar(&b.shortRuns, "short-runs", 5, "runs of a short row")
	flag.IntVar(&b.clusters, "clusters", 1000, "clusters of 10 nodes in the sandbox's fleet")
	flag.IntVar(&b.setSize, "cluster-nodes", 1000, "nodes of the sandbox's one large cluster")
	flag.IntVar(&b.nodes, "nodes", 100, "nodes on the lab")
	flag.IntVar(&b.parallelism, "parallelism", 16, "writes at once on the lab, for each tool")
	flag.StringVar(&b.planctl, "planctl", "bin/planctl", "the binary")
	flag.StringVar(&b.providers, "tofu-providers", "bin", "the folder with terraform-provider-openstack")
	flag.StringVar(&b.clouds, "clouds", "/tmp/openstack-lab/clouds.yaml", "the lab's clouds.yaml")
	flag.Parse()

	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	b.peers = split(*peers)
	b.rows = split(strings.NewReplacer("sandbox", strings.Join(sandboxRows, ","), "lab", strings.Join(labRows, ",")).Replace(*rows))
	if min(len(b.rows), b.runs, b.shortRuns, b.parallelism) < 1 || b.clusters < 10 || b.setSize < 30 || b.nodes < 2 || flag.NArg() > 0 {
		return nil, errors.New("give flags only, with at least 1 row, 1 run, 1 -parallelism, 10 -clusters, 30 -cluster-nodes and 2 -nodes")
	}
	b.planctl, err = filepath.Abs(b.planctl)
	if err != nil {
		return nil, err
	}
	b.providers, err = filepath.Abs(b.providers)
	return b, cmp.Or(err, onlyOf(b.rows, slices.Concat(sandboxRows, labRows)), onlyOf(b.peers, allPeers))
}

func onlyOf(names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func (b *bench) wants(row string) bool { return slices.Contains(b.rows, row) }

// write writes a file, and the folders that it is in.
func write(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(text), 0o600)
}
