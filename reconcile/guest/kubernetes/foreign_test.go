//go:build lab

package kubernetes_test

func anotherCluster(w *world) {
	// One worker stays, or the ingress ports would rightly move to the ctlplanes' security group.
	w.plan("nodes: worker: replicas: 2")
	w.build("c-ctlplane-0", "c-worker-0", "c-worker-1")
	w.api.Delete(w, nodes)
	w.register("other-worker-0", "another-machine", "True")

	w.plan("storage: {}, nodes: worker: replicas: 1")
	report := w.syncUntil(`^error: .*leads to another cluster`, `^c-worker-1 is unknown`, `^delete node c-worker-1: .*\[unhealthy\]`)
	w.expect("each write is held", !shows(report, `^(create|update|replace|delete) [^[\n]*$`))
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
