package reconcile_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	rootFile = `fleet: {name: "acme", budget: fleet: 2}
cluster: [string]: {machine: {image: "rhcos", flavor: "m1.large"}, ready: "running", nodes: ctlplane: replicas: 1}
`
	eastSite = `site: east: openstack: cloud: "sandbox"` + "\n"
	broken   = "{"
	// driftPass is longer than the interval of store.serve.
	driftPass = 13 * time.Hour
)

var tree = map[string]string{
	"fleet.cue":          rootFile + eastSite,
	"dev/plan.cue":       `cluster: dev: {site: "east", nodes: worker: replicas: 1}`,
	"prod/shared.cue":    "",
	"prod/shop/plan.cue": `cluster: shop: {site: "east", nodes: worker: replicas: 1}`,
}

// pushed returns the revision after another, which has the tree with some files replaced.
func (s *store) pushed(last reconcile.Revision, edits map[string]string) reconcile.Revision {
	files := fstest.MapFS{}
	for _, texts := range []map[string]string{tree, edits} {
		for name, text := range texts {
			files[name] = &fstest.MapFile{Data: []byte("package plans\n" + text)}
		}
	}
	fleet := new(load.Loader).Load(s.t.Context(), load.Source{FS: files, Dir: "."})
	if invalid := slices.Contains(slices.Collect(maps.Values(edits)), broken); invalid == fleet.Whole {
		s.t.Fatalf("the problems are %v", fleet.Problems)
	}
	return reconcile.Revision{Fleet: fleet, Number: last.Number + 1, Commit: strings.Repeat("a", last.Number+1), History: straight{}}.After(last)
}

// straight is a history without a branch.
type straight struct{}

func (straight) Contains(string) (bool, error) { return true, nil }
func (straight) Precedes(string) (bool, error) { return false, nil }

func (d *daemon) cluster(name string, after time.Duration) reconcile.ClusterReport {
	time.Sleep(after)
	synctest.Wait()
	clusters := d.Report().Clusters
	return clusters[slices.IndexFunc(clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == name })]
}

func heldAs(c reconcile.ClusterReport, code planner.HoldCode) bool {
	return !c.Active() && slices.ContainsFunc(c.Actions, func(a planner.Action) bool { return a.Hold.Code == code })
}

func TestABrokenFileLeavesTheClustersBelowItObservedAndUnwritten(t *testing.T) {
	ownSite := map[string]string{"fleet.cue": rootFile, "prod/shared.cue": eastSite, "dev/plan.cue": ""}
	for name, test := range map[string]struct {
		good map[string]string
		file string
	}{
		"the root":                   {file: "fleet.cue"},
		"a folder in between":        {file: "prod/shared.cue"},
		"a folder with its own site": {good: ownSite, file: "prod/shared.cue"},
	} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(s *store) {
				good := s.pushed(reconcile.Revision{}, test.good)
				d := s.serve(good, reconcile.Options{})
				d.cluster("shop", time.Hour)
				edits := map[string]string{}
				maps.Copy(edits, test.good)
				edits[test.file] = broken
				bad := s.pushed(s.pushed(good, edits), edits)
				s.cloud.ResetRequests()
				d.revisions <- bad
				if c := d.cluster("shop", time.Minute); !c.Observed || c.Converged() || c.Commit != good.Commit || !strings.Contains(c.Invalid, "commit a:") {
					s.t.Errorf("at rest, the report has %+v", c)
				}
				if err := s.cloud.DeleteServer("shop-worker-0"); err != nil {
					s.t.Fatal(err)
				}
				if c := d.cluster("shop", driftPass); c.Quorum.Ready != 1 || !heldAs(c, planner.HoldInvalid) {
					s.t.Errorf("without a node, the report has %+v", c)
				}
				d.stop()
				d = s.serve(bad, reconcile.Options{})
				if c := d.cluster("shop", time.Minute); c.Quorum.Ready != 1 || !heldAs(c, planner.HoldInvalid) {
					s.t.Errorf("after a start on the error, the report has %+v", c)
				}
				if writes := s.cloud.Writes(); len(writes) > 0 {
					s.t.Errorf("the writes are %v", writes)
				}
				mended := s.pushed(bad, test.good)
				d.revisions <- mended
				if c := d.cluster("shop", time.Hour); !c.Converged() || c.Commit != mended.Commit || !slices.ContainsFunc(s.cloud.Servers(), isShopWorker) {
					s.t.Errorf("once mended, the report has %+v", c)
				}
			})
		})
	}
}

