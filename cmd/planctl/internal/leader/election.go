package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const (
	fleetLabel = "planctl/fleet"
	siteLabel  = "planctl/site"
)

var errYields = errors.New("another replica leads fewer sites")

// An election is one attempt to take a Lease, and the time for which it is then held. As the elector's lock, it
// makes a replica yield to those that lead fewer sites.
type election struct {
	*resourcelock.LeaseLock
	replica *Replica
	site    string
	resign  context.CancelFunc

	// The replica's mutex guards the rest.
	leads bool
	// firstYield and lastYield bound the current run of yielding.
	firstYield, lastYield time.Time
}

// campaign competes for a Lease again and again, until ctx ends.
func (r *Replica) campaign(ctx context.Context, s leaseKey) {
	// The elector would log each lost race as an error.
	ctx = klog.NewContext(ctx, klog.Logger{})
	for ctx.Err() == nil {
		r.newElection(s).run(ctx)
	}
}

func (r *Replica) newElection(s leaseKey) *election {
	lock := &resourcelock.LeaseLock{
		Client: r.client, LockConfig: resourcelock.ResourceLockConfig{Identity: r.name},
		LeaseMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "planctl." + s.fleet + ".replica." + r.id},
		Labels:    map[string]string{fleetLabel: s.fleet},
	}
	if s.site != "" {
		lock.LeaseMeta.Name, lock.Labels[siteLabel] = "planctl."+s.fleet+".site."+s.site, s.site
	}
	return &election{LeaseLock: lock, replica: r, site: s.site}
}

func (e *election) run(ctx context.Context) {
	ctx, e.resign = context.WithCancel(ctx)
	defer e.resign()
	// The elector's own release could hang while the replica still counts as the leader.
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: e, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {}, // It runs in a goroutine, and so perhaps after the Lease is lost.
			OnStoppedLeading: func() { e.setLeading(false) },
		},
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewDeadline/2)
	defer cancel()
	lease, err := e.Client.Leases(e.LeaseMeta.Namespace).Get(ctx, e.LeaseMeta.Name, metav1.GetOptions{})
	if err == nil && holder(lease) == e.Identity() {
		e.replica.remove(ctx, lease)
	}
}

func (e *election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := e.LeaseLock.Get(ctx)
	return record, raw, e.replica.logFailure("get", err)
}

func (e *election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(func() error { return e.replica.logFailure("create", e.LeaseLock.Create(ctx, record)) })
}

func (e *election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(func() error { return e.replica.logFailure("update", e.LeaseLock.Update(ctx, record)) })
}

func (e *election) write(do func() error) error {
	if e.site == "" {
		return do()
	}
	renews, allowed := e.replica.claim(e)
	if !allowed {
		return errYields
	}
	err := do()
	if !renews {
		e.setLeading(err == nil)
	}
	return err
}

// setLeading records whether the replica leads the site, and announces a change.
func (e *election) setLeading(leads bool) {
	r := e.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if !leads {
		delete(r.taken, e)
	}
	if leads == e.leads {
		return
	}
	e.leads = leads
	if leads {
		r.log.Info("leading the site", "site", e.site)
	} else {
		r.log.Info("no longer leading the site", "site", e.site)
	}
	var sites []string
	for other := range r.taken {
		if other.leads {
			sites = append(sites, other.site)
		}
	}
	slices.Sort(sites)
	select {
	case <-r.led: // It is out of date.
	default:
	}
	r.led <- sites
}
