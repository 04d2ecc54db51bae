//go:build lab

package capi

import (
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/schema"
)

// TestLabGrowth has the real planner decide, and the real Helm take the replicas back.
func TestLabGrowth(t *testing.T) {
	management := kubetest.StartClusterAPI(t)
	// The teardown comes when a test has ended, and needs the server.
	t.Run("ahead of an upgrade", func(t *testing.T) { testGrowth(t, management) })
}

func testGrowth(t *testing.T, management *kubetest.ClusterAPI) {
	r := newRig(t, management)
	d, ctlplanes, plan, write := r.Driver, r.Cluster.Set(ctlplaneSet), r.plan, r.write
	// machines waits until there are so many, of which so many have the first image.
	first := management.List(core + "/machines")[0].Spec.InfrastructureRef
	machines := func(all, old int) {
		t.Helper()
		kubetest.Eventually(t, "the Machines are as they should be", func() bool {
			found := management.List(core + "/machines")
			return len(found) == all && len(slices.DeleteFunc(found, func(m kubetest.Object) bool { return m.Spec.InfrastructureRef != first })) == old
		})
	}
	ask := func(workers int, image string) {
		d.Set().Replicas = workers
		d.Edit(func(m *schema.Machine) { m.Image = image })
	}

	const held = "update release: replaces 3 workers: image rhcos -> rhcos-next [approval]"
	const both = held + "\nupdate replicas: ctlplane 1 -> 3" + ahead + "\nupdate replicas: worker 1 -> 3" + ahead
	ask(3, "rhcos-next")
	ctlplanes.Replicas = 3

	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	management.Create(t, rbac+"clusterroles", `{metadata: {name: ci}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}`)
	management.Create(t, rbac+"clusterrolebindings", `{metadata: {name: ci}, roleRef: {kind: ClusterRole, name: ci}, subjects: [{kind: User, name: ci}]}`)
	r.login = kubetest.Kubeconfig(management.URL, management.Authority.Cert, "as: ci, token: "+kubetest.AdminToken)
	d.Restart()
	read := plan("", both)
	err := write(read)
	r.login = management.Kubeconfig()
	d.Restart()
	if err == nil || !strings.Contains(err.Error(), `User "ci" cannot patch`) {
		t.Errorf("a reader's write gives %v", err)
	}

	growth := plan("", both)
	d.Must(write(growth))
	machines(6, 6)
	if err := write(growth); err == nil || !strings.Contains(err.Error(), "has changed since it was read") {
		t.Errorf("a write from an old observation gives %v", err)
	}
	if after := plan("", held); after.Digest != growth.Digest || writesOf(after) != held {
		t.Errorf("the digest %s has become %s, with %s", growth.Digest, after.Digest, writesOf(after))
	}

	t.Log("the image is reverted, and then the size, although Helm's values still have that")
	ask(3, "rhcos")
	plan("", "")
	ask(1, "rhcos")
	d.Must(write(plan("", "update release: worker 3 -> 1")))
	machines(4, 4)

	t.Log("the digest from before the growth releases the upgrade after it")
	ask(3, "rhcos-next")
	growth = plan("", held+"\nupdate replicas: worker 1 -> 3")
	d.Must(write(growth))
	machines(6, 6)
	d.Must(write(plan(growth.Digest, strings.TrimSuffix(held, " [approval]"))))
	machines(6, 3)
	plan("", "")

	t.Log("Helm now shares the field, and can still lower it")
	ask(2, "rhcos-next")
	d.Must(write(plan("", "update release: worker 3 -> 2")))
	machines(5, 3)
}