func TestALastValidPlanDoesNotTellWhatTheChangeDeletes(t *testing.T) {
	for name, test := range map[string]struct {
		dev, cluster string
		held         planner.HoldCode
	}{
		"scale-up goes on": {dev: `cluster: dev: {site: "east", nodes: worker: replicas: 2}`, cluster: "dev"},
		"the budget":       {dev: `cluster: dev: {site: "east", nodes: worker: replicas: 0}`, cluster: "dev", held: planner.HoldUnknown},
		"a rename":         {dev: `cluster: dev2: site: "east"`, cluster: "dev2", held: planner.HoldUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(s *store) {
				good := s.pushed(reconcile.Revision{}, nil)
				d := s.serve(good, reconcile.Options{})
				d.cluster("dev", time.Hour)
				d.revisions <- s.pushed(good, map[string]string{"prod/shared.cue": broken, "dev/plan.cue": test.dev})
				if c := d.cluster(test.cluster, time.Hour); test.held == "" && !c.Converged() || test.held != "" && !heldAs(c, test.held) {
					s.t.Errorf("the report has %+v", c)
				}
			})
		})
	}
}

func TestAnErrorStopsTheWritesUnderWay(t *testing.T) {
	withStore(t, func(s *store) {
		good := s.pushed(reconcile.Revision{}, nil)
		s.cloud.Intercept(sandbox.Always("POST .*/ports", sandbox.Fault{Delay: 10 * time.Second}))
		d := s.serve(good, reconcile.Options{})
		d.cluster("shop", 5*time.Second)
		d.revisions <- s.pushed(good, map[string]string{"fleet.cue": broken})
		if c := d.cluster("shop", time.Hour); !heldAs(c, planner.HoldInvalid) || len(s.cloud.Servers()) > 0 {
			s.t.Errorf("the report has %+v", c)
		}
	})
}

func TestBackupsGoOnByALastValidPlanThatWasInForce(t *testing.T) {
	withStore(t, func(s *store) {
		backedUp := func(last reconcile.Revision, edits map[string]string) reconcile.Revision {
			revision := s.pushed(last, edits)
			revision.Fleet.Cluster("shop").Backup = &schema.Backup{Every: every, Keep: 1}
			return revision
		}
		good := backedUp(reconcile.Revision{}, nil)
		d := s.serve(good, reconcile.Options{})
		s.after(time.Hour, "backups", &s.taken, 1)
		d.revisions <- s.pushed(good, map[string]string{"fleet.cue": broken})
		s.after(every, "backups", &s.taken, 2)
		s.after(0, "backups that prune", &s.pruning, 1)
		d.stop()

		neverSynced := backedUp(good, map[string]string{"prod/shop/plan.cue": `cluster: shop: site: "east"`})
		s.serve(s.pushed(neverSynced, map[string]string{"fleet.cue": broken}), reconcile.Options{})
		s.after(2*every, "tries by a plan that the record does not name", &s.tries, 2)
	})
}

func TestAReportSaysWhichClustersWerePlannedForItsRevision(t *testing.T) {
	withStore(t, func(s *store) {
		first := s.pushed(reconcile.Revision{}, nil)
		d := s.serve(first, reconcile.Options{})
		d.cluster("dev", time.Hour)
		s.cloud.Intercept(sandbox.Always("GET", sandbox.Fault{Delay: time.Second}))
		second := s.pushed(first, map[string]string{"dev/plan.cue": `cluster: dev: {site: "east", nodes: worker: replicas: 2}`})
		d.revisions <- second
		if c := d.cluster("dev", 0); d.Report().Revision != second.Number || c.UpToDate || c.Commit != first.Commit {
			s.t.Errorf("before the site has answered, the report has %+v", c)
		}
		if c := d.cluster("dev", time.Hour); !c.UpToDate || c.Commit != second.Commit {
			s.t.Errorf("afterwards, the report has %+v", c)
		}
	})
}

func isShopWorker(server sandbox.Server) bool { return server.Name == "shop-worker-0" }
