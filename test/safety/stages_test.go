package safety

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const soakTime = 10 * time.Minute

var (
	// The names sort against the order of the stages, so that only those can keep it.
	try  = plan{Name: "try", Stage: "dev", Workers: 1}
	shop = plan{Name: "shop", Stage: "prod", Workers: 1}

	ordered = rules{Stages: []stage{{Name: "dev"}, {Name: "prod"}}}
	soaked  = rules{Stages: []stage{{Name: "dev"}, {Name: "prod", Soak: soakTime}}}
)

func (p plan) in(stage string) plan   { return p.with(func(p *plan) { p.Stage = stage }) }
func (p plan) named(name string) plan { return p.with(func(p *plan) { p.Name = name }) }
func (p plan) inWest() plan           { return p.with(func(p *plan) { p.Site = "west" }) }
func (p plan) newWorkerFlavor() plan  { return p.with(func(p *plan) { p.WorkerFlavor = "m1.xlarge" }) }

func (r rules) with(edit func(*rules)) rules {
	edit(&r)
	return r
}

func (w *world) liftWestsQuotas() {
	for _, quota := range []string{"instances", "cores", "ram", "server_group_members"} {
		w.cloud.SetQuota(sandbox.SmallProject, quota, -1)
	}
}

// stagedScenario runs a test in a world whose clusters have long been healthy, so that no soak counts from their creation.
func stagedScenario(t *testing.T, r rules, plans []plan, test func(*testing.T, *world)) {
	t.Helper()
	scenario(t, nil, func(t *testing.T, w *world) {
		w.liftWestsQuotas()
		w.commit(repository{Rules: r, Plans: plans})
		w.build(plans...)
		w.written()
		time.Sleep(2 * soakTime)
		test(t, w)
	})
}

// rolled takes the writes, and names the clusters whose VMs they have changed, in order.
func (w *world) rolled() (clusters []string) {
	for _, write := range w.vmWrites() {
		if node, isCreate := strings.CutPrefix(write, "POST servers "); isCreate {
			cluster, _, _ := strings.Cut(node, "-")
			clusters = append(clusters, cluster)
		}
	}
	return slices.Compact(clusters)
}

func (w *world) syncOnly(cluster string) reconcile.Report {
	return w.newProcess(reconcile.Options{Only: reconcile.Named(cluster)}).sync(w.head()).wait()
}

func TestAnEarlierClusterInDoubtHoldsTheLaterStages(t *testing.T) {
	t.Parallel()
	try := try.inWest()
	for name, c := range map[string]struct {
		plan    plan
		trouble func(*world)
		words   string
	}{
		"failed":       {plan: try.brokenWorkers(), words: "try is held"},
		"window":       {plan: try.newWorkerImage().and(noonWindow), words: "try has changes"},
		"approval":     {plan: try.newWorkerImage().update("approved"), words: "try is held"},
		"no such part": {plan: try.with(func(p *plan) { p.WorkerImage = "misspelt" }), words: "try has an error"},
		"invalid plan": {plan: try.and("flavour: 1"), words: "fix the errors"},
		"site down":    {try, func(w *world) { w.westDown.Store(true) }, "try is unknown"},
		"unhealthy":    {try, func(w *world) { w.sicken(true, "try-worker-0") }, "try-worker-0"},
		"half stopped": {try, func(w *world) { must(w.cloud.StopServer("try-worker-0")) }, "try-worker-0"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "site down" {
				longOnly(t)
			}
			stagedScenario(t, ordered, []plan{try, shop}, func(t *testing.T, w *world) {
				if c.trouble != nil {
					w.meddle(func() { c.trouble(w) })
					time.Sleep(time.Minute)
				}
				w.push(c.plan, shop.newWorkerImage())
				held(t, w.sync(), "shop", planner.HoldStage, c.words)
				held(t, w.syncOnly("shop"), "shop", planner.HoldStage, c.words)
				equal(t, "the servers", w.servers("shop-worker"), []string{"shop-worker-0"})
			})
		})
	}
}

