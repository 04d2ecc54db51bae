package safety

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The judges of an install. All but readReport and noteApproval are called with the world locked.

// sealedAssets is what the judge reads in an object of keys.
type sealedAssets struct {
	InfraID  string
	Ignition map[string]string
}

// An offer is what a diff has asked a person to approve.
type offer struct {
	// retry is the run whose install would be given up, and upgrade a release.
	retry   *run
	upgrade string
}

// readReport judges what planctl tells a person, and notes what it asks of them.
func (w *world) readReport(report reconcile.Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.shift
	i := slices.IndexFunc(report.Clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == "edge" })
	if s == nil || i < 0 {
		return
	}
	edge := report.Clusters[i]
	wasAbsent := slices.ContainsFunc(w.commits, func(c *commit) bool { return c.edge().Absent })
	if edge.Converged() && w.tip.edge().Install && !s.cluster.complete() && (!wasAbsent || len(edge.Nodes) > 0) {
		w.violate("the cluster has converged before its install is complete")
	}
	if _, known := s.shown[edge.Digest]; known || edge.Digest == "" {
		return
	}
	var asks offer
	for _, a := range edge.Actions {
		switch {
		case a.Hold == nil:
		case a.Kind == planner.KindInstall && strings.Contains(a.Hold.Message, "approve to delete"):
			asks.retry = s.current
		case a.Kind == planner.KindUpgrade && a.Hold.Code == planner.HoldApproval:
			asks.upgrade = a.Name
		}
	}
	s.shown[edge.Digest] = asks
}

func (w *world) noteApproval(digest string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.shift
	if s == nil || digest == "" {
		return
	}
	s.approved = append(s.approved, s.shown[digest])
	if s.shown[digest].retry == nil {
		return
	}
	s.kept = map[string]string{}
	for _, item := range w.cloud.Inventory() {
		if slices.Contains([]string{"port", "floating-ip", "load-balancer", "record-set"}, item.Kind) && !strings.Contains(item.Name, "bootstrap") {
			s.kept[item.ID] = item.Kind + " " + item.Name
		}
	}
}

// givesUp reports whether a person has agreed to give up the last install, and that has not been completed since. It takes a nil shift.
func (s *shift) givesUp() bool {
	return s != nil && s.current != nil && !s.current.completed && slices.ContainsFunc(s.approved, func(o offer) bool { return o.retry == s.current })
}

// noteStored learns what a write to Glance has stored in the record or in keys.
func (w *world) noteStored(r *http.Request, body []byte, response *http.Response) {
	s := w.shift
	if s == nil || response == nil || response.StatusCode >= http.StatusBadRequest || !strings.HasPrefix(r.URL.Path, "/image/") {
		return
	}
	var image struct {
		Record string `json:"planctl_record"`
		Keys   string `json:"planctl_keys"`
	}
	id := uuidPattern.FindString(r.URL.Path)
	if json.Unmarshal(body, &image) != nil {
		image.Keys = string(body) // It is an upload.
	}
	if record, err := providers.DecodeRecord([]byte(image.Record)); err == nil && record.Cluster == "edge" {
		if record.Install.Complete && !s.record.Install.Complete && !s.cluster.complete() {
			w.violate("the record says that the install is complete, and the cluster does not")
		}
		s.record = record.State
	}
	if image.Keys == "" {
		return
	}
	for _, key := range []*secrets.Key{ownKey(), otherKey()} {
		plain, err := key.Decrypt([]byte(image.Keys))
		if err != nil {
			continue
		}
		var envelope struct{ Keys struct{ Assets sealedAssets } }
		must(json.Unmarshal(plain, &envelope))
		for _, other := range w.keysObjects() {
			if _, known := s.keys[other]; other == id || id == "" && !known {
				s.keys[other] = envelope.Keys.Assets
			}
		}
		return
	}
}

// judgeInstallerRun reports whether the installer has a cluster to run for.
func (w *world) judgeInstallerRun() bool {
	if w.shift == nil || w.shift.current != nil && w.shift.current.infraID == runByHand().infraID {
		w.violate("the installer runs for a cluster that planctl has not installed")
		return false
	}
	inventory := w.cloud.Inventory()
	for _, need := range []sandbox.Item{
		{Kind: "load-balancer"}, {Kind: "listener", Name: "api"}, {Kind: "listener", Name: "machine-config"},
		{Kind: "record-set", Name: "api.edge."}, {Kind: "record-set", Name: "api-int.edge."}, {Kind: "record-set", Name: "*.apps.edge."},
	} {
		if !slices.ContainsFunc(inventory, func(item sandbox.Item) bool { return item.Kind == need.Kind && strings.Contains(item.Name, need.Name) }) {
			w.violate("the installer runs before there is a %s %s", need.Kind, need.Name)
		}
	}
	return true
}

