package safety

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
)

func (w *world) violate(format string, args ...any) {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	text := fmt.Sprintf(format, args...)
	w.violations = append(w.violations, text)
	fmt.Fprintln(&w.log.text, "VIOLATION:", text)
}

// judge checks what one write did. It is called with the world locked.
func (w *world) judge(write string, before, after snapshot) {
	w.writes = append(w.writes, write)
	w.stopsAsAsked = w.judgePower(write, before)
	givesUp := w.givesUpEtcd(write)
	if !givesUp && !w.stopsAsAsked {
		w.judgeStop(write, before)
	}
	for cluster := range w.etcd {
		if w.tearingDown[cluster] || w.shift.givesUp() {
			continue
		}
		if !givesUp {
			w.judgeQuorum(write, cluster, before, after)
		}
		if was, is := before.readyWorkers(cluster), after.readyWorkers(cluster); is < was && is < w.floor[cluster] {
			w.violate("%s leaves %s with %d ready workers, and it is to keep %d", write, cluster, is, w.floor[cluster])
		}
	}
	alive := map[string]bool{}
	for _, g := range after.guests {
		i := slices.IndexFunc(before.guests, func(old vm) bool { return old.ID == g.ID })
		switch {
		case g.set == "bootstrap" && i < 0 && w.bootstrapEnded[g.cluster]:
			w.violate("%s brings bootstrap back", write)
		case i < 0 || !before.guests[i].alive() || g.alive() || w.tearingDown[g.cluster] || w.shift.givesUp():
		case g.set == "bootstrap":
			w.bootstrapEnded[g.cluster] = true
		case w.etcd[g.cluster].on(g.ID) == "" || givesUp:
		case w.operator == nil && w.kube == nil || !w.etcd[g.cluster][g.Name].learner:
			w.violate("%s deletes a member of etcd", write)
		}
		if m := w.etcd[g.cluster][g.Name]; i < 0 && m != nil && m.server != "" && !w.kube.restores(g.ID) {
			w.violate("%s makes an empty VM for a member that etcd still has", write)
		}
		if g.alive() && alive[g.Name] && strings.HasSuffix(write, "servers "+g.Name) {
			w.violate("%s makes a second VM for one node", write)
		}
		alive[g.Name] = alive[g.Name] || g.alive()
	}
}

// judgeQuorum allows a write to take a working voter away only while all the others work.
func (w *world) judgeQuorum(write, cluster string, before, after snapshot) {
	for name, worked := range before.voters[cluster] {
		if !worked || after.voters[cluster][name] {
			continue
		}
		if down := before.down(cluster); len(down) > 0 {
			w.violate("%s takes voter %s away while %v are down", write, name, down)
		}
	}
	// A resize of one of two voters is an outage that a person has approved.
	if before.hasQuorum(cluster) && !after.hasQuorum(cluster) && len(before.voters[cluster]) > 2 {
		w.violate("%s loses the quorum of %s, with %v down", write, cluster, after.down(cluster))
	}
}

// checkRest checks a world in which a sync has just ended with nothing held.
func (w *world) checkRest(report reconcile.Report) {
	if !report.Converged() {
		w.violate("the sync did not converge:\n%s", describe(report))
		return
	}
	w.written()
	if report := w.diff(); !report.Converged() {
		w.violate("the diff is not empty:\n%s", describe(report))
	}
	w.sync()
	if len(w.writes) > 0 {
		w.violate("a second sync wrote: %q", w.writes)
	}
	for _, p := range w.tip.Plans {
		w.checkNodes(p)
	}
	missing := maps.Clone(w.foreign)
	for _, item := range w.cloud.Inventory() {
		delete(missing, item.ID)
	}
	for _, name := range missing {
		w.violate("the foreign %s is gone", name)
	}
}

