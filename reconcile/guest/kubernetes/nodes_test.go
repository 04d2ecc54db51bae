//go:build lab

package kubernetes_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
)

func readiness(w *world) {
	w.register("c-ctlplane-0", "an-earlier-machine", "True")
	w.register("c-worker-0", "an-earlier-machine", "Unknown")
	w.register("c-worker-7", "bare-metal", "Unknown")
	w.plan("nodes: worker: {}")
	w.create("c-ctlplane-0", "c-worker-0")

	// A Ready Node of the same name proves nothing, and goes only with approval.
	w.approve = w.diff(`^c-ctlplane-0 is unready`, `^delete kube-node c-ctlplane-0: .*\[approval\]`).Clusters[0].Digest
	w.syncUntil(`\Await node c-ctlplane-0: .*\nwait node c-worker-0: .*\nc-ctlplane-0 is`)
	w.expect("the leftovers are gone", !w.api.Has(nodes+"/c-ctlplane-0") && !w.api.Has(nodes+"/c-worker-0"))

	w.register("c-ctlplane-0", w.vm("c-ctlplane-0").ID, "False")
	w.register("c-worker-0.novalocal", strings.ToUpper(w.vm("c-worker-0").ID), "True")
	w.diff(`^wait node c-ctlplane-0: not ready: its Node is not Ready`, `^c-worker-0 is ready`)
	w.setReady("c-ctlplane-0", "True")
	w.converge()
	w.expect("a foreign Node is left alone", w.api.Has(nodes+"/c-worker-7"))
}

func labelsAndTaints(w *world) {
	w.plan(`nodes: ctlplane: {labels: {"example.com/tier": "gold", edge: ""}, taints: [{key: "gpu", value: "a", effect: "NoSchedule"}]}`)
	w.build("c-ctlplane-0")
	node := nodes + "/c-ctlplane-0"
	w.equal("labels", w.api.Field(w, node, "metadata", "labels"), `{"edge":"","example.com/tier":"gold"}`)
	w.expect("the taint is there", strings.Contains(w.api.Field(w, node, "spec", "taints"), `{"key":"gpu","value":"a","effect":"NoSchedule"}`))

	w.api.Patch(w, node, `{"metadata": {"labels": {"theirs": "x"}}, "spec": {"taints": [
		{"key": "theirs", "effect": "NoExecute", "timeAdded": "2024-01-01T00:00:00Z"}, {"key": "gpu", "value": "a", "effect": "NoSchedule"}]}}`)
	w.plan(`nodes: ctlplane: labels: "example.com/tier": "silver"`)
	w.diff(`^update kube-node c-ctlplane-0: label example.com/tier=silver, remove label edge, remove taint gpu:NoSchedule$`)
	w.converge()
	w.equal("labels", w.api.Field(w, node, "metadata", "labels"), `{"example.com/tier":"silver","theirs":"x"}`)
	w.equal("taints", w.api.Field(w, node, "spec", "taints"), `[{"key":"theirs","effect":"NoExecute","timeAdded":"2024-01-01T00:00:00Z"}]`)
}

func vanishedVM(w *world) {
	w.plan("nodes: worker: {}")
	w.build("c-ctlplane-0", "c-worker-0")
	if err := w.cloud.DeleteServer("c-worker-0"); err != nil {
		w.Fatal(err)
	}
	w.diff(`^create node c-worker-0: .*waits for kube-node c-worker-0`)
	w.create("c-worker-0")
	w.wrote("delete kube-node c-worker-0", "create node c-worker-0")
}

func unreachableAPI(w *world) {
	ca := w.api.Authority
	w.file("kubeconfig", string(kubetest.Kubeconfig("https://127.0.0.1:"+kubetest.FreePort(w), ca.Cert, "token: x")))
	const repair = `ready: {kubernetes: true, timeout: "1ms"}, repair: after: "1ms"`
	w.plan("nodes: worker: {}")
	w.create("c-ctlplane-0", "c-worker-0")
	w.plan("nodes: worker: replicas: 2")
	w.create("c-worker-1")

	w.plan(`nodes: worker: {replicas: 1, %s}`, repair)
	report := w.syncUntil(`^delete node c-worker-1: .*\[unhealthy\]`, `^c-worker-0 is unknown`, `^note: .* does not answer`)
	w.expect("an outage is no error, and starts no repair", !shows(report, `^(error|replace)`) && len(w.cloud.Servers()) == 3)

	expired := time.Now().Add(-time.Hour).Truncate(time.Second)
	cert, key := ca.Issue(w, "admin", expired, "system:masters")
	encode := base64.StdEncoding.EncodeToString
	w.file("kubeconfig", string(kubetest.Kubeconfig(w.api.URL, ca.Cert, fmt.Sprintf("client-certificate-data: %q, client-key-data: %q", encode(cert), encode(key)))))
	report = w.diff(`^error: .* refuses the credentials, which expired on`)
	w.expect("the expiry is reported", report.Clusters[0].CredentialsExpire.Equal(expired))

	cert, key = ca.Issue(w, "nobody", time.Now().Add(time.Hour))
	w.file("tls.crt", string(cert))
	w.file("tls.key", string(key))
	w.file("kubeconfig", string(kubetest.Kubeconfig(w.api.URL, ca.Cert, "client-certificate: tls.crt, client-key: ./tls.key")))
	w.diff(`^error: .* denies access: .*"nobody" cannot list`)
	w.file("kubeconfig", string(kubetest.Kubeconfig(w.api.URL, ca.Cert, "token: wrong")))
	w.diff(`^error: .* refuses the credentials: `)
	w.file("kubeconfig", string(kubetest.Kubeconfig(w.api.URL, kubetest.NewAuthority(w).Cert, "token: "+kubetest.AdminToken)))
	w.diff(`^error: TLS fails with .*unknown authority`, `^c-worker-0 is unknown`)

	w.plan(`state: "absent"`)
	w.converge()
	w.expect("the teardown has left nothing", len(w.cloud.Inventory()) == 0)
}

func providerID(w *world) {
	w.plan("nodes: worker: autoscale: {min: 1, max: 2}")
	w.build("c-ctlplane-0", "c-worker-0")
	w.equal("the worker's provider ID", w.api.Field(w, nodes+"/c-worker-0", "spec", "providerID"), "openstack:///"+w.vm("c-worker-0").ID)
	w.equal("that of a Node that is not autoscaled", w.api.Field(w, nodes+"/c-ctlplane-0", "spec", "providerID"), "")
}
