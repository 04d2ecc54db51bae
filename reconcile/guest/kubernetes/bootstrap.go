package kubernetes

import (
	"context"

	"github.com/planctl/planctl/schema"
)

// findBootstrapEnd looks for OpenShift's two signals. The first alone comes while the
// bootstrap node may still be a member of etcd.
func (s *survey) findBootstrapEnd(ctx context.Context) {
	if set := s.cluster.Bootstrap(); set == nil || set.Until != schema.UntilKubernetes || s.facts().BootstrapEnded {
		return
	}
	progress, err := get[struct{ Data map[string]string }](ctx, s.client, namespaced("kube-system", "configmaps/bootstrap"))
	var operator etcdOperator
	if err == nil || notFound(err) {
		operator, err = get[etcdOperator](ctx, s.client, operatorPath)
	}
	switch {
	case err != nil && !notFound(err):
		s.failed(err)
	case progress.Data["status"] != "complete":
		s.note("bootstrap stays until the ConfigMap kube-system/bootstrap has status: complete")
	case !operator.Status.Conditions.holds("EtcdBootstrapMemberRemoved"):
		s.note("bootstrap stays until etcd/cluster has the condition EtcdBootstrapMemberRemoved")
	default:
		s.found.BootstrapDone = true
	}
}
