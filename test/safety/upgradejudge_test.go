package safety

import (
	"cmp"
	"slices"
	"strings"
)

// versions are those of a kubeadm cluster at one instant. They are empty while it has no API.
type versions struct {
	config, proxy string
	// servers has that of each API server whose etcd votes.
	servers []string
}

// versions takes a nil kube.
func (k *kube) versions(guests []vm) (v versions) {
	if k == nil || k.api == nil {
		return v
	}
	v.config, v.proxy = k.api.settings().version(), k.api.proxyVersion()
	voters := k.api.members.voters()
	for _, g := range guests {
		if g.alive() && slices.Contains(voters, g.ID) {
			v.servers = append(v.servers, k.joiners[g.ID].settings.version())
		}
	}
	slices.SortFunc(v.servers, func(a, b string) int { return minorOf(a) - minorOf(b) })
	return v
}

func (v versions) serversHave(version string) bool {
	return !slices.ContainsFunc(v.servers, func(other string) bool { return other != version })
}

// judgeSkew checks Kubernetes' own rules. Only a restore of an older backup may leave workers ahead, until they are replaced.
func (w *world) judgeSkew(write string, now snapshot) {
	v := now.versions
	if len(v.servers) == 0 {
		return
	}
	oldest := minorOf(v.servers[0])
	if minorOf(v.servers[len(v.servers)-1]) > oldest+1 {
		w.violate("after %s the API servers are %v", write, v.servers)
	}
	for _, j := range w.joinersIn(now) {
		if !j.voter && j.registered && !w.kube.api.outlivedBy(j) && (minorOf(j.image) > oldest || minorOf(j.image) < oldest-3) {
			w.violate("after %s the kubelet of %s is %s, and the API servers are %v", write, j.name, j.image, v.servers)
		}
	}
}

// judgeUpgrade checks the order: a backup, the cluster's settings, the voters, kube-proxy, and then the workers.
func (w *world) judgeUpgrade(write string, before, after snapshot) {
	was, is := before.versions, after.versions
	if after.lostWrites > before.lostWrites && !w.callsOffRestore() {
		w.violate("%s loses %d writes that were acknowledged", write, after.lostWrites)
	}
	if strings.HasPrefix(write, "PUT configmaps/") && is.config != was.config && !was.serversHave(is.config) && was.serversHave(was.config) {
		w.demandBackup(write, before)
	}
	if strings.HasPrefix(write, "PATCH daemonsets/") && is.proxy != was.proxy && !was.serversHave(is.proxy) {
		w.violate("%s gives kube-proxy %s, while the API servers are %v", write, is.proxy, was.servers)
	}
	if name, removes := strings.CutPrefix(write, "remove member "); removes {
		if _, voted := before.voters["edge"][name]; voted {
			w.demandBackup(write, before)
		}
	}
	for _, j := range w.joinersIn(after) {
		if j.voter && !j.init && write == "POST servers "+j.name && !before.has(j.server) {
			w.demandBackup(write, before)
			if j.version != was.config {
				w.violate("%s makes a voter of %s, and kubeadm-config has %s", write, j.version, was.config)
			}
		}
	}
	for _, j := range w.joinersIn(before) {
		if !j.voter && write == "DELETE servers/"+j.name && before.isReady(j.server) && (was.proxy != was.config || !was.serversHave(was.config)) {
			w.violate("%s replaces a worker before its turn, at %+v", write, was)
		}
	}
}

// demandBackup demands one of the voters that there were, if the plan has a place for it.
func (w *world) demandBackup(write string, before snapshot) {
	last := w.kube.lastBackup
	if w.tip.edge().Backup && (last == nil || !slices.Equal(last.voters, before.voterServers)) {
		w.violate("%s has no backup before it", write)
	}
}

// checkVersions demands that all has the plan's, as an empty diff is only planctl's word.
func (w *world) checkVersions(p plan, now snapshot) {
	want, have := cmp.Or(p.Version, imageVersion), now.versions
	if have.config != want || have.proxy != want || !have.serversHave(want) {
		w.violate("the plan has Kubernetes %s, and the cluster %+v", want, have)
	}
	if tag := w.kube.api.dnsTag(); tag != dnsTags[minorOf(want)] && !strings.Contains(p.Config, tag) {
		w.violate("the plan has Kubernetes %s, and CoreDNS is %s", want, tag)
	}
	for _, j := range w.joinersIn(now) {
		if !j.voter && j.image != cmp.Or(p.WorkerVersion, want) {
			w.violate("%s is left with Kubernetes %s", j.name, j.image)
		}
	}
}
