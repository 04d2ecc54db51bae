package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A slot is one place in a machine's lists of zones and volume types. Nothing stores a
// node's slot: it follows from where the node's server and volumes are.

// zones holds the availability zones of Nova or Cinder. It is nil while they are not known.
type zones []string

func (z *zones) read(ctx context.Context, obs *observer, service api.Service) error {
	all, err := api.List[struct{ ZoneName string }](ctx, obs.client, service.At("os-availability-zone"), "availabilityZoneInfo")
	if err != nil && ctx.Err() == nil {
		obs.warn(fmt.Sprintf("the zones of %s are not checked, as they cannot be read: %v", service.Name, err))
		return nil
	}
	for _, zone := range all {
		*z = append(*z, zone.ZoneName)
	}
	return err
}

func (z zones) fault(what string, wanted []string) string {
	for _, name := range wanted {
		if z != nil && !slices.Contains(z, name) {
			return fmt.Sprintf("there is no %s %q: the cloud has %s", what, name, shortList(z))
		}
	}
	return ""
}

func (l *serverListing) prepare(ctx context.Context, obs *observer, missing []providers.Resource) {
	if anySpec(missing, func(spec *serverSpec) bool { return spec.Zone != "" }) {
		obs.spawn(func() error { return l.zones.read(ctx, obs, api.Nova) })
	}
}

func (x *expansion) nodesOf(set *schema.NodeSet) (nodes []providers.Intent) {
	for _, node := range x.Intents {
		if node.Set == set {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// vmOf returns a node's server, unless it has none or is about to get another.
func (x *expansion) vmOf(node string) (vm providers.Object, built bool) {
	return x.existing[nodeKey(node)], x.hasServer(node)
}

// slotOf spreads each set once.
func (x *expansion) slotOf(node providers.Intent) int {
	if _, done := x.slots[node.Name]; !done && node.Set.Machine.Slots() > 1 {
		x.spread(node.Set)
	}
	return x.slots[node.Name]
}

// A slotLoad is what a slot holds. A new node goes to the slot with the least.
type slotLoad struct {
	// staying leaves out the nodes that a rollout will replace, so that it ends evenly spread.
	staying, all int
	// next is 1 more than the highest index among those. A rollout takes that node first,
	// so its successor belongs in the same slot.
	next int
}

func (a slotLoad) compare(b slotLoad) int {
	return cmp.Or(a.staying-b.staying, a.all-b.all, b.next-a.next)
}

// spread gives each node of a set its slot, beginning with those that have the least choice.
func (x *expansion) spread(set *schema.NodeSet) {
	nodes, loads := x.nodesOf(set), make([]slotLoad, set.Machine.Slots())
	choices := map[string][]int{}
	for _, node := range nodes {
		choices[node.Name] = x.possibleSlots(node)
	}
	slices.SortFunc(nodes, func(a, b providers.Intent) int {
		return cmp.Or(len(choices[a.Name])-len(choices[b.Name]), schema.NodeIndex(a.Name)-schema.NodeIndex(b.Name))
	})
	for _, node := range nodes {
		if len(choices[node.Name]) == 0 {
			x.slots[node.Name] = 0 // its server is where the plan no longer wants any
			continue
		}
		slot := slices.MinFunc(choices[node.Name], func(a, b int) int { return loads[a].compare(loads[b]) })
		x.slots[node.Name] = slot
		at := &loads[slot]
		at.all++
		vm, built := x.vmOf(node.Name)
		if built && set.Update != schema.UpdateOnCreate && !set.KeepsName(node.Name) && len(providers.Pending(set, x.inputChanges(set.Machine, vm))) > 0 {
			at.next = max(at.next, schema.NodeIndex(node.Name)+1)
		} else {
			at.staying++
		}
	}
}

// possibleSlots returns the slots that agree with what exists of a node, beginning with
// that of its index. A new node that agrees with none can go anywhere.
func (x *expansion) possibleSlots(node providers.Intent) []int {
	plan := node.Set.Machine
	all := make([]int, plan.Slots())
	for i := range all {
		all[i] = (schema.NodeIndex(node.Name) + i) % len(all)
	}
	vm, built := x.vmOf(node.Name)
	if zone := listingOf[*serverListing](x.inventory).byID[vm.ID].Zone; built && zone != "" && len(plan.Zones) > 1 {
		return slices.DeleteFunc(all, func(slot int) bool { return plan.Zones.At(slot) != zone })
	}
	agreeing := slices.DeleteFunc(slices.Clone(all), func(slot int) bool {
		return slices.ContainsFunc(disksOf(plan), func(disk schema.Disk) bool { return x.misplaced(node.Name, disk, slot) != "" })
	})
	if len(agreeing) == 0 {
		return all
	}
	return agreeing
}
