//go:build lab

package deploy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/planctl/planctl/internal/kubetest"
)

func TestLabTheAPIServerAcceptsTheManifests(t *testing.T) {
	t.Parallel()
	// The components only add to the rest, so this covers the manifests without them too.
	dir := t.TempDir()
	kustomization, err := os.ReadFile("../../deploy/kubernetes/kustomization.yaml")
	if err := cmp.Or(err, os.CopyFS(dir, os.DirFS("../../deploy/kubernetes"))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+"/kustomization.yaml", bytes.Replace(kustomization, []byte("# components:"), []byte("components:"), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		t.Fatal(err)
	}
	server := kubetest.Start(t)
	for _, object := range objects.Resources() {
		path := "/apis/" + object.GetApiVersion()
		if object.GetApiVersion() == "v1" {
			path = "/api/v1"
		}
		if object.GetNamespace() != "" {
			path += "/namespaces/" + object.GetNamespace()
		}
		server.Create(t, path+"/"+strings.ToLower(object.GetKind())+"s?fieldValidation=Strict", "%s", object.MustYaml())
	}

	// No controller runs, so make the pod that the namespace's restricted policy has to admit.
	pod := server.Field(t, "/apis/apps/v1/namespaces/planctl/deployments/planctl", "spec", "template", "spec")
	server.Create(t, "/api/v1/namespaces/planctl/pods", "{apiVersion: v1, kind: Pod, metadata: {name: planctl}, spec: %s}", pod)
	for _, want := range []string{"PLANCTL_INSTALLERS", "planctl-installers", "PLANCTL_AUTOSCALER_LISTEN", "9464", "9465", "/etc/planctl", "/tmp"} {
		if !strings.Contains(pod, want) {
			t.Errorf("the pod lacks %s: %s", want, pod)
		}
	}

	may := func(verb, group, resource, namespace string) bool {
		answer, err := server.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Sprintf(
			`{spec: {user: "system:serviceaccount:planctl:planctl", resourceAttributes: {verb: %q, group: %q, resource: %q, namespace: %q}}}`,
			verb, group, resource, namespace), nil)
		var review struct{ Status struct{ Allowed bool } }
		if err != nil || json.Unmarshal(answer, &review) != nil {
			t.Fatalf("%v: %s", err, answer)
		}
		return review.Status.Allowed
	}
	for _, verb := range []string{"get", "list", "create", "update", "delete"} {
		kubetest.Eventually(t, "planctl may "+verb+" Leases", func() bool { return may(verb, "coordination.k8s.io", "leases", "planctl") })
	}
	if may("update", "coordination.k8s.io", "leases", "kube-system") || may("get", "", "secrets", "planctl") {
		t.Error("planctl may do more than it needs")
	}
}