func TestAStageSkipsWhatIsPausedOrStopped(t *testing.T) {
	t.Parallel()
	try := try.inWest()
	for name, setAside := range map[string]func(*world, *repository){
		"paused":      func(_ *world, r *repository) { r.Plans[0].Paused = true },
		"paused site": func(_ *world, r *repository) { r.Rules.WestPaused = true },
		"stopped": func(w *world, _ *repository) {
			for _, node := range w.servers("try-") {
				must(w.cloud.StopServer(node))
			}
			time.Sleep(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			longOnly(t)
			stagedScenario(t, soaked, []plan{try, shop}, func(t *testing.T, w *world) {
				r := repository{Rules: soaked, Plans: []plan{try.newWorkerImage(), shop.newWorkerImage()}}
				w.meddle(func() { setAside(w, &r) })
				w.commit(r)
				mentions(t, strings.Join(clusterOf(t, w.diff(), "shop").Notes, "\n"), "does not wait for every earlier cluster: try is")
				equal(t, "whether shop has converged", clusterOf(t, w.sync(), "shop").Converged(), true)
				equal(t, "the clusters that rolled", w.rolled(), []string{"shop"})
			})
		})
	}
}

func TestScaleUpAndRepairWaitForNoStage(t *testing.T) {
	longOnly(t)
	shop := shop.and(repairsSoon)
	stagedScenario(t, soaked, []plan{try, shop}, func(t *testing.T, w *world) {
		w.push(try.brokenWorkers(), shop.workers(3).newWorkerImage())
		held(t, w.sync(), "shop", planner.HoldStage)
		equal(t, "the servers", len(w.servers("shop-worker")), 3)

		w.written()
		w.vanish("shop-worker-1")
		w.sync()
		equal(t, "the writes for a vanished node", w.vmWrites(), []string{"POST servers shop-worker-1"})

		// It is outdated too, and the rollout that would replace it is not coming.
		w.sicken(true, "shop-worker-0")
		w.serve()
		time.Sleep(5 * time.Minute)
		equal(t, "the writes for a sick node", w.vmWrites(), []string{"DELETE servers/shop-worker-0", "POST servers shop-worker-0"})
	})
}

func TestAChangePushedInMidRolloutStartsAtTheFirstStage(t *testing.T) {
	longOnly(t)
	shop := shop.workers(2)
	stagedScenario(t, soaked, []plan{try, shop}, func(t *testing.T, w *world) {
		w.push(try.newWorkerImage(), shop.newWorkerImage())
		w.sync()
		time.Sleep(soakTime + time.Minute)
		w.killedAt("DELETE servers/shop-worker-1", try.newWorkerImage(), shop.newWorkerImage())
		w.written()

		w.push(try.newWorkerImage().newWorkerFlavor(), shop.newWorkerImage().newWorkerFlavor())
		held(t, w.sync(), "shop", planner.HoldSoak)
		equal(t, "the clusters that rolled", w.rolled(), []string{"try"})
		time.Sleep(soakTime + time.Minute)
		w.checkRest(w.sync())
	})
}

func TestAnAdmittedChangeEndsThoughAnEarlierStageFallsIll(t *testing.T) {
	longOnly(t)
	shop := shop.workers(2)
	stagedScenario(t, ordered, []plan{try, shop}, func(t *testing.T, w *world) {
		w.killedAt("POST servers shop-worker-2", try.newWorkerImage(), shop.newWorkerImage())
		w.meddle(func() { w.sicken(true, "try-worker-1") })
		time.Sleep(time.Minute)
		equal(t, "whether shop has converged", clusterOf(t, w.sync(), "shop").Converged(), true)
	})
}

func TestARevertHealsAStageThoughAnEarlierOneIsHeld(t *testing.T) {
	longOnly(t)
	stagedScenario(t, soaked, []plan{try, shop}, func(t *testing.T, w *world) {
		w.push(try.newWorkerImage(), shop.newWorkerImage())
		w.sync()
		time.Sleep(soakTime + time.Minute)
		w.checkRest(w.sync())

		w.push(try.update("approved"), shop)
		held(t, w.sync(), "shop", planner.HoldStage)
		w.meddle(func() { w.sicken(true, "shop-worker-1") })
		equal(t, "whether shop has converged", clusterOf(t, w.sync(), "shop").Converged(), true)
		equal(t, "the clusters that rolled", w.rolled(), []string{"shop"})
	})
}

func TestAStageRollsAsManyClustersAtOnceAsItSays(t *testing.T) {
	longOnly(t)
	r := rules{Stages: []stage{{Name: "dev"}, {Name: "prod", Concurrent: 2}}}
	a, b := shop.named("a"), shop.named("b")
	stagedScenario(t, r, []plan{try, a, b, shop}, func(t *testing.T, w *world) {
		w.push(try, a.brokenWorkers(), b.brokenWorkers(), shop.brokenWorkers())
		held(t, w.sync(), "shop", planner.HoldRollout, "a, b")
		equal(t, "the clusters that rolled", slices.Sorted(slices.Values(w.rolled())), []string{"a", "b"})

		// The turns that prod keeps do not keep a fix from dev.
		w.push(try.newWorkerImage(), a.brokenWorkers(), b.brokenWorkers(), shop.brokenWorkers())
		equal(t, "whether try has converged", clusterOf(t, w.sync(), "try").Converged(), true)
		w.push(try.newWorkerImage(), a.newWorkerImage(), b.newWorkerImage(), shop.newWorkerImage())
		w.checkRest(w.sync())
	})
}

