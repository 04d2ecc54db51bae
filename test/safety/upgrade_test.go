package safety

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const nextMinor = "1.35.1"

// backedLone and backedTrio have a place for backups.
var backedLone, backedTrio = kubeadmLone.backedUp(), kubeadmTrio.backedUp().workers(1)

func (p plan) backedUp() plan { return p.with(func(p *plan) { p.Backup = true }) }

// at gives all nodes a version, and the image that has it.
func (p plan) at(version string) plan {
	return p.with(func(p *plan) {
		p.Version, p.VoterImage, p.WorkerImage = version, imagePrefix+version, imagePrefix+version
	})
}

// votersAt leaves the workers as they were built.
func (p plan) votersAt(version string) plan {
	return p.at(version).with(func(p *plan) { p.WorkerVersion, p.WorkerImage = imageVersion, "" })
}

// vanish deletes VMs by hand, and lets their cluster notice.
func (w *world) vanish(names ...string) {
	for _, name := range names {
		must(w.cloud.DeleteServer(w.id(name)))
	}
	w.idle(0)
}

func TestALoneCtlplaneIsUpgradedInOrderUnderOneApproval(t *testing.T) {
	edge := backedLone.update("approved")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		refused := w.kube.api.refused
		w.push(edge.at(nextMinor))
		digest := held(t, w.sync(), "edge", planner.HoldApproval, imageVersion+" -> "+nextMinor)
		w.untouched(t)

		report := w.approve(digest)
		equal(t, "the steps", w.steps(), []string{
			"store backup for upgrade", "PUT configmaps/kubeadm-config",
			"POST servers edge-ctlplane-1", "store backup for voters", "DELETE servers/edge-ctlplane-0",
			"PATCH daemonsets/kube-proxy", "PATCH deployments/coredns", "PUT configmaps/kubeadm-config",
			"POST servers edge-worker-1", "DELETE servers/edge-worker-0",
		})
		equal(t, "the client's writes that were refused", w.kube.api.refused, refused)
		w.checkRest(report)
	})
}

func TestThreeVotersAreUpgradedUnderOneApproval(t *testing.T) {
	edge := backedTrio.update("approved")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		refused := w.kube.api.refused
		w.push(edge.at(nextMinor))
		w.checkRest(w.approve(held(t, w.diff(), "edge", planner.HoldApproval)))
		equal(t, "the client's writes that were refused", w.kube.api.refused, refused)
	})
}

// The virtual clock starts at midnight.
const noonWindow = `windows: [{start: "12:00", duration: "1h"}]`

func TestAnUpgradeWaitsForItsWindow(t *testing.T) {
	edge := backedLone.and(noonWindow)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.at(nextMinor))
		held(t, w.sync(), "edge", planner.HoldWindow)
		w.untouched(t)

		time.Sleep(12 * time.Hour)
		w.killedAt("DELETE servers/edge-ctlplane-0", edge.at(nextMinor))
		time.Sleep(time.Hour)
		w.written()
		held(t, w.sync(), "edge", planner.HoldWindow)
		equal(t, "the steps after the window's end", w.steps(), nil)

		time.Sleep(23 * time.Hour)
		w.checkRest(w.sync())
	})
}

func TestASkippedMinorAndADowngradeAreRefused(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		for version, way := range map[string]string{"1.36.0": "bring all ctlplanes to 1.35 first", "1.33.5": "stay with 1.34"} {
			w.push(backedLone.at(version))
			held(t, w.sync(), "edge", planner.HoldImmutable, way)
			w.untouched(t)
		}
		w.push(backedLone)
		w.checkRest(w.sync())
	})
}

func TestAnUpgradeIsUndoneUntilItsLastCtlplaneHasMoved(t *testing.T) {
	t.Parallel()
	for _, write := range []string{"PUT configmaps/kubeadm-config", "POST token of edge-ctlplane-1"} {
		t.Run(write, func(t *testing.T) {
			scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
				built := []string{w.id("edge-ctlplane-0"), w.id("edge-worker-0")}
				w.killedAt(write, backedLone.at(nextMinor))
				w.idle(0)
				w.push(backedLone)
				w.checkRest(w.sync())
				equal(t, "the VMs", []string{w.id("edge-ctlplane-0"), w.id("edge-worker-0")}, built)
			})
		})
	}
	t.Run("and no longer", func(t *testing.T) {
		scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
			w.killedAt("remove member edge-ctlplane-0", backedLone.at(nextMinor))
			w.written()
			w.push(backedLone)
			held(t, w.sync(), "edge", planner.HoldImmutable, "cannot go back")
			w.untouched(t)
			w.push(backedLone.at(nextMinor))
			w.checkRest(w.sync())
		})
	})
}

