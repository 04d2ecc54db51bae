package leader

import (
	"context"
	"slices"
	"time"

	coordination "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keepFor is how long a replica keeps its sites after it had to take one out of turn.
const keepFor = time.Minute

// A census is what one listing of the fleet's Leases shows.
type census struct {
	// leaders names each site's replica, and loads counts the sites of each other replica.
	leaders map[string]string
	loads   map[string]int
	// renewals are by the Lease's name.
	renewals map[string]renewal
}

// A renewal is a version of a Lease, and when it was first seen. No clock but this one is trusted.
type renewal struct {
	version string
	seen    time.Time
}

// lighter reports whether another replica leads fewer sites than n.
func (c census) lighter(n int) bool {
	for _, load := range c.loads {
		if load < n {
			return true
		}
	}
	return false
}

// survey takes a census, and removes what dead replicas have left.
func (r *Replica) survey(ctx context.Context, fleet string) {
	next := census{leaders: map[string]string{}, loads: map[string]int{}, renewals: map[string]renewal{}}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.census = next
	}()
	list, err := r.client.Leases(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: fleetLabel + "=" + fleet})
	if r.note("list", err) != nil {
		return
	}
	led := map[string]int{}
	for i := range list.Items {
		lease := &list.Items[i]
		last := r.census.renewals[lease.Name] // Only this goroutine changes it.
		if last.version != lease.ResourceVersion {
			last = renewal{lease.ResourceVersion, time.Now()}
		}
		next.renewals[lease.Name] = last
		switch site, who := lease.Labels[siteLabel], holder(lease); {
		case time.Since(last.seen) > term:
			r.remove(ctx, lease)
		case site != "":
			next.leaders[site] = who
			led[who]++
		case who != r.name:
			next.loads[who] = 0
		}
	}
	for who := range next.loads {
		next.loads[who] = led[who]
	}
}

// remove deletes a Lease unless it has changed. Should that fail, it lapses.
func (r *Replica) remove(ctx context.Context, lease *coordination.Lease) {
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}}
	_ = r.note("delete", r.client.Leases(r.namespace).Delete(ctx, lease.Name, unchanged))
}

func holder(lease *coordination.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// claim decides whether an election may write its site's Lease. A free site is for the
// replicas that lead the fewest, and for any once they have let it lie.
func (r *Replica) claim(e *election) (renews, allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.leads {
		return true, true
	}
	if now := time.Now(); r.census.lighter(len(r.taken)) {
		if now.Sub(e.lastRefusal) > patience+period {
			e.firstRefusal = now
		}
		if e.lastRefusal = now; now.Sub(e.firstRefusal) < patience {
			return false, false
		}
		r.keepUntil = now.Add(keepFor)
	}
	r.taken[e] = true
	return false, true
}

// balance gives up one site if another replica leads two fewer, once the last has found a leader.
func (r *Replica) balance() {
	r.mu.Lock()
	defer r.mu.Unlock()
	free := slices.ContainsFunc(r.sites, func(site string) bool { return r.census.leaders[site] == "" })
	if free || !r.census.lighter(len(r.taken)-1) || time.Now().Before(r.keepUntil) {
		return
	}
	for e := range r.taken {
		e.resign()
		return
	}
}
