//go:build lab

package kube_test

func anotherCluster(w *world) {
	w.plan("nodes: worker: {}")
	w.build("c-ctlplane-0", "c-worker-0")
	w.api.Delete(w, nodes)
	w.register("other-worker-0", "another-machine", "True")

	w.plan("storage: {}, nodes: worker: replicas: 0")
	w.syncUntil(`^error: .*leads to another cluster`, `^c-worker-0 is unknown`, `^delete node c-worker-0: .*\[unhealthy\]`)
	w.expect("nothing is written", len(w.writes) == 0)
}

func unprovenNode(w *world) {
	w.plan("nodes: worker: {}")
	w.create("c-ctlplane-0", "c-worker-0")
	w.join("c-ctlplane-0")
	w.register("c-worker-0.example.com", "hardware", "True")

	w.plan("nodes: worker: replicas: 0")
	w.syncUntil(`^delete node c-worker-0: .*\[drain\]`, `c-worker-0.example.com is Ready`)
	w.plan(`force: ["c-worker-0"], nodes: worker: replicas: 0`)
	w.converge()
	w.expect("the VM is gone, and the Node is left", w.vm("c-worker-0").ID == "" && w.api.Has(nodes+"/c-worker-0.example.com"))
}