func TestTheNextUpgradeWaitsForTheLastCtlplane(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.killedAt("POST token of edge-ctlplane-1", kubeadmLone.at(nextMinor))
		w.push(kubeadmLone.at("1.36.0"))
		held(t, w.sync(), "edge", planner.HoldImmutable, "skips a minor")
		w.killedAt("DELETE servers/edge-ctlplane-0", kubeadmLone.at(nextMinor))
		w.push(kubeadmLone.at("1.36.0"))
		w.checkRest(w.sync())
	})
}

func TestAWorkerThatVanishesInAnUpgradeComesBack(t *testing.T) {
	t.Parallel()
	t.Run("before it", func(t *testing.T) {
		edge := kubeadmLone.update("approved")
		scenario(t, []plan{edge}, func(t *testing.T, w *world) {
			w.push(edge.at(nextMinor))
			w.vanish("edge-worker-0")
			digest := held(t, w.sync(), "edge", planner.HoldApproval, "can join only once all ctlplanes have that minor version")
			equal(t, "the steps", w.steps(), nil)
			w.checkRest(w.approve(digest))
		})
	})
	for moment, write := range map[string]string{"in the ctlplanes' turn": "POST token of edge-ctlplane-1", "after it": "DELETE servers/edge-ctlplane-0"} {
		t.Run(moment, func(t *testing.T) {
			scenario(t, []plan{kubeadmLone}, func(_ *testing.T, w *world) {
				w.killedAt(write, kubeadmLone.at(nextMinor))
				w.vanish("edge-worker-0")
				w.checkRest(w.sync())
			})
		})
	}
}

func TestAWorkerThatIsJoiningIsNotLetIntoTheNextMinor(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(_ *testing.T, w *world) {
		w.killedAt("POST servers edge-worker-1", kubeadmLone.workers(2))
		w.onSince[w.id("edge-worker-1")] = time.Now().Add(30 * time.Second) // It is slow to boot.
		w.push(kubeadmLone.workers(2).at(nextMinor))
		w.checkRest(w.sync())
	})
}

func TestWorkersMayLagButNoneOfThemIsMade(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		worker := w.id("edge-worker-0")
		w.push(kubeadmLone.votersAt(nextMinor))
		w.checkRest(w.sync())
		equal(t, "the worker", w.id("edge-worker-0"), worker)

		w.vanish("edge-worker-0")
		held(t, w.sync(), "edge", planner.HoldBlocked, "kubeadm joins only its own minor version")
		equal(t, "the steps", w.steps(), nil)
		w.push(kubeadmLone.at(nextMinor))
		w.checkRest(w.sync())
	})
}

func TestAnUpgradeThatRemovesAnAPIInUseNeedsApproval(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		w.useRemovedAPI("edge-ctlplane-0", "gadgets", "1.36")
		w.useRemovedAPI("edge-ctlplane-0", "widgets", "1.35")
		w.push(backedLone.at(nextMinor))
		digest := held(t, w.sync(), "edge", planner.HoldApproval, "used widgets.v1beta1.example.k8s.io, which")

		w.useRemovedAPI("edge-ctlplane-0", "gizmos", "1.35")
		digest = held(t, w.approve(digest), "edge", planner.HoldApproval, "gizmos")
		w.untouched(t)
		w.checkRest(w.approve(digest))
	})
}

