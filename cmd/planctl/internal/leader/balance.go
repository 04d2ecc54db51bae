package leader

import (
	"context"
	"slices"
	"time"

	coordination "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// rebalanceDelay is how long a replica keeps its sites after it had to take one that no other did.
const rebalanceDelay = time.Minute

// A listing is what one list of the fleet's Leases shows.
type listing struct {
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

// anyLeadsFewer reports whether another replica leads fewer sites than n.
func (c listing) anyLeadsFewer(n int) bool {
	for _, load := range c.loads {
		if load < n {
			return true
		}
	}
	return false
}

// listLeases refreshes the listing, and removes the Leases of dead replicas.
func (r *Replica) listLeases(ctx context.Context, fleet string) {
	next := listing{leaders: map[string]string{}, loads: map[string]int{}, renewals: map[string]renewal{}}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.listing = next
	}()
	list, err := r.client.Leases(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: fleetLabel + "=" + fleet})
	if r.logFailure("list", err) != nil {
		return
	}
	led := map[string]int{}
	for i := range list.Items {
		lease := &list.Items[i]
		last := r.listing.renewals[lease.Name] // Only this goroutine changes it.
		if last.version != lease.ResourceVersion {
			last = renewal{lease.ResourceVersion, time.Now()}
		}
		next.renewals[lease.Name] = last
		switch site, who := lease.Labels[siteLabel], holder(lease); {
		case time.Since(last.seen) > leaseDuration:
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

// remove deletes a Lease unless it has changed. Should that fail, it expires.
func (r *Replica) remove(ctx context.Context, lease *coordination.Lease) {
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}}
	_ = r.logFailure("delete", r.client.Leases(r.namespace).Delete(ctx, lease.Name, unchanged))
}

func holder(lease *coordination.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// claim decides whether an election may write its site's Lease. A free site is for the
// replicas that lead the fewest, and for any once those have left it free for yieldTimeout.
func (r *Replica) claim(e *election) (renews, allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.leads {
		return true, true
	}
	if now := time.Now(); r.listing.anyLeadsFewer(len(r.taken)) {
		if now.Sub(e.lastYield) > yieldTimeout+retryPeriod {
			e.firstYield = now
		}
		e.lastYield = now
		if now.Sub(e.firstYield) < yieldTimeout {
			return false, false
		}
		r.keepUntil = now.Add(rebalanceDelay)
	}
	r.taken[e] = true
	return false, true
}

// balance gives up one site if another replica leads two fewer, once the last has found a leader.
func (r *Replica) balance() {
	r.mu.Lock()
	defer r.mu.Unlock()
	free := slices.ContainsFunc(r.sites, func(site string) bool { return r.listing.leaders[site] == "" })
	if free || !r.listing.anyLeadsFewer(len(r.taken)-1) || time.Now().Before(r.keepUntil) {
		return
	}
	for e := range r.taken {
		e.resign()
		return
	}
}
