//go:build lab

package kubernetes_test

import (
	"bytes"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile/adoption"
	"github.com/planctl/planctl/schema"
)

func (w *world) job(cluster string) *adoption.Job {
	_, revision := w.engine()
	job := &adoption.Job{
		Revision: revision, Cluster: cluster, Machines: newCheck().Machines,
		Open: func(site *schema.Site) (providers.Provider, error) {
			return openstack.New(site, openstack.Options{Env: w.env})
		},
	}
	w.Cleanup(job.Close)
	return job
}

// adoptedCluster has VMs that Kubernetes and etcd know by other names than their nodes'.
func adoptedCluster(w *world) {
	must := func(err error) {
		w.Helper()
		if err != nil {
			w.Fatal(err)
		}
	}
	founders := []string{"old-ctlplane-0", "old-ctlplane-1", "old-ctlplane-2"}
	w.plan("nodes: ctlplane: replicas: 3")
	w.files["plan.cue"].Data = bytes.Replace(w.files["plan.cue"].Data, []byte("cluster: c:"), []byte("cluster: old:"), 1)
	w.create(founders...)
	w.plan(`network: existing: "old", firewall: false, nodes: ctlplane: {replicas: 3, adopt: {
		"c-ctlplane-0": "old-ctlplane-0", "c-ctlplane-1": "old-ctlplane-1", "c-ctlplane-2": "old-ctlplane-2"}}`)
	parting, err := w.job("old").ProposeRelease(w.Context())
	must(err)
	must(w.job("old").Release(w.Context(), parting))
	w.installOperator()
	if !w.api.Has("/api/v1/namespaces/openshift-etcd") {
		w.api.Create(w, "/api/v1/namespaces", `{metadata: {name: openshift-etcd}}`)
	}
	w.api.Delete(w, etcdPods) // those of an earlier scenario
	etcd := newControlPlane(w, founders)

	const link = `{"metadata": {"annotations": {"machine.openshift.io/machine": %s}}}`
	w.api.Patch(w, nodes+"/old-ctlplane-2", link, `"openshift-machine-api/m2"`)
	proposal, err := w.job("c").Propose(w.Context())
	must(err)
	w.expect("a Machine's VM is refused", len(proposal.Refusals) == 1 && strings.HasSuffix(proposal.Refusals[0], "the Machine openshift-machine-api/m2"))
	w.api.Patch(w, nodes+"/old-ctlplane-2", link, "null")
	must(w.job("c").Adopt(w.Context(), proposal))
	w.converge()

	etcd.kill("old-ctlplane-1")
	must(w.cloud.DeleteServer("old-ctlplane-1"))
	w.writes = nil
	w.syncUntil("^wait member c-ctlplane-1: the cluster has not made it a voter")
	w.wrote("delete member c-ctlplane-1", "create node c-ctlplane-1")
	w.equal("the members", etcd.members(), "old-ctlplane-0 old-ctlplane-2")
	w.expect("the dead voter's Node and secrets are gone", !w.api.Has(nodes+"/old-ctlplane-1") && !w.api.Has(etcdSecrets+"/etcd-peer-old-ctlplane-1"))
	w.expect("the others' secrets stay", w.api.Has(etcdSecrets+"/etcd-peer-old-ctlplane-0"))
}