func TestEachKindOfDisruptionObeysStages(t *testing.T) {
	t.Parallel()
	configured := func(config string) plan { return kubeadmLone.with(func(p *plan) { p.Config = config }) }
	for name, change := range map[string][2]plan{
		"kubeadm upgrade":   {backedLone, backedLone.at(nextMinor)},
		"OpenShift upgrade": {shiftTrio, shiftTrio.asking(nextRelease)},
		"kubelet settings":  {kubeadmLone, configured("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 200\n")},
		"proxy settings":    {kubeadmLone, configured("apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nmode: nftables\n")},
		"voter resize":      {trio, trio.newVoterFlavor()},
	} {
		t.Run(name, func(t *testing.T) {
			longOnly(t)
			from, to := change[0].in("prod"), change[1].in("prod")
			stagedScenario(t, soaked, []plan{try, from}, func(t *testing.T, w *world) {
				w.push(try.newWorkerImage().update("approved"), to)
				held(t, w.sync(), "edge", planner.HoldStage, "try")
				w.push(try.newWorkerImage(), to)
				held(t, w.sync(), "edge", planner.HoldSoak, "try")
				equal(t, "the writes for edge", slices.DeleteFunc(w.written(), func(write string) bool {
					// Only a joining node reads these, and a scale-up or a repair needs them.
					forJoins := write == "PUT configmaps/kubeadm-config" || write == "PUT configmaps/kubelet-config"
					return strings.Contains(write, "try-") || forJoins && to.Config != ""
				}), []string{})
				time.Sleep(soakTime + time.Minute)
				w.checkRest(w.sync())
			})
		})

		t.Run(name+" in the first stage", func(t *testing.T) {
			longOnly(t)
			from, to := change[0].in("dev"), change[1].in("dev")
			stagedScenario(t, soaked, []plan{from, shop}, func(t *testing.T, w *world) {
				w.push(to, shop.newWorkerImage())
				report := w.sync()
				equal(t, "whether edge has converged", clusterOf(t, report, "edge").Converged(), true)
				held(t, report, "shop", planner.HoldSoak, "edge")
				time.Sleep(soakTime + time.Minute)
				w.checkRest(w.sync())
			})
		})
	}
}

func TestWithoutStagesNoClusterOvertakesAnEarlierName(t *testing.T) {
	dev, prod := plan{Name: "dev", Workers: 1}.and(noonWindow), plan{Name: "prod", Workers: 1}
	scenario(t, []plan{dev, prod}, func(t *testing.T, w *world) {
		w.push(dev.newWorkerImage(), prod.newWorkerImage())
		held(t, w.sync(), "prod", planner.HoldRollout, "dev")
		held(t, w.syncOnly("prod"), "prod", planner.HoldRollout, "dev")
		w.untouched(t)

		time.Sleep(12 * time.Hour)
		equal(t, "converged", w.sync().Converged(), true)
		equal(t, "the clusters that rolled", w.rolled(), []string{"dev", "prod"})

		// Another change is not in that line.
		time.Sleep(time.Hour)
		w.push(dev, prod.newWorkerImage().newWorkerFlavor())
		held(t, w.sync(), "dev", planner.HoldWindow)
		equal(t, "the clusters that rolled", w.rolled(), []string{"prod"})
	})
}

func TestWithoutStagesAFailedRolloutAndAnEarlierNameDoNotWaitForEachOther(t *testing.T) {
	longOnly(t)
	dev, prod := plan{Name: "dev", Workers: 1}, plan{Name: "prod", Workers: 1}
	scenario(t, []plan{dev, prod}, func(t *testing.T, w *world) {
		w.killedAt("POST servers prod-worker-1", dev, prod.newWorkerImage())
		w.sicken(true, "prod-worker-0", "prod-worker-1")
		time.Sleep(5 * time.Minute)
		w.sync()

		w.push(dev.newWorkerFlavor(), prod.newWorkerFlavor())
		w.checkRest(w.sync())
	})
}
