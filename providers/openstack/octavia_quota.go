package openstack

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// addCosts gives a balancer the cost of the parts that it lacks. The members of a node that has
// no port yet are charged to that port, so that a node is not built if it could not join.
func (l balancerListing) addCosts(x *expansion, r *providers.Resource, spec *balancerSpec) {
	members := 0
	for _, node := range x.Intents {
		n := 0
		for _, service := range spec.Services {
			if x.Cluster.InPool(service.Pool, node.Set) {
				n++
			}
		}
		if _, built := x.existing[portKey(node.Name)]; !built {
			port := x.byKey[portKey(node.Name)]
			port.Cost = append(port.Cost, growth(cost(quotaPoolMembers, n))...)
		} else if node.Serves {
			members += n
		}
	}
	beyond := func(listeners int, pools []balancerPool) []providers.Amount {
		monitors, joined := countParts(pools)
		n := len(spec.Services)
		return growth(cost(quotaListeners, n-listeners), cost(quotaPools, n-len(pools)), cost(quotaMonitors, n-monitors), cost(quotaPoolMembers, members-joined))
	}
	r.Cost = append(one(quotaBalancers), beyond(0, nil)...)
	if i := slices.IndexFunc(l.trees, func(t *balancerTree) bool { return t.ID == x.existing[r.Key].ID }); i >= 0 {
		r.Growth = beyond(len(l.trees[i].listeners), slices.Collect(maps.Values(l.trees[i].pools)))
	}
}

func countParts(pools []balancerPool) (monitors, members int) {
	for _, p := range pools {
		members += len(p.Members)
		if p.MonitorID != "" {
			monitors++
		}
	}
	return monitors, members
}

// readBalancerQuotas counts what is in use, as Octavia tells only the limits. Its parts are
// unlimited by default, and are listed only where they are not.
func (obs *observer) readBalancerQuotas(ctx context.Context) error {
	var reply struct {
		Quota struct {
			Listener, Pool, Member *int
			// Zed answers with the older spelling, and the API's reference has the newer.
			Balancer    *int `json:"loadbalancer"`
			OldBalancer *int `json:"load_balancer"`
			Monitor     *int `json:"healthmonitor"`
			OldMonitor  *int `json:"health_monitor"`
		}
	}
	if err := obs.client.Get(ctx, api.Octavia.At("lbaas", "quotas", obs.session.Project), &reply); err != nil {
		return err
	}
	limits := reply.Quota
	obs.addCounted(quotaBalancers, cmp.Or(limits.Balancer, limits.OldBalancer), listingOf[balancerListing](obs.inventory).inProject)

	if limited(limits.Listener) {
		listeners, err := listTable[listener](ctx, obs.client, api.Octavia.At("lbaas", "listeners").With("project_id", obs.session.Project), "listeners")
		if err != nil {
			return err
		}
		obs.addCounted(quotaListeners, limits.Listener, len(listeners))
	}
	monitorLimit := cmp.Or(limits.Monitor, limits.OldMonitor)
	if !limited(limits.Pool) && !limited(monitorLimit) && !limited(limits.Member) {
		return nil
	}
	pools, err := api.List[balancerPool](ctx, obs.client, api.Octavia.At("lbaas", "pools").With("project_id", obs.session.Project), "pools")
	if err != nil {
		return err
	}
	monitors, members := countParts(pools)
	obs.addCounted(quotaPools, limits.Pool, len(pools))
	obs.addCounted(quotaMonitors, monitorLimit, monitors)
	obs.addCounted(quotaPoolMembers, limits.Member, members)
	return nil
}
