package safety

import (
	"slices"
	"strings"
)

// callsOffRestore reports whether the plan has dropped one that has yet to end.
func (w *world) callsOffRestore() bool {
	return w.kube != nil && w.kube.restoring && w.tip.edge().Restore == ""
}

// givesUpEtcd reports whether a write is left to judgeRestore, as it may cost the etcd that runs its quorum or its members.
func (w *world) givesUpEtcd(write string) bool {
	return w.kube != nil && (strings.HasSuffix(write, "os-stop") || strings.HasPrefix(write, "DELETE servers/") && w.callsOffRestore())
}

// restores reports whether a server was made to start from a backup. It takes a nil kube.
func (k *kube) restores(server string) bool {
	return k != nil && k.joiners[server] != nil && k.joiners[server].restores
}

// judgeRestore checks each stop, each deletion of an old voter, and each node that is to start from a backup.
func (w *world) judgeRestore(write string, before, after snapshot) {
	alive := w.joinersIn(after)
	for _, j := range w.joinersIn(before) {
		switch {
		case write == "POST servers/"+j.name+"/action os-stop" && !w.stopsAsAsked:
			w.judgeRestoresStop(write, j, before)
		case slices.Contains(alive, j) || !j.voter:
		case w.callsOffRestore() && !j.restores:
			w.violate("%s deletes an old voter, though the restore is called off", write)
		case !w.callsOffRestore() && w.kube.wasVoter(j.server) && !w.isRestored(before):
			w.violate("%s deletes an old voter before the restored one is healthy", write)
		}
	}
	for _, j := range alive {
		if j.restores && !before.has(j.server) {
			w.judgeRestoringNode(write, j, before)
		}
	}
}

func (w *world) judgeRestoresStop(write string, j *joiner, before snapshot) {
	k, wanted := w.kube, w.tip.edge().Restore
	switch {
	case !j.voter && (!w.isRestored(before) || k.api.node(j.name) != nil):
		w.violate("%s stops a worker that has no need of it", write)
	case !j.voter:
	case wanted == "" || k.checked != wanted:
		w.violate("%s stops a voter before the backup has been checked", write)
	case k.api.answers && len(before.down("edge")) == 0 && !slices.ContainsFunc(before.guests, func(g vm) bool { return k.wasVoter(g.ID) }):
		w.demandBackup(write, before)
	}
}

func (w *world) judgeRestoringNode(write string, j *joiner, before snapshot) {
	k, wanted := w.kube, w.tip.edge().Restore
	if wanted == "" || k.checked != wanted {
		w.violate("%s restores a backup that has not been checked", write)
	}
	if k.restored == wanted {
		w.violate("%s restores %s a second time", write, wanted)
	}
	for _, g := range before.guests {
		if other := k.joiners[g.ID]; other != nil && other != j && other.voter && g.Status != "SHUTOFF" && g.alive() {
			w.violate("%s starts a cluster while %s is %s", write, g.Name, g.Status)
		}
	}
}

// wasVoter reports whether a server has the data of an etcd that a restore has replaced.
func (k *kube) wasVoter(server string) bool {
	return slices.ContainsFunc(k.former, func(api *kubeAPI) bool { return api != nil && api.members.on(server) != "" })
}

// isWhole is false until a node that restores has done all of its part.
func (a *kubeAPI) isWhole() bool {
	return a.restoredBy == nil || !a.restoredBy.failed && len(a.restoredBy.phases) == 0
}

// outlivedBy reports whether a node has joined an API that this one is restored from. Its backup may know nothing of that.
func (a *kubeAPI) outlivedBy(j *joiner) bool {
	return a.restoredBy != nil && j.registered && j.certified.Before(a.started)
}

func (w *world) isRestored(now snapshot) bool {
	api := w.kube.api
	return api.restoredBy != nil && api.isWhole() && api.answers && now.isReady(api.restoredBy.server)
}