func TestAChangeOfConfigRollsJustItsNodes(t *testing.T) {
	t.Parallel()
	const kubeadm = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: "
	everyNode, voters := []string{"edge-ctlplane-1", "edge-worker-1"}, []string{"edge-ctlplane-1", "edge-worker-0"}
	none := []string{"edge-ctlplane-0", "edge-worker-0"}
	for name, c := range map[string]struct {
		config string
		want   []string
		// word is what the nodes that were made, or else the cluster, must now have.
		word string
	}{
		"kubelet": {"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 200\n", everyNode, "maxPods: 200"},
		"join":    {kubeadm + "JoinConfiguration\nnodeRegistration: {imagePullPolicy: Never}\n", everyNode, ""},
		"cluster": {kubeadm + "ClusterConfiguration\napiServer: {extraArgs: [{name: audit-log-maxage, value: '7'}]}\n", voters, "audit-log-maxage"},
		"proxy":   {"apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nmode: nftables\n", none, "mode: nftables"},
		"dns":     {kubeadm + "ClusterConfiguration\ndns: {imageTag: v1.12.4}\n", none, "coredns v1.12.4"},
		"init":    {kubeadm + "InitConfiguration\nnodeRegistration: {imagePullPolicy: Never}\n", none, ""},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
				w.build(kubeadmLone.with(func(p *plan) { p.Config = c.config }))
				equal(t, "the nodes", w.servers("edge-"), c.want)
				live := w.kube.api.settings()
				mentions(t, live.cluster+live.kubelet+live.proxy+"coredns "+w.kube.api.dnsTag(), c.word)
				for _, name := range slices.DeleteFunc(slices.Clone(c.want), func(name string) bool { return slices.Contains(none, name) }) {
					read := w.kube.joiners[w.id(name)].settings
					mentions(t, read.cluster+read.kubelet, c.word)
				}
				w.checkRest(w.sync())
			})
		})
	}
}

func TestCertificatesAreRenewedByReplacement(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	t.Run("in a window", func(t *testing.T) {
		scenario(t, []plan{backedLone.and(noonWindow)}, func(t *testing.T, w *world) {
			time.Sleep(334 * day)
			w.checkRest(w.sync())
			time.Sleep(2 * day)
			held(t, w.sync(), "edge", planner.HoldWindow, "certificates")
			w.untouched(t)
			time.Sleep(12 * time.Hour)
			w.checkRest(w.sync())
			equal(t, "the nodes", w.servers("edge-"), []string{"edge-ctlplane-1", "edge-worker-0"})
		})
	})
	for _, update := range []string{"approved", "onCreate"} {
		t.Run("with update "+update, func(t *testing.T) {
			scenario(t, []plan{kubeadmLone.update(update)}, func(t *testing.T, w *world) {
				time.Sleep(336 * day)
				digest := held(t, w.sync(), "edge", planner.HoldApproval, "certificates")
				w.untouched(t)
				w.checkRest(w.approve(digest))
				equal(t, "the nodes", w.servers("edge-"), []string{"edge-ctlplane-1", "edge-worker-0"})
			})
		})
	}
}

func TestAStoreThatIsDownMakesOnlyItsChangeWait(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]plan{"an upgrade": backedLone.votersAt(nextMinor), "a new voter": backedLone.newVoterImage()} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
				mend := w.breakStore()
				w.vanish("edge-worker-0")
				daemon := w.newProcess(reconcile.Options{}).serve(w.push(next))
				time.Sleep(time.Minute)
				mentions(t, strings.Join(clusterOf(t, daemon.engine.Report(), "edge").Failures, "\n"), "backup")
				equal(t, "the steps", w.steps(), []string{"POST servers edge-worker-0"})
				equal(t, "the ready workers", w.look().readyWorkers("edge"), 1)

				mend()
				time.Sleep(4 * time.Minute)
				w.checkRest(daemon.engine.Report())
			})
		})
	}
}

func TestAnImageWithAnotherKubeadmStopsAnUpgradeUntilItIsMended(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		w.push(backedLone.with(func(p *plan) { p.Version = nextMinor }))
		held(t, w.sync(), "edge", planner.HoldFailed, "this image has kubeadm "+imageVersion)
		w.push(backedLone.at(nextMinor))
		w.checkRest(w.sync())
	})
}

func TestAnUpgradeGoesOnWithoutItsRecord(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.killedAt("DELETE servers/edge-ctlplane-0", kubeadmLone.at(nextMinor))
		w.loseRecord()
		w.checkRest(w.approve(held(t, w.sync(), "edge", planner.HoldNoRecord)))
	})
}

func (w *world) loseRecord() {
	for _, id := range w.recordImages() {
		w.person().deleteImage(id)
	}
}

func TestNewSettingsWaitForTheApprovalOfTheirNodes(t *testing.T) {
	edge := kubeadmLone.update("approved")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.with(func(p *plan) {
			p.Config = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 200\n"
		}))
		digest := held(t, w.sync(), "edge", planner.HoldApproval, "KubeletConfiguration")
		w.untouched(t)
		w.checkRest(w.approve(digest))
		mentions(t, w.kube.api.settings().kubelet, "maxPods: 200")
	})
}
