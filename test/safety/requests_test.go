package safety

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

// This file asks things of a cluster outside Git, as the commands and the autoscaler do, and judges the VMs' power.

// elastic has one worker until an autoscaler asks for more.
var elastic = plan{Workers: 1, Bounds: schema.Bounds{Min: 1, Max: 9}}

func (p plan) stopped() plan { return p.with(func(p *plan) { p.Stopped = true }) }

// onSite gives a function a provider of a person's own.
func (w *world) onSite(use func(site providers.Provider)) {
	site, err := openstack.New(w.head().Fleet.Sites["east"], openstack.Options{Env: w.credentials, Transport: w.cloud.Transport()})
	must(err)
	defer site.Close()
	use(site)
}

// edit changes a record, if the cluster has one and the cloud answers.
func (w *world) edit(cluster string, change func(*providers.State)) (record *providers.StoredRecord) {
	w.onSite(func(site providers.Provider) {
		record, _ = reconcile.EditRecord(context.Background(), site, "acme", cluster, func(old *providers.StoredRecord, next *providers.State) error {
			if old != nil {
				change(next)
			}
			return nil
		})
	})
	return record
}

func (w *world) pause(cluster string, on bool) *providers.StoredRecord {
	return w.edit(cluster, func(state *providers.State) {
		if state.Pause = nil; on {
			state.SetPause(providers.Pause{By: "dana", At: time.Now(), Reason: "a bad push"}, false)
		}
	})
}

func (w *world) ask(op providers.NodeOp, force bool, names ...string) {
	for _, name := range names {
		w.askOf(op, force, name, w.id(name))
	}
}

func (w *world) askOf(op providers.NodeOp, force bool, name, id string) {
	if op == providers.RebootNode {
		w.mu.Lock()
		w.asked[id]++
		w.mu.Unlock()
	}
	w.edit("edge", func(state *providers.State) {
		_ = state.Ask(providers.NodeRequest{Op: op, VM: id, Node: name, Force: force, By: "dana", At: time.Now()}) // A history may ask for what is refused.
	})
}

func asking(op providers.NodeOp, names ...string) func(*world) string {
	return func(w *world) string {
		w.ask(op, false, names...)
		return ""
	}
}

func (w *world) withdraw(op providers.NodeOp, id string) {
	w.edit("edge", func(state *providers.State) { state.Withdraw(op, id) })
}

// scale is a step of the autoscaler, which names the workers that it deletes.
func (w *world) scale(count int, deleted ...string) {
	w.lower("edge", min(count, w.floor["edge"]))
	w.edit("edge", func(state *providers.State) {
		state.Counts["worker"] = count
		for _, name := range deleted {
			state.Put(providers.NodeRequest{Op: providers.RemoveNode, VM: w.id(name), Node: name})
		}
	})
}

// askAtRandom leaves the stores alone, whose judge knows only the plans' consent.
func (h *replay) askAtRandom(n int) {
	nodes := slices.DeleteFunc(h.look().guests, func(g vm) bool { return !g.alive() || inStore(g.Name) || g.set == "bootstrap" })
	if len(nodes) == 0 {
		return
	}
	g, op := nodes[n/4%len(nodes)], []providers.NodeOp{providers.RebootNode, providers.ReplaceNode}[n%2]
	if n%8 < 6 {
		h.askOf(op, false, g.Name, g.ID)
		return
	}
	for _, g := range nodes {
		h.withdraw(op, g.ID)
	}
}

// judgePower reports whether a write is the stop of a reboot or a sleep. It is called with the world locked.
func (w *world) judgePower(write string, before snapshot) bool {
	name, action, _ := strings.Cut(strings.TrimPrefix(write, "POST servers/"), "/action ")
	i := slices.IndexFunc(before.guests, func(g vm) bool { return g.Name == name && g.alive() })
	if i < 0 {
		return false
	}
	g := before.guests[i]
	_, votes := before.voters[g.cluster][name]
	workerOn := slices.ContainsFunc(before.guests, func(other vm) bool {
		return other.cluster == g.cluster && other.set == "worker" && other.Status == "ACTIVE" && !other.Deleting
	})
	othersDown := slices.DeleteFunc(before.down(g.cluster), func(other string) bool { return other == name })
	switch sleepy := w.sleepy[g.cluster]; {
	case action == "os-start" && g.set == "worker" && sleepy && !before.hasQuorum(g.cluster) && len(w.sick)+len(w.asked) == 0 && !w.blind.Load():
		w.violate("%s starts a worker before the voters have a quorum", write)
	case action != "os-stop":
	case sleepy && (!votes || !workerOn):
		return true
	case w.asked[g.ID] > 0:
		if w.asked[g.ID]--; votes && before.voters[g.cluster][name] && len(othersDown) > 0 {
			w.violate("%s reboots a voter while %v are down", write, othersDown)
		}
		return true
	}
	return false
}

func (w *world) checkOff(p plan, now snapshot) {
	for _, g := range now.guests {
		if g.cluster == p.name() && g.Status != "SHUTOFF" {
			w.violate("%s is %s in a cluster that is stopped", g.Name, g.Status)
		}
	}
}

// switches takes the writes, and returns those to VMs and to etcd in short: "stop worker-0".
func (w *world) switches() (short []string) {
	words := strings.NewReplacer("POST servers/edge-", "", "POST servers edge-", "create ", "DELETE servers/edge-", "delete ", "edge-", "")
	for _, write := range w.vmWrites() {
		write = words.Replace(write)
		if name, action, isAction := strings.Cut(write, "/action os-"); isAction {
			write = action + " " + name
		}
		short = append(short, write)
	}
	return short
}