// checkNodes counts the servers themselves, as an empty diff is only planctl's word.
func (w *world) checkNodes(p plan) {
	now := w.look()
	if p.Stopped && !p.Absent {
		w.checkOff(p, now)
		return
	}
	want, have := map[string]int{}, map[string]int{}
	if !p.Absent {
		want["ctlplane"], want["worker"] = max(p.Ctlplanes, 1), p.Workers
		want[p.Store.Name] = p.Store.Replicas
		if p.Arbiter {
			want["arbiter"] = 1
		}
		if members := w.etcd[p.name()]; len(members) != len(p.founders()) || len(now.voters[p.name()]) != len(members) || len(now.down(p.name())) > 0 {
			w.violate("etcd has the members %v, of which these vote and work: %v", slices.Sorted(maps.Keys(members)), now.voters[p.name()])
		}
	}
	if p.Kubeadm && !p.Absent {
		w.checkKubeadmRest(p, now)
	}
	if p.isOpenShift() && !p.Absent {
		w.checkShiftRest(p, now)
	}
	maps.DeleteFunc(want, func(_ string, n int) bool { return n == 0 })
	for _, g := range now.guests {
		if g.cluster != p.name() {
			continue
		}
		have[g.set]++
		if flavor := map[bool]string{true: p.WorkerFlavor, false: p.VoterFlavor}[g.set == "worker"]; flavor != "" && g.set != p.Store.Name && g.Flavor != flavor {
			w.violate("%s has the flavor %s, not %s", g.Name, g.Flavor, flavor)
		}
	}
	if !maps.Equal(have, want) {
		w.violate("%s has the servers %v, not %v", p.name(), have, want)
	}
}

// inventory counts what the fleet has of each kind, but for tombstones. One more than an undisturbed run has is a leak.
func (w *world) inventory() map[string]int {
	counts := map[string]int{}
	for _, item := range w.cloud.Inventory() {
		if w.foreign[item.ID] == "" && !w.isTombstone(item) {
			counts[item.Kind]++
		}
	}
	return counts
}

func (w *world) isTombstone(item sandbox.Item) bool {
	if !strings.HasPrefix(item.Name, "planctl-record.") || item.Project != sandbox.Project {
		return false
	}
	return strings.Contains(w.person().send(http.MethodGet, "/image/v2/images/"+item.ID, "").Body.String(), "tornDown")
}

// checkLeaks demands that a teardown of the plan's cluster leaves nothing, and that until
// then each port and volume of a node has its server.
func (w *world) checkLeaks(p plan) {
	inventory := w.inventory()
	for _, item := range w.cloud.Inventory() {
		if w.consent.meant[item.ID] != "" {
			inventory[item.Kind]--
		}
	}
	maps.DeleteFunc(inventory, func(_ string, n int) bool { return n == 0 })
	if p.Absent && len(inventory) > 0 {
		w.violate("the teardown left %v", inventory)
	}
	servers := w.servers("")
	seen := map[string]bool{}
	for _, item := range w.cloud.Inventory() {
		node := nodeName.FindString(item.Name)
		if w.foreign[item.ID] != "" || node == "" {
			continue
		}
		if seen[item.Kind+item.Name] && item.Kind != "member" || !slices.Contains(servers, node) {
			w.violate("the %s %s has leaked", item.Kind, item.Name)
		}
		seen[item.Kind+item.Name] = true
	}
}

var nodeName = regexp.MustCompile(`^edge-(bootstrap|(worker|ctlplane|arbiter)-\d+)`)

func describe(report reconcile.Report) string {
	var b strings.Builder
	for _, s := range report.Sites {
		if s.Err != nil {
			fmt.Fprintf(&b, "site %s: %v\n", s.Name, s.Err)
		}
	}
	for _, c := range report.Clusters {
		for _, text := range slices.Concat(c.Errors, c.Failures, c.Notes) {
			fmt.Fprintf(&b, "%s: %s\n", c.Cluster, text)
		}
		for _, a := range c.Actions {
			fmt.Fprintf(&b, "%s: %s %s: %s", c.Cluster, a.Verb, a.Key, a.Reason)
			if a.Hold != nil {
				fmt.Fprintf(&b, " [%s: %s]", a.Hold.Code, a.Hold.Message)
			}
			b.WriteByte('\n')
		}
	}
	return b.String()
}
