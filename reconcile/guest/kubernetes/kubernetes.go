// Package kubernetes knows the Kubernetes cluster inside the VMs, whatever its distribution. Most
// files are one job: it finds its actions in an inspection, which only reads, and carries one out
// in a session. Nothing is remembered between the two, so any write may be a process's last.
package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/transport"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Check is the guest.Check for clusters whose API planctl has a way into. List it last: it reads what the checks
// before it have found, which is their readiness results and their way to etcd, which wins.
type Check struct {
	// Distributions has one for each that a plan can name.
	Distributions []guest.Distribution
	// Trusted lets a kubeconfig run a command and name any file.
	Trusted bool
	// ApplyLimit is how long one try at a manifest may take. The default is a minute.
	ApplyLimit time.Duration
	// WrapTransport takes the place of the network in a test.
	WrapTransport transport.WrapperFunc

	mu          sync.Mutex
	connections map[string]connection
}

var _ guest.Check = (*Check)(nil)

// A connection is a client, with what it was made from.
type connection struct {
	plan    *schema.Cluster
	keys    providers.KeysReference
	address providers.API
	ageKey  *secrets.Key
	*client
}

// renewal is how long before their end planctl's own credentials are replaced. No pass takes longer.
const renewal = 15 * time.Minute

func (c connection) serves(view planner.View) bool {
	if c.plan != view.Cluster || c.plan.Kubeconfig != nil {
		return c.plan == view.Cluster
	}
	now, lasts := view.State(), c.api.Expires.IsZero() || time.Until(c.api.Expires) > renewal
	return c.keys == now.Keys && c.address == now.API && c.ageKey == view.AgeKey && lasts
}

// A session is one cluster's API, and what is known of its VMs.
type session struct {
	*client
	view         planner.View
	cluster      *schema.Cluster
	distribution guest.Distribution
	applyLimit   time.Duration
}

var acts = map[providers.Kind]func(session, context.Context, planner.Action) error{
	kindNode:         session.changeNode,
	kindCSR:          session.approve,
	kindCordon:       session.changeCordon,
	kindPod:          session.evict,
	kindManifest:     session.applyManifest,
	kindStorageClass: session.changeClass,
}

// Concerns implements guest.Check.
func (*Check) Concerns(cluster *schema.Cluster) bool { return cluster.HasAPI() }

// Act implements guest.Check.
func (k *Check) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	s, err := k.open(view)
	if err != nil {
		return true, err
	}
	if act := acts[action.Kind]; act != nil {
		return true, brief(act(s, ctx, action))
	}
	handled, err = s.distribution.Act(ctx, s.api, view, action)
	return handled, brief(err)
}

// open returns a session without a client if it fails.
func (k *Check) open(view planner.View) (session, error) {
	s := session{view: view, cluster: view.Cluster, applyLimit: k.ApplyLimit}
	name := s.cluster.Distribution().Name
	i := slices.IndexFunc(k.Distributions, func(d guest.Distribution) bool { return d.Name() == name })
	if i < 0 {
		return s, fmt.Errorf("this build of planctl does not know %s", name)
	}
	s.distribution = k.Distributions[i]
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.connections[view.Name]
	if old.serves(view) {
		s.client = old.client
		return s, nil
	}
	var err error
	if s.client, err = k.connect(s); err != nil {
		return s, err
	}
	if old.client != nil {
		old.api.Close()
	}
	if k.connections == nil {
		k.connections = map[string]connection{}
	}
	k.connections[view.Name] = connection{s.cluster, view.State().Keys, view.State().API, view.AgeKey, s.client}
	return s, nil
}

func (k *Check) connect(s session) (*client, error) {
	if s.cluster.Kubeconfig == nil {
		config, err := s.distribution.Credentials(s.view)
		if err != nil {
			return nil, err
		}
		config.Wrap(k.WrapTransport)
		return newClient(config)
	}
	content, err := s.cluster.Kubeconfig.Bytes()
	if err != nil {
		return nil, err
	}
	var c *client
	config, err := kubeconfig.Config(content, s.cluster.Kubernetes.Files, k.Trusted)
	if err == nil {
		config.Wrap(k.WrapTransport)
		c, err = newClient(config)
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s is refused: %w", s.cluster.Kubeconfig, err)
	}
	return c, nil
}

// owner is the value of markOwner.
func (s session) owner() string { return s.view.Fleet.Name + "/" + s.view.Name }
