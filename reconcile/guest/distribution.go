package guest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Distribution is what differs from one kind of Kubernetes to another. The package kubernetes
// does all the rest, and picks the one whose name is that of the cluster's schema.Distribution.
// It is called concurrently and remembers nothing. It may return client-go's errors as they are.
type Distribution interface {
	Name() string
	Installer

	// ManagesEtcd reports whether a cluster with this plan may have its etcd run by the
	// distribution. If so, its members are unknown whenever its API cannot be asked.
	ManagesEtcd(cluster *schema.Cluster) bool
	// Inspect is called once the API has answered and is known to be this cluster's, with
	// its Nodes. It writes nothing. Of its result, all counts that only a distribution can
	// tell, with Actions, Notes, Unchecked and Errors, and Health for a VM whose Node is Ready.
	Inspect(ctx context.Context, api *kubeconfig.Connection, view planner.View, nodes Nodes) planner.GuestState
	// Act makes the write of an action from Inspect, or of a change to a member of the etcd that
	// Inspect has found. It is repeated after a kill, so one that is done already is no error.
	Act(ctx context.Context, api *kubeconfig.Connection, view planner.View, action planner.Action) (handled bool, err error)

	// BootstrapWaitsFor says what has yet to happen before the bootstrap node may go, as the end of
	// the sentence "bootstrap stays until". It returns "" once that node may go.
	BootstrapWaitsFor(ctx context.Context, api *kubeconfig.Connection) (string, error)
	// CheckRequester says why a user may not ask for a new node's client certificate, or returns nil.
	// The caller checks all else about the request.
	CheckRequester(user string, groups []string) error
	// MachineAnnotation is the one that links a Node to a Machine of the distribution's own, or "".
	MachineAnnotation() string
}

// Nodes are those that a cluster's API lists.
type Nodes struct {
	All []corev1.Node
	// OfVM holds each VM's own, by the VM's ID.
	OfVM map[string]*corev1.Node
}

// An Installer is the part of a Distribution for the clusters that planctl brings up itself, and whose keys it has.
type Installer interface {
	// Install reports whether there is no way in yet, and so nothing to drain. Then it looks at how far
	// the install has got, and all of its result counts. It writes nothing.
	Install(ctx context.Context, view planner.View) (found planner.GuestState, underWay bool)
	// Unfinished reports whether the install goes on although there is a way in. Until it ends, the API may
	// show a certificate that is not its last, and gets none of the plan's manifests or storage classes.
	Unfinished(view planner.View) bool

	// Credentials opens the keys for the way in, unless the plan has a kubeconfig. It does not use the network.
	Credentials(view planner.View) (*rest.Config, error)
}
