package openstack

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const kindServerGroup providers.Kind = "server-group"

// serverGroupKey names any policy but the default, as a group's policy cannot change: a new
// policy is a new group, and the old one goes with its last member.
func serverGroupKey(cluster string, set *schema.NodeSet) providers.Key {
	name := cluster + "-" + set.Name
	if policy := set.GroupPolicy(); policy != schema.DefaultGroupPolicy {
		name += "." + policy
	}
	return providers.Key{Kind: kindServerGroup, Name: name}
}

// membersOf names the quota of members, which each group has to itself.
func membersOf(group providers.Key) string { return "members of server group " + group.Name }

type serverGroupKind struct{ always }

type serverGroup struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Members []string `json:"members"`
}

// mark returns the group's mark. A group has no field but its name, so the mark follows the first word of that.
func (g serverGroup) mark() string {
	_, mark, _ := strings.Cut(g.Name, " ")
	return mark
}

type serverGroupSpec struct{ Policy string }

type serverGroupListing struct{ byID map[string]serverGroup }

func (*serverGroupSpec) Kind() providers.Kind { return kindServerGroup }
func (serverGroupKind) name() providers.Kind  { return kindServerGroup }

func (serverGroupKind) url(o providers.Object) api.URL { return api.Nova.At("os-server-groups", o.ID) }

// list goes on while the pages are full, as Nova links to no next page of groups.
func (serverGroupKind) list(ctx context.Context, obs *observer) (listing, error) {
	l := serverGroupListing{map[string]serverGroup{}}
	for {
		before := len(l.byID)
		at := api.Nova.At("os-server-groups").With("limit", largestPage).With("offset", strconv.Itoa(before))
		page, err := api.List[serverGroup](ctx, obs.client, at, "server_groups")
		for _, g := range page {
			l.byID[g.ID] = g
		}
		if err != nil || strconv.Itoa(len(page)) != largestPage || len(l.byID) == before {
			return l, err
		}
	}
}

func (l serverGroupListing) objects(inv *inventory) (all []observed) {
	for _, g := range l.byID {
		if o, ours := inv.claim(kindServerGroup, g.ID, g.mark()); ours {
			o.usedBy = g.Members
			all = append(all, o)
		}
	}
	return all
}

// expand makes a group only for a node that can join it, which a server does when it is created or never.
func (l serverGroupListing) expand(x *expansion) {
	for _, set := range x.Cluster.Sets {
		if set.GroupPolicy() == "" {
			continue
		}
		key, nodes := serverGroupKey(x.Cluster.Name, set), x.nodesOf(set)
		group, exists := x.existing[key]
		members := map[string]bool{}
		for _, id := range l.byID[group.ID].Members {
			members[id] = true
		}
		wanted := exists && len(nodes) > 0
		var outside []string
		for _, node := range nodes {
			if vm, built := x.vmOf(node.Name); !built {
				wanted = true
				r, spec := amend[*serverSpec](x, nodeKey(node.Name))
				spec.Group, r.Cost = need(r, key), append(r.Cost, cost(membersOf(key), 1))
			} else if vm.Phase == providers.Ready && !members[vm.ID] {
				outside = append(outside, node.Name)
			}
		}
		if wanted {
			x.add(providers.Resource{
				Key: key, Mark: x.Mark(), Summary: set.GroupPolicy(), Cost: one(quotaServerGroups),
				Spec: &serverGroupSpec{set.GroupPolicy()},
			})
		}
		if len(outside) > 0 {
			x.notes = append(x.notes, fmt.Sprintf("not in server group %s, which only a new server can join: %s", key.Name, shortList(outside)))
		}
	}
}

// freeMembers returns how many members each group of the plans can still take.
func (l serverGroupListing) freeMembers(obs *observer, most int) (free []providers.Amount) {
	members := map[string]int{}
	for _, g := range l.byID {
		if m, ours := obs.marked(g.mark()); ours {
			members[m.name] = len(g.Members)
		}
	}
	for _, cluster := range obs.plans {
		for _, set := range cluster.Sets {
			if key := serverGroupKey(cluster.Name, set); set.GroupPolicy() != "" {
				free = append(free, cost(membersOf(key), max(most-members[key.Name], 0)))
			}
		}
	}
	return free
}

func (serverGroupKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	options := servergroups.CreateOpts{Name: r.Name + " " + markText(r), Policy: r.Spec.(*serverGroupSpec).Policy}
	g, err := api.Create[serverGroup](ctx, c, api.Nova.At("os-server-groups"), "server_group", options.ToServerGroupCreateMap)
	return providers.Object{ID: g.ID, Phase: providers.Ready}, err
}
