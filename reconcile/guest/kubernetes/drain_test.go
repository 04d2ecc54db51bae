//go:build lab

package kubernetes_test

import "time"

const (
	pods    = "/api/v1/namespaces/default/pods"
	budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
)

// run starts a pod that is ready.
func (w *world) run(collection, name, node, metadata string) {
	w.Helper()
	w.api.Create(w, collection, `{metadata: {name: %s, %s}, spec: {nodeName: %s, containers: [{name: etcdctl, image: none}]}}`, name, metadata, node)
	w.api.Patch(w, collection+"/"+name+"/status", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
}

// guarded starts the pod "db" under a budget that allows nothing.
func (w *world) guarded(node string) {
	w.Helper()
	w.run(pods, "db", node, "labels: {app: db}")
	w.api.Create(w, budgets, `{metadata: {name: keep-db}, spec: {minAvailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}}}`)
	w.Cleanup(func() { w.api.Delete(w, budgets) })
	w.allow(0)
}

// allow does what the disruption controller would.
func (w *world) allow(evictions int) {
	w.Helper()
	w.api.Patch(w, budgets+"/keep-db/status", `{"status": {"observedGeneration": 1, "disruptionsAllowed": %d, "currentHealthy": %d, "desiredHealthy": 1}}`,
		evictions, 1+evictions)
}

func (w *world) evicted(pod string) bool {
	return w.api.Field(w, pods+"/"+pod, "metadata", "deletionTimestamp") != ""
}

func (w *world) cordoned(node string) bool {
	return w.api.Field(w, nodes+"/"+node, "spec", "unschedulable") == "true"
}

const blocked = `pod default/db: the disruption budget default/keep-db allows no eviction`

func drainAtBudget(w *world) {
	w.plan("nodes: worker: replicas: 2")
	w.build("c-ctlplane-0", "c-worker-0", "c-worker-1")
	w.guarded("c-worker-1")
	w.api.Create(w, "/apis/apps/v1/namespaces/default/daemonsets", `{metadata: {name: agent}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: none}]}}}}`)
	owned := func(set string) string {
		return "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, uid: u, controller: true, name: " + set + "}]"
	}
	w.run(pods, "agent", "c-worker-1", owned("agent"))
	w.run(pods, "stray", "c-worker-1", owned("deleted"))
	w.run(pods, "static", "c-worker-1", "annotations: {kubernetes.io/config.mirror: x}")
	w.run(pods, "elsewhere", "c-worker-0", "")

	w.plan("nodes: worker: replicas: 1")
	w.diff(`^create cordon c-worker-1`, `^delete node c-worker-1: .*waits until it is drained`)
	w.expect("a diff cordons nothing", !w.cordoned("c-worker-1"))
	w.syncUntil("^wait "+blocked, "^wait pod default/stray: it is terminating")
	w.api.Delete(w, pods+"/stray")

	w.plan(`nodes: worker: replicas: 1, drainTimeout: "1ms"`)
	w.sync(`^delete node c-worker-1: .*\[drain\] .*` + blocked + `.*force: \["c-worker-1"\]`)
	w.expect("the pod and the VM are there", !w.evicted("db") && w.vm("c-worker-1").ID != "")

	w.allow(1)
	w.syncUntil("^report pod default/db: it is terminating")
	w.api.Patch(w, nodes+"/c-worker-1/status", `{"status": {"volumesAttached": [{"name": "pv-1", "devicePath": ""}]}}`)
	w.api.Delete(w, pods+"/db")
	w.diff("^report drain c-worker-1: volume pv-1 is still attached")
	w.api.Patch(w, nodes+"/c-worker-1/status", `{"status": {"volumesAttached": null}}`)
	w.converge()
	w.wrote("create cordon c-worker-1", "delete pod default/db", "delete node c-worker-1", "delete kube-node c-worker-1")
	w.expect("the other pods were left", !w.evicted("agent") && !w.evicted("static") && !w.evicted("elsewhere"))

	// No kubelet confirms the end of a dead node's pods.
	w.setReady("c-worker-0", "Unknown")
	w.plan("nodes: worker: replicas: 0")
	w.converge()
	w.wrote("delete pod default/elsewhere", "delete node c-worker-0")
}

func drainReverted(w *world) {
	w.plan("nodes: worker: replicas: 2")
	w.build("c-ctlplane-0", "c-worker-0", "c-worker-1")
	w.guarded("c-worker-1")
	w.run(pods, "db-2", "c-worker-0", "labels: {app: db}")
	w.api.Patch(w, nodes+"/c-worker-0", `{"spec": {"unschedulable": true}}`)
	w.plan("nodes: worker: replicas: 0")
	w.syncUntil("^wait "+blocked, "^wait pod default/db-2")

	w.plan("nodes: worker: replicas: 2")
	w.converge()
	w.expect("only planctl's own cordon is lifted", !w.cordoned("c-worker-1") && w.cordoned("c-worker-0"))

	w.plan(`nodes: worker: replicas: 0, force: ["c-worker-1"]`)
	w.syncUntil("^wait pod default/db-2", `\A(.*(c-worker-0|db-2).*\n)+c-ctlplane-0 is ready\nc-worker-0 is ready\n(note.*\n)*\z`)
	w.expect("force takes that node alone", w.vm("c-worker-1").ID == "" && !w.api.Has(nodes+"/c-worker-1") && w.vm("c-worker-0").ID != "")
}

func resizeDrains(w *world) {
	const worker = `nodes: worker: {update: "rolling", maxSurge: 0, maxUnavailable: 1, flavor: %q}`
	w.plan(worker, "m1.medium")
	w.build("c-ctlplane-0", "c-worker-0")
	w.run(pods, "web", "c-worker-0", "")
	w.plan(worker, "m1.large")
	w.syncUntil("^wait pod default/web: it is terminating")
	w.equal("the flavor during the drain", w.vm("c-worker-0").Flavor, "m1.medium")
	beat := func(at time.Time) {
		w.api.Patch(w, nodes+"/c-worker-0/status", `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`,
			at.Format(time.RFC3339))
	}
	beat(time.Now().Add(-time.Minute))
	w.api.Delete(w, pods+"/web")
	w.syncUntil("^wait node c-worker-0: not ready: its kubelet has not reported")
	w.expect("a Ready from before the restart lifts no cordon", w.cordoned("c-worker-0"))
	beat(time.Now().Add(time.Minute))
	w.converge()
	w.wrote("create cordon c-worker-0", "delete pod default/web", "update node c-worker-0", "delete cordon c-worker-0")
	w.expect("it is resized and schedulable", w.vm("c-worker-0").Flavor == "m1.large" && !w.cordoned("c-worker-0"))
}
