package safety

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

var (
	// kubeadmLone has one ctlplane and a worker, and kubeadmTrio two ctlplanes, an arbiter and two workers.
	kubeadmLone = plan{Kubeadm: true, Workers: 1}
	kubeadmTrio = plan{Kubeadm: true, Ctlplanes: 2, Arbiter: true, Workers: 2}
)

func (p plan) sharedKeys() plan   { return p.with(func(p *plan) { p.SharedKeys = true }) }
func (p plan) brokenVoters() plan { return p.with(func(p *plan) { p.VoterFlavor = brokenFlavor }) }

func (w *world) syncWith(key *secrets.Key) reconcile.Report {
	revision := w.head()
	revision.AgeKey = key
	return w.newProcess(reconcile.Options{}).sync(revision).wait()
}

// idle lets the guests go as far as they can without planctl, and then lets time pass.
func (w *world) idle(d time.Duration) {
	for range 20 {
		time.Sleep(time.Second)
		w.look()
	}
	time.Sleep(d)
}

func (w *world) recordImages() (ids []string) {
	for _, item := range w.cloud.Inventory() {
		if strings.HasPrefix(item.Name, "planctl-record.") {
			ids = append(ids, item.ID)
		}
	}
	return ids
}

func (p person) deleteImage(id string) { p.send(http.MethodDelete, "/image/v2/images/"+id, "") }

// editImage changes one property of an image.
func (p person) editImage(id, property string, edit func(string) string) {
	var image map[string]json.RawMessage
	var value string
	must(json.Unmarshal(p.send(http.MethodGet, "/image/v2/images/"+id, "").Body.Bytes(), &image))
	must(json.Unmarshal(image[property], &value))
	p.send(http.MethodPatch, "/image/v2/images/"+id, fmt.Sprintf(`[{"op": "replace", "path": "/%s", "value": %q}]`, property, edit(value)))
}

func TestKubeadmBuildsNothingWithoutAnAgeKey(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.push(kubeadmLone)
		held(t, w.syncWith(nil), "edge", planner.HoldKeys, "--age-key")
		equal(t, "what the cloud holds", w.inventory(), map[string]int{})
	})
}

func TestKubeadmHoldsWithoutItsKeys(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.push(kubeadmLone.workers(2))
		holds := func(key *secrets.Key, words string) {
			t.Helper()
			held(t, w.syncWith(key), "edge", planner.HoldKeys, words)
			w.untouched(t)
		}
		holds(nil, "--age-key")
		holds(otherKey(), "sealed for another age key")

		// Whoever knows the public key can seal for it.
		stranger := clusterkeys.Keyring{AgeKey: otherKey(), Fleet: "acme", Cluster: "edge", Recipients: slices.Concat(ownKey().Recipients(), otherKey().Recipients())}
		swapped, err := stranger.Seal(clusterkeys.New(), nil)
		must(err)
		var original string
		w.person().editImage(w.keysObjects()[0], "planctl_keys", func(sealed string) string { original = sealed; return swapped })
		holds(ownKey(), "their hash differs")
		hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
		w.person().editImage(w.recordImages()[0], "planctl_record", func(text string) string {
			record, err := providers.DecodeRecord([]byte(text))
			must(err)
			equal(t, "the record's hash", record.Keys.Hash, hash(original))
			record.Keys.Hash = hash(swapped)
			encoded, err := record.Encode()
			must(err)
			return string(encoded)
		})
		holds(ownKey(), "were not sealed for this cluster by this age key")

		w.person().deleteImage(w.keysObjects()[0])
		holds(ownKey(), "are missing from the site")
		w.person().deleteImage(w.recordImages()[0])
		holds(ownKey(), "never made again")
	})
}

func TestKubeadmFindsItsKeysWithoutItsRecord(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		keys := w.keysObjects()
		w.person().deleteImage(w.recordImages()[0])
		w.push(kubeadmLone.workers(2))
		digest := held(t, w.sync(), "edge", planner.HoldNoRecord)
		w.untouched(t)
		w.checkRest(w.approve(digest))
		equal(t, "the keys", w.keysObjects(), keys)
	})
}

