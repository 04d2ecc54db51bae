package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	api "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// A store is the Leases of an API server.
type store struct {
	sync.Mutex
	leases  map[string]*api.Lease
	version int
}

// A daemon is a replica, its connection to the store, and what it has been told that it leads.
type daemon struct {
	coordination.LeaseInterface
	store   *store
	cut     atomic.Bool
	stop    context.CancelFunc
	sites   atomic.Pointer[[]string]
	changes atomic.Int64
}

func (d *daemon) Leases(string) coordination.LeaseInterface { return d }

// change replaces a Lease that has this version, where "" is none and "any" only reads.
func (d *daemon) change(name, version string, next *api.Lease) (*api.Lease, error) {
	d.store.Lock()
	defer d.store.Unlock()
	switch old := d.store.leases[name]; {
	case d.cut.Load():
		return nil, errors.New("no route")
	case old == nil && version != "":
		return nil, apierrors.NewNotFound(api.Resource("leases"), name)
	case version == "any":
		return old.DeepCopy(), nil
	case old != nil && old.ResourceVersion != version:
		return nil, apierrors.NewConflict(api.Resource("leases"), name, nil)
	case next == nil:
		delete(d.store.leases, name)
		return nil, nil
	}
	d.store.version++
	next = next.DeepCopy()
	next.ResourceVersion, d.store.leases[name] = strconv.Itoa(d.store.version), next
	return next.DeepCopy(), nil
}

func (d *daemon) Get(_ context.Context, name string, _ meta.GetOptions) (*api.Lease, error) {
	return d.change(name, "any", nil)
}

func (d *daemon) Create(_ context.Context, lease *api.Lease, _ meta.CreateOptions) (*api.Lease, error) {
	return d.change(lease.Name, "", lease)
}

func (d *daemon) Update(_ context.Context, lease *api.Lease, _ meta.UpdateOptions) (*api.Lease, error) {
	return d.change(lease.Name, lease.ResourceVersion, lease)
}

func (d *daemon) Delete(_ context.Context, name string, options meta.DeleteOptions) error {
	_, err := d.change(name, *options.Preconditions.ResourceVersion, nil)
	return err
}

func (d *daemon) List(context.Context, meta.ListOptions) (*api.LeaseList, error) {
	if d.cut.Load() {
		return nil, errors.New("no route")
	}
	d.store.Lock()
	defer d.store.Unlock()
	list := new(api.LeaseList)
	for _, lease := range d.store.leases {
		list.Items = append(list.Items, *lease.DeepCopy())
	}
	return list, nil
}

func (s *store) start(t *testing.T, sites int) *daemon {
	d := &daemon{store: s}
	d.sites.Store(new([]string))
	replica := newReplica(d, "default", slog.New(slog.DiscardHandler))
	var names []string
	for i := range sites {
		names = append(names, fmt.Sprint("site-", i))
	}
	replica.Share("acme", names)
	var ctx context.Context
	ctx, d.stop = context.WithCancel(t.Context())
	go func() { replica.Run(ctx); close(replica.led) }()
	go func() {
		for sites := range replica.Led() {
			d.sites.Store(&sites)
			d.changes.Add(1)
		}
	}()
	return d
}

// after lets time pass, in which no site may have two leaders, and returns the shares in order of size.
func after(t *testing.T, wait time.Duration, daemons ...*daemon) (shares []int) {
	t.Helper()
	for range wait / (100 * time.Millisecond) {
		time.Sleep(100 * time.Millisecond)
		synctest.Wait()
		var led []string
		shares = nil
		for _, d := range daemons {
			led, shares = append(led, *d.sites.Load()...), append(shares, len(*d.sites.Load()))
		}
		slices.Sort(led)
		if len(slices.Compact(slices.Clone(led))) < len(led) {
			t.Fatalf("a site has two leaders: %q", led)
		}
	}
	slices.Sort(shares)
	return shares
}

func expect(t *testing.T, when string, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s the shares are %v, want %v", when, got, want)
	}
}

func TestSitesAreSharedEvenlyAndTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{leases: map[string]*api.Lease{}}
		a := s.start(t, 9)
		expect(t, "alone", after(t, time.Second, a), 9)
		b, c := s.start(t, 9), s.start(t, 9)
		expect(t, "once two have joined", after(t, 4*time.Minute, a, b, c), 3, 3, 3)

		a.cut.Store(true)
		expect(t, "cut off", after(t, 10*time.Second, a), 0)
		shares := after(t, 20*time.Second, a, b, c)
		expect(t, "30 seconds after that, summed up,", []int{shares[0], shares[1] + shares[2]}, 0, 9)
		a.cut.Store(false)
		expect(t, "once it is back", after(t, 4*time.Minute, a, b, c), 3, 3, 3)

		a.stop()
		b.stop()
		expect(t, "sooner than a term after two stops", after(t, 11*time.Second, a, b, c), 0, 0, 9)
	})
}

func TestSitesThatOnlyOneReplicaKnowsKeepALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{leases: map[string]*api.Lease{}}
		behind, ahead := s.start(t, 0), s.start(t, 3)
		after(t, 10*time.Minute, behind, ahead)
		if changes := ahead.changes.Load(); changes > 3+2*10 {
			t.Errorf("its sites changed %d times in ten minutes", changes)
		}
		if led := len(*ahead.sites.Load()); led < 2 { // One may be on offer.
			t.Errorf("it leads %d sites", led)
		}
	})
}
