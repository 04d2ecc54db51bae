package safety

import (
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// This file stands in for the kubelet on each node of a kubeadm cluster.

// nodeGrace is how long a new controller manager believes a Node's last report.
const nodeGrace = 50 * time.Second

func (a *kubeAPI) addNode(j *joiner) {
	if !j.registered {
		j.registered, j.certified = true, time.Now()
	}
	a.put(nodesPath+"/"+j.name, &corev1.Node{
		Spec: corev1.NodeSpec{ProviderID: "openstack:///" + j.server}, Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: j.server}},
	})
}

// findNode has a kubelet take any Node of its name for its own. It registers only once after each start.
func (w *world) findNode(j *joiner) {
	api, booted := w.kube.api, w.onSince[j.server]
	if node := api.node(j.name); node != nil {
		node.Status.NodeInfo.SystemUUID, j.borrowsNode = j.server, path.Base(node.Spec.ProviderID) != j.server
	} else if !booted.Equal(j.booted) {
		api.addNode(j)
	}
	j.booted = booted
}

// runKubelets has each report on its Node.
func (w *world) runKubelets(guests []vm) {
	up, ready := map[string]bool{}, map[string]bool{}
	for _, g := range guests {
		up[g.ID] = g.ready
		if j := w.kube.joiners[g.ID]; j != nil && j.registered && g.ready && w.kube.api != nil && w.kube.api.answers {
			w.findNode(j)
		}
	}
	for _, node := range w.kube.api.nodes() {
		server := node.Status.NodeInfo.SystemUUID
		report := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
		report.LastHeartbeatTime.Time = time.Now()
		switch {
		case !up[server] && w.kube.api.restoredBy != nil && time.Since(w.kube.api.started) < nodeGrace:
			continue
		case !up[server]:
			report = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "Kubelet stopped posting node status."}
		case w.kube.api.objects[cniPath] == nil:
			report.Status, report.Message = corev1.ConditionFalse, "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
		}
		node.Status.Conditions, ready[server] = []corev1.NodeCondition{report}, report.Status == corev1.ConditionTrue
	}
	for i, g := range guests {
		if j := w.kube.joiners[g.ID]; j != nil {
			guests[i].ready = ready[g.ID] && !j.borrowsNode
		}
	}
}
