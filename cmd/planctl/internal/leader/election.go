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

var errGivesWay = errors.New("another replica leads fewer sites")

// An election is one attempt at a seat, and the term that follows it. As the elector's lock, it
// makes a replica give way to those that lead fewer sites.
type election struct {
	*resourcelock.LeaseLock
	replica *Replica
	site    string
	resign  context.CancelFunc

	// The replica's mutex guards the rest.
	leads bool
	// firstRefusal and lastRefusal bound the present spell of giving way.
	firstRefusal, lastRefusal time.Time
}

// stand runs for a seat again and again, until ctx ends.
func (r *Replica) stand(ctx context.Context, s seat) {
	// The elector would log each lost race as an error.
	ctx = klog.NewContext(ctx, klog.Logger{})
	for ctx.Err() == nil {
		r.newElection(s).run(ctx)
	}
}

func (r *Replica) newElection(s seat) *election {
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
	// The elector's own release could hang while the replica still passes for the leader.
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: e, LeaseDuration: term, RenewDeadline: deadline, RetryPeriod: period,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {}, // It runs in a goroutine, and so perhaps after the term.
			OnStoppedLeading: func() { e.settle(false) },
		},
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadline/2)
	defer cancel()
	lease, err := e.Client.Leases(e.LeaseMeta.Namespace).Get(ctx, e.LeaseMeta.Name, metav1.GetOptions{})
	if err == nil && holder(lease) == e.Identity() {
		e.replica.remove(ctx, lease)
	}
}

func (e *election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := e.LeaseLock.Get(ctx)
	return record, raw, e.replica.note("get", err)
}

func (e *election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(func() error { return e.replica.note("create", e.LeaseLock.Create(ctx, record)) })
}

func (e *election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(func() error { return e.replica.note("update", e.LeaseLock.Update(ctx, record)) })
}

func (e *election) write(do func() error) error {
	if e.site == "" {
		return do()
	}
	renews, allowed := e.replica.claim(e)
	if !allowed {
		return errGivesWay
	}
	err := do()
	if !renews {
		e.settle(err == nil)
	}
	return err
}

// settle records whether the replica leads the site, and announces a change.
func (e *election) settle(leads bool) {
	r := e.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if !leads {
		delete(r.taken, e)
	}
	if leads == e.leads {
		return
	}
	if e.leads = leads; leads {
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
