package kubetest

import (
	"net/http"
	"testing"
)

const admissionAPI = "/apis/admissionregistration.k8s.io/v1"

// admissionPolicy refuses what the webhooks of Cluster API and its OpenStack provider refuse of the
// small chart's objects. Like them, it lets a control plane go back, and a deployment go anywhere.
const admissionPolicy = `
metadata: {name: webhooks}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: [kubeadmcontrolplanes, openstackclusters]}]
  validations:
  - expression: >-
      object.kind != 'KubeadmControlPlane' || int(object.spec.version.split('.')[1]) <= int(oldObject.spec.version.split('.')[1]) + 1
    messageExpression: >-
      'spec.version: Forbidden: cannot update Kubernetes version from ' + oldObject.spec.version + ' to ' + object.spec.version
  - expression: >-
      object.kind != 'OpenStackCluster' || object.spec.apiServerLoadBalancer == oldObject.spec.apiServerLoadBalancer
    message: 'spec: Forbidden: cannot be modified'
`

// startAdmission returns once the policy is in force.
func (s *ClusterAPI) startAdmission(t testing.TB) {
	t.Helper()
	const probes = "/apis/" + infraGroup + "/v1beta1/namespaces/default/openstackclusters"
	s.Create(t, admissionAPI+"/validatingadmissionpolicies", "%s", admissionPolicy)
	s.Create(t, admissionAPI+"/validatingadmissionpolicybindings", "{metadata: {name: webhooks}, spec: {policyName: webhooks, validationActions: [Deny]}}")
	s.Create(t, probes, "{apiVersion: %s/v1beta1, kind: OpenStackCluster, metadata: {name: probe}, spec: {apiServerLoadBalancer: a}}", infraGroup)
	Eventually(t, "the admission policy is in force", func() bool {
		_, err := s.Do(http.MethodPatch, probes+"/probe?dryRun=All", `{"spec": {"apiServerLoadBalancer": "b"}}`, nil)
		return err != nil
	})
	s.Delete(t, probes+"/probe")
}