func TestKubeadmsKeysServeAFurtherRecipient(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(_ *testing.T, w *world) {
		w.build(kubeadmLone.sharedKeys())
		w.push(kubeadmLone.sharedKeys().workers(2))
		w.checkRest(w.syncWith(otherKey()))
	})
}

func TestAFailedJoinSaysWhyAndIsMended(t *testing.T) {
	t.Parallel()
	three := kubeadmLone.with(func(p *plan) { p.Ctlplanes = 3 })
	for name, c := range map[string]struct {
		from           []plan
		broken, mended plan
		cause          string
	}{
		"worker":        {nil, kubeadmLone.brokenWorkers(), kubeadmLone, "too few CPUs"},
		"init":          {nil, kubeadmLone.brokenVoters(), kubeadmLone, "too few CPUs"},
		"version":       {nil, kubeadmLone.with(func(p *plan) { p.Version = "1.34.2" }), kubeadmLone, "this image has kubeadm " + imageVersion},
		"further voter": {[]plan{kubeadmLone}, three.brokenVoters().update("onCreate"), three, "too few CPUs"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, c.from, func(t *testing.T, w *world) {
				w.push(c.broken)
				began := time.Now()
				held(t, w.sync(), "edge", planner.HoldFailed, c.cause)
				if took := time.Since(began); took > 2*time.Minute {
					t.Errorf("the sync took %s", took)
				}
				w.push(c.mended)
				w.checkRest(w.sync())
			})
		})
	}
}

func TestKubeadmGoesOnAfterADay(t *testing.T) {
	t.Parallel()
	for _, write := range []string{"POST servers edge-ctlplane-0", "POST servers edge-ctlplane-1", "POST secrets/kubeadm-certs", "POST token of edge-ctlplane-1"} {
		t.Run(write, func(t *testing.T) {
			scenario(t, nil, func(_ *testing.T, w *world) {
				w.killedAt(write, kubeadmTrio)
				w.idle(24 * time.Hour)
				w.checkRest(w.sync())
			})
		})
	}
}

func TestAnExpiredTokenIsIssuedAgain(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.killedAt("POST servers edge-worker-1", kubeadmLone.workers(2))
		w.onSince[w.id("edge-worker-1")] = time.Now().Add(2 * time.Hour) // It is slow to boot.
		w.killedAt("POST token of edge-worker-1", kubeadmLone.workers(2))
		time.Sleep(24 * time.Hour)
		w.written()
		report := w.sync()
		equal(t, "the tokens issued", countOf(w.written(), "POST token of edge-worker-1"), 1)
		w.checkRest(report)
	})
}

func TestAFirstCtlplaneIsMadeAgainOnlyUntilItsCAsAreCollected(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.killedAt("POST servers edge-ctlplane-0", kubeadmLone)
		w.idle(time.Minute)
		must(w.cloud.DeleteServer(w.id("edge-ctlplane-0")))
		w.idle(0)
		w.checkRest(w.sync())

		must(w.cloud.DeleteServer(w.id("edge-ctlplane-0")))
		w.idle(0)
		held(t, w.sync(), "edge", planner.HoldQuorum, "the only voter is gone")
		equal(t, "the writes", w.vmWrites(), nil)
	})
}

func TestKubeadmAfterACancelledTeardown(t *testing.T) {
	t.Parallel()
	t.Run("with its nodes", func(t *testing.T) {
		scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
			keys, first := w.keysObjects(), w.id("edge-ctlplane-0")
			p := w.newProcess(reconcile.Options{})
			p.faultAt = func(write string) fault {
				if strings.Contains(write, "planctl-record") {
					return ""
				}
				return killBefore
			}
			p.sync(w.push(kubeadmLone.absent())).wait()
			w.push(kubeadmLone)
			w.checkRest(w.sync())
			equal(t, "the keys and the ctlplane", append(w.keysObjects(), w.id("edge-ctlplane-0")), append(keys, first))
		})
	})
	t.Run("with only its keys", func(t *testing.T) {
		scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
			p := w.newProcess(reconcile.Options{})
			p.faultAt = faultOn("DELETE images/planctl-keys.acme.edge", killBefore)
			p.sync(w.push(kubeadmLone.absent())).wait()
			w.idle(time.Minute)
			w.push(kubeadmLone)
			w.checkRest(w.approve(held(t, w.sync(), "edge", planner.HoldApproval, "an earlier cluster of this name")))
		})
	})
}