// judgeAssets checks the config of a new VM.
func (w *world) judgeAssets(n *shiftNode) {
	s, c := w.shift, w.shift.cluster
	switch {
	case n.run == nil:
		w.violate("%s has a config of no run of the installer", n.name)
	case n.run.infraID == runByHand().infraID:
	case s.keys[s.record.Keys.ID].InfraID != n.run.infraID:
		w.violate("%s has other assets than those that the record names", n.name)
	case s.current != nil && n.run != s.current && s.current.booted && !s.givesUp() && !w.tearingDown["edge"]:
		w.violate("%s begins another install without an approval", n.name)
	case n.run != s.current && (n.run.booted || time.Since(n.run.made) > assetsLife/2+time.Minute):
		w.violate("%s begins an install from assets that are spent, or %s old", n.name, time.Since(n.run.made))
	case (c == nil || !c.bootstrapped) && time.Since(n.run.made) > assetsLife:
		w.violate("%s is to boot from assets that have expired", n.name)
	case c != nil && c.run == n.run && !n.trusts.Equal(c.configs.Certificate):
		w.violate("%s has a pointer that the cluster no longer gives out", n.name)
	}
}

// judgeInstall checks what one write did to an OpenShift cluster.
func (w *world) judgeInstall(write string, before, after snapshot) {
	s := w.shift
	var inUse *run
	for _, g := range after.guests {
		if r := s.runOf(g); r != nil && g.alive() {
			if inUse != nil && r != inUse {
				w.violate("%s leaves VMs of two runs of the installer", write)
			}
			inUse = r
		}
	}
	if inUse != nil && inUse.infraID != runByHand().infraID && strings.Contains(write, "planctl-") {
		if !slices.ContainsFunc(w.keysObjects(), func(id string) bool { return s.keys[id].InfraID == inUse.infraID }) {
			w.violate("%s leaves the VMs without their keys", write)
		}
		if named := s.record.Keys.ID; named != "" && s.keys[named].InfraID != inUse.infraID {
			w.violate("%s leaves keys in force that are not those of the VMs", write)
		}
	}
	if w.tearingDown["edge"] {
		return
	}
	for _, g := range before.guests {
		if g.set == "bootstrap" && g.ready && write == "DELETE servers/"+g.Name && !s.givesUp() && (s.cluster == nil || !s.cluster.bootstrapped) {
			w.violate("%s ends bootstrap before the cluster has", write)
		}
	}
	if len(s.kept) > 0 && strings.HasPrefix(write, "DELETE ") {
		w.judgeKept(write)
	}
}

func (w *world) judgeKept(write string) {
	inventory := w.cloud.Inventory()
	for id, name := range w.shift.kept {
		if !slices.ContainsFunc(inventory, func(item sandbox.Item) bool { return item.ID == id }) {
			w.violate("by %s, another try has lost the %s", write, name)
			delete(w.shift.kept, id)
		}
	}
}

// checkBootstrapGone demands that its config is nowhere on the site.
func (w *world) checkBootstrapGone() {
	for _, id := range w.keysObjects() {
		if w.shift.keys[id].Ignition[schema.AssetBootstrap] != "" {
			w.violate("the keys still have %s", schema.AssetBootstrap)
		}
	}
	for _, item := range w.cloud.Inventory() {
		if w.foreign[item.ID] == "" && (strings.Contains(item.Name, "bootstrap") || item.Kind == "application-credential" || item.Kind == "access-rule") {
			w.violate("the %s %s outlasts bootstrap", item.Kind, item.Name)
		}
	}
}

// checkShiftRest demands a cluster that has ended all that it was asked for, with a Node for each VM.
func (w *world) checkShiftRest(p plan, now snapshot) {
	s, c := w.shift, w.shift.cluster
	if c == nil {
		w.violate("no cluster has started")
		return
	}
	w.checkBootstrapGone()
	w.judgeKept("its end")
	s.kept = nil
	vms := slices.DeleteFunc(slices.Clone(now.guests), func(g vm) bool { return s.runOf(g) == nil })
	if len(c.api.nodes()) != len(vms) || slices.ContainsFunc(vms, func(g vm) bool { return !g.ready }) {
		w.violate("%d VMs have %d Nodes, or not all are Ready", len(vms), len(c.api.nodes()))
	}
	if !p.Install {
		return
	}
	if keys := w.keysObjects(); len(keys) != 1 || keys[0] != s.record.Keys.ID || s.keys[keys[0]].InfraID != c.run.infraID {
		w.violate("the cluster has %d objects of keys, and needs its own", len(keys))
	}
	if c.running() != p.release() || c.unanswered() || !c.reached {
		w.violate("the cluster has been through %v and is asked for %q, and the plan has %s", c.history, c.request, p.release())
	}
}
