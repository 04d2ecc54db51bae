package openshift

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

const versionName = "version"

var (
	configGroup       = kubeschema.GroupVersion{Group: "config.openshift.io", Version: "v1"}
	versionResource   = configGroup.WithResource("clusterversions")
	operatorsResource = configGroup.WithResource("clusteroperators")
	poolsResource     = kubeschema.GroupVersionResource{Group: "machineconfiguration.openshift.io", Version: "v1", Resource: "machineconfigpools"}
)

// inspectVersion tells how far the install or an upgrade has got. It returns nil for another Kubernetes than OpenShift.
func (s session) inspectVersion(ctx context.Context, nodes []corev1.Node) *planner.ClusterVersion {
	installs := s.view.Cluster.InstallsOpenShift()
	version, err := read[clusterVersion](ctx, s.client, versionResource, versionName)
	switch missing := apierrors.IsNotFound(err); {
	case err == nil:
	case missing && installs && !s.view.State().Install.Complete:
		return new(planner.ClusterVersion)
	case !installs && (missing || !s.isOpenShift(ctx, nodes)):
		return nil
	default:
		return &planner.ClusterVersion{Err: unreadable(versionResource, err)}
	}
	found, err := s.complete(ctx, version)
	if err != nil {
		return &planner.ClusterVersion{Err: err}
	}
	// A node that has come back between the two reads must not pass for one that is down without cause.
	down := slices.ContainsFunc(nodes, func(n corev1.Node) bool { return !guest.IsNodeReady(&n) })
	if last := s.view.Guest.ClusterVersion; down && len(found.Pools) == 0 && last != nil && len(last.Pools) > 0 && !last.PoolsEnded {
		found.Pools, found.PoolsEnded = last.Pools, true
	}
	return &found
}

// isOpenShift needs no right of its own, as a request is denied before it is found to be for nothing.
func (s session) isOpenShift(ctx context.Context, nodes []corev1.Node) bool {
	var served *metav1.APIResourceList
	client, err := discovery.NewDiscoveryClientForConfigAndClient(s.api.Config, s.api.HTTP)
	if err == nil {
		served, err = client.ServerResourcesForGroupVersionWithContext(ctx, configGroup.String())
	}
	if err == nil {
		return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == versionResource.Resource })
	}
	return !apierrors.IsNotFound(err) && slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Labels["node.openshift.io/os_id"] != "" })
}

// complete adds what the operators and the pools tell, and asks the former only while they matter.
func (s session) complete(ctx context.Context, version clusterVersion) (planner.ClusterVersion, error) {
	found, last := version.summary(), s.view.Guest.ClusterVersion
	seenInstalled := s.view.State().Install.Complete || last != nil && last.Installed
	found.Installed = found.Running != "" && seenInstalled || version.pastInstall(s.view.Now)
	if !found.Installed || found.Target != "" || found.Failing != "" {
		operators, now, err := readAll[clusterOperator](ctx, s.client, operatorsResource)
		if err != nil && !apierrors.IsNotFound(err) {
			return found, unreadable(operatorsResource, err)
		}
		now = cmp.Or(now, s.view.Now)
		unsettled := func(o clusterOperator) bool { return !o.settled(now) }
		found.Installed = found.Installed || version.initialized() && !slices.ContainsFunc(operators, unsettled)
		found.Operators = awaited(operators, !found.Installed, now)
	}
	if found.Running == "" {
		return found, nil
	}
	pools, _, err := readAll[pool](ctx, s.client, poolsResource)
	if err != nil && !apierrors.IsNotFound(err) { // A cluster with a hosted control plane has none.
		return found, unreadable(poolsResource, err)
	}
	found.Pools = rebooting(pools)
	if plan := s.view.Cluster; plan.InstallsOpenShift() && found.Target != plan.OpenShift.Version && isLater(plan.OpenShift.Version, found.Running) {
		_, found.NotOffered = version.offer(plan.OpenShift.Version)
	}
	return found, nil
}

func unreadable(resource kubeschema.GroupVersionResource, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the kubeconfig may not read %s: grant its user get and list on %s, %s and %s", resource.Resource,
			versionResource.GroupResource(), operatorsResource.GroupResource(), poolsResource.GroupResource())
	}
	return fmt.Errorf("reading %s: %s", resource.Resource, line(kubeconfig.Outage(err)))
}