func TestWhatKubeadmHasFixedIsHeld(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		for field, changed := range map[string]plan{
			"kubeadm.podCIDR":     kubeadmLone.and(`kubeadm: podCIDR: "10.245.0.0/16"`),
			"kubeadm.serviceCIDR": kubeadmLone.and(`kubeadm: serviceCIDR: "10.112.0.0/16"`),
		} {
			w.push(changed)
			held(t, w.sync(), "edge", planner.HoldImmutable, field)
			w.untouched(t)
		}
		w.push(kubeadmLone)
		w.checkRest(w.sync())
	})
}

// A voter goes on joining by itself, whatever planctl has last seen of it.
func TestAJoinIsCancelledAtAnyMoment(t *testing.T) {
	t.Parallel()
	for _, delay := range []time.Duration{0, phaseTime, 3 * phaseTime} {
		t.Run(delay.String(), func(t *testing.T) {
			scenario(t, []plan{{Kubeadm: true}}, func(_ *testing.T, w *world) {
				issued := make(chan struct{}, 10)
				daemon := w.newProcess(reconcile.Options{})
				daemon.faultAt = func(write string) fault {
					if write == "POST token of edge-ctlplane-1" {
						issued <- struct{}{}
					}
					return ""
				}
				daemon.serve(w.push(plan{Kubeadm: true}.newVoterImage()))
				<-issued
				time.Sleep(delay)
				daemon.revisions <- w.push(plan{Kubeadm: true})
				time.Sleep(time.Minute)
				w.checkRest(w.sync())
			})
		})
	}
}

func TestAnInitThatFailsLateIsMended(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.push(kubeadmLone)
		w.kube.failsLate = true
		held(t, w.sync(), "edge", planner.HoldFailed, "CoreDNS")
		w.kube.failsLate = false
		w.push(kubeadmLone.newVoterImage())
		w.checkRest(w.sync())
	})
}

func TestACtlplaneStaysUntilItsSuccessorCanServe(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		old := w.id("edge-ctlplane-0")
		w.kube.failsLate = true
		w.push(kubeadmLone.newVoterImage())
		held(t, w.sync(), "edge", planner.HoldFailed, "kube-scheduler", "Leave its VM on")
		w.push(kubeadmLone)
		w.checkRest(w.sync())
		equal(t, "the ctlplane", w.id("edge-ctlplane-0"), old)
	})
}

func TestATokenThatIsNotUsedIsRevokedForGood(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		two := kubeadmLone.workers(2)
		w.killedAt("POST servers edge-worker-1", two)
		w.onSince[w.id("edge-worker-1")] = time.Now().Add(1000 * time.Hour) // It hangs.
		w.sync()
		time.Sleep(time.Minute)
		held(t, w.sync(), "edge", planner.HoldBlocked, "its token is spent")
		time.Sleep(24 * time.Hour)
		w.sync()
		equal(t, "the tokens left", len(w.kube.api.bootstrapTokens()), 0)
	})
}

func TestANodeThatPlanctlNeverSawGoesWithItsVM(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.killedAt("POST token of edge-worker-1", kubeadmLone.workers(2))
		w.idle(time.Minute)
		must(w.cloud.DeleteServer(w.id("edge-worker-1")))
		w.idle(time.Minute)
		w.push(kubeadmLone)
		w.checkRest(w.sync())
		equal(t, "the Nodes", len(w.kube.api.nodes()), 2)
	})
}

func TestAChangeDuringInitStartsOverOnlyIfApproved(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.killedAt("POST servers edge-ctlplane-0", kubeadmLone)
		w.idle(time.Minute)
		first := w.id("edge-ctlplane-0")
		w.blind.Store(true)
		w.push(kubeadmLone.and(`kubeadm: podCIDR: "10.245.0.0/16"`))
		digest := held(t, w.diff(), "edge", planner.HoldApproval, "approve to start over")
		approval := w.newProcess(reconcile.Options{Approve: digest}).sync(w.head())
		time.Sleep(time.Minute)
		w.blind.Store(false)
		w.checkRest(approval.wait())
		if w.id("edge-ctlplane-0") == first {
			t.Error("the cluster has the range that its first ctlplane began with")
		}
	})
}
