package openstack

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// preflight reads what matters only to a create, such as the quotas. For a site at rest it
// reads nothing, unless all quotas are asked for.
func (obs *observer) preflight(ctx context.Context, objects []providers.Object, allQuotas bool) error {
	obs.warnOfFormats()
	byCluster := providers.ByCluster(objects)
	var missing []providers.Resource
	for _, cluster := range obs.plans {
		missing = append(missing, obs.predictCreates(cluster, byCluster[cluster.Name], obs.stored[cluster.Name].State)...)
	}

	obs.group, ctx = errgroup.WithContext(ctx)
	charged := chargedBy(missing)
	services := []api.Service{api.Nova, api.Neutron, api.Cinder}
	// The use of these quotas is counted in listings, which only a plan or a record calls for.
	if obs.listings[kindBalancer] != nil {
		services = append(services, api.Octavia)
	}
	if obs.listings[kindDNSRecord] != nil {
		services = append(services, api.Designate)
	}
	for _, service := range services {
		if needed := slices.Contains(charged, service); (needed || allQuotas) && obs.session.Lacks(service) == "" {
			obs.spawn(func() error { return obs.readQuotas(ctx, service, needed) })
		}
	}
	for _, listing := range obs.listings {
		if own, ok := listing.(preparer); ok {
			own.prepare(ctx, obs, missing)
		}
	}
	if err := obs.group.Wait(); err != nil {
		return err
	}
	if i := slices.IndexFunc(obs.free, func(a providers.Amount) bool { return a.Quota == quotaMembers }); i >= 0 {
		obs.free = append(obs.free, listingOf[serverGroupListing](obs.inventory).freeMembers(obs, obs.free[i].N)...)
	}
	return nil
}

// anySpec reports whether one of the resources has a matching spec of type S.
func anySpec[S providers.Spec](resources []providers.Resource, match func(S) bool) bool {
	return slices.ContainsFunc(resources, func(r providers.Resource) bool {
		spec, ok := r.Spec.(S)
		return ok && match(spec)
	})
}

// predictCreates returns a sample of each resource that the planner may ask to create or enlarge. It errs
// towards too many: one more node stands for all that a set which is not at rest may get.
func (inv *inventory) predictCreates(cluster *schema.Cluster, objects []providers.Object, state providers.State) []providers.Resource {
	request := providers.Request{Fleet: inv.fleet, Cluster: cluster, Now: inv.now, Objects: objects}
	working, taken := make(map[providers.Key]bool, len(objects)), map[string]bool{}
	vms := map[string][]providers.Object{}
	for _, o := range objects {
		if o.Phase == providers.Failed || o.Phase == providers.Deleting {
			continue
		}
		if o.Kind == providers.KindNode {
			taken[o.Name], vms[o.Mark.Set] = true, append(vms[o.Mark.Set], o)
		}
	}
	for _, o := range objects {
		// What a vanished node has left may have to be made again.
		working[o.Key] = o.Phase != providers.Failed && (o.Mark.Node == "" || taken[o.Mark.Node])
	}
	for _, set := range cluster.Sets {
		grows := len(vms[set.Name]) < state.CountOf(set, len(vms[set.Name])) && (set.Role != schema.RoleBootstrap || !state.BootstrapEnded)
		grows = grows || set.Voter && (cluster.Restore != state.Kubeadm.Restored || len(state.Kubeadm.Expiring) > 0)
		for _, vm := range vms[set.Name] {
			request.Intents = append(request.Intents, providers.Intent{Name: vm.Name, Set: set, Serves: true})
			grows = grows || inv.mayBeReplaced(cluster, set, vm) || state.For(vm.ID).Op != ""
		}
		if !grows {
			continue
		}
		for _, name := range cluster.FreeNames(set, 1, func(name string) bool { return taken[name] }) {
			request.Intents = append(request.Intents, providers.Intent{Name: name, Set: set, Serves: true})
		}
	}
	return slices.DeleteFunc(inv.Expand(request).Resources, func(r providers.Resource) bool {
		// A machine that grows has its sample already.
		grows := len(r.Growth) > 0 && r.Kind != providers.KindNode
		return working[r.Key] && (!grows || r.CreateOnly) || r.CreateOnly && working[nodeKey(r.Mark.Node)]
	})
}

func (inv *inventory) mayBeReplaced(cluster *schema.Cluster, set *schema.NodeSet, vm providers.Object) bool {
	changes, _ := inv.Drift(cluster, set, vm) // the planner meets the same error
	return len(providers.Pending(set, changes)) > 0 && set.Update != schema.UpdateOnCreate || slices.Contains(set.Retire, vm.Name)
}
