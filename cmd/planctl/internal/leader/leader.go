// Package leader divides a fleet's sites among daemons, through Kubernetes Leases.
//
// Each site has a Lease and an election. Each replica also renews a Lease of its own, so
// that the others know of one that leads nothing yet. This only divides the work: the
// lease in a cluster's record is what keeps two writers apart.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// A candidate reads a Lease every 1 to 2.2 retry periods. At worst it sees the last renewal one
// read late, waits out the lease duration, notices that one read late, and yields until the first
// read after yieldTimeout: 26 seconds in all.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = 1500 * time.Millisecond
	// yieldTimeout is how long a free site is left to a replica that leads fewer.
	yieldTimeout = 4 * time.Second
)

// A Replica is this process's part in sharing a fleet.
type Replica struct {
	client    coordination.LeasesGetter
	namespace string
	// id is random, and name adds the host to it for people.
	id, name string
	log      *slog.Logger
	led      chan []string
	changed  chan struct{}

	mu    sync.Mutex
	fleet string
	sites []string
	// taken holds the elections whose site is led or being taken. listing is the last that was read.
	taken   map[*election]bool
	listing listing
	// keepUntil stops a replica from giving up again and again what no other takes.
	keepUntil time.Time
	failing   map[string]bool
}

// Kubernetes returns a replica that does nothing until it is Run. It finds its API server and
// namespace as kubectl does, or else by the pod's service account.
func Kubernetes(log *slog.Logger) (*Replica, error) {
	settings := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	config, err := settings.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("--coordinate kubernetes needs a pod's service account, or a kubeconfig that KUBECONFIG names")
	} else if err != nil {
		return nil, fmt.Errorf("the kubeconfig for --coordinate: %w", err)
	}
	// The default limit would starve the renewals of a few dozen sites.
	config.QPS, config.Timeout, config.UserAgent = -1, renewDeadline/2, "planctl"
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig for --coordinate: %w", err)
	}
	namespace, _, err := settings.Namespace()
	return newReplica(client, namespace, log), err
}

func newReplica(client coordination.LeasesGetter, namespace string, log *slog.Logger) *Replica {
	host, _ := os.Hostname() // It is only for display.
	id := strings.ToLower(rand.Text()[:8])
	return &Replica{
		client: client, namespace: namespace, id: id, name: host + "_" + id, log: log,
		led: make(chan []string, 1), changed: make(chan struct{}, 1), taken: map[*election]bool{}, failing: map[string]bool{},
	}
}

// Share says which fleet and sites there are now. It does not block.
func (r *Replica) Share(fleet string, sites []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fleet, r.sites = fleet, sites
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Led sends the sites that this replica leads, whenever they change.
func (r *Replica) Led() <-chan []string { return r.led }

// Leader names the replica that leads a site, if one is known to.
func (r *Replica) Leader(site string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listing.leaders[site]
}

// Run takes part until ctx ends, and then gives up its Leases.
func (r *Replica) Run(ctx context.Context) {
	r.log.Info("sharing the sites", "replica", r.name, "namespace", r.namespace)
	var all sync.WaitGroup
	defer all.Wait()
	running := map[leaseKey]context.CancelFunc{}
	ticker := time.NewTicker(retryPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		case <-ticker.C:
		}
		leaseKeys := r.leaseKeys()
		if len(leaseKeys) > 0 {
			r.listLeases(ctx, leaseKeys[0].fleet)
			r.balance()
		}
		maps.DeleteFunc(running, func(s leaseKey, stop context.CancelFunc) bool {
			if !slices.Contains(leaseKeys, s) {
				stop()
				return true
			}
			return false
		})
		for _, s := range leaseKeys {
			if running[s] == nil {
				campaignCtx, stop := context.WithCancel(ctx)
				running[s] = stop
				all.Go(func() { r.campaign(campaignCtx, s) })
			}
		}
	}
}

// A leaseKey says what one Lease is for: a site or, with none, this replica's presence.
type leaseKey struct{ fleet, site string }

func (r *Replica) leaseKeys() []leaseKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fleet == "" {
		return nil
	}
	leaseKeys := []leaseKey{{fleet: r.fleet}}
	for _, site := range r.sites {
		leaseKeys = append(leaseKeys, leaseKey{r.fleet, site})
	}
	return leaseKeys
}

// logFailure logs when the requests of one verb begin to fail, and returns their error.
func (r *Replica) logFailure(verb string, err error) error {
	// What a create does not find is the namespace.
	lostRace := apierrors.IsNotFound(err) && verb != "create" || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if lostRace || errors.Is(err, context.Canceled) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !r.failing[verb] {
		r.log.Error("cannot "+verb+" Leases", "namespace", r.namespace, "error", err)
	}
	r.failing[verb] = err != nil
	return err
}
