package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	kindSecurityGroup providers.Kind = "security-group"

	// fieldRules lists the rules that carry the group's mark.
	fieldRules = "rules"
)

func securityGroupKey(cluster, suffix string) providers.Key {
	return providers.Key{Kind: kindSecurityGroup, Name: cluster + "-" + suffix}
}

type securityGroupKind struct{}

type securityGroup struct {
	neutronItem
	Rules []existingRule `json:"security_group_rules"`
}

type securityGroupSpec struct{ Rules []rule }

type securityGroupListing struct {
	byID   table[securityGroup]
	byName nameIndex[securityGroup]
}

func (*securityGroupSpec) Kind() providers.Kind { return kindSecurityGroup }
func (securityGroupKind) name() providers.Kind  { return kindSecurityGroup }

func (securityGroupKind) url(o providers.Object) api.URL {
	return api.Neutron.At("security-groups", o.ID)
}

func (securityGroupKind) usedBy(c *schema.Cluster) bool {
	return c.Firewall || slices.ContainsFunc(c.Sets, func(s *schema.NodeSet) bool { return len(s.Rules)+len(s.SecurityGroups) > 0 })
}

func (securityGroupKind) list(ctx context.Context, obs *observer) (listing, error) {
	byID, err := listTable[securityGroup](ctx, obs.client, api.Neutron.At("security-groups"), "security_groups")
	return securityGroupListing{byID, nameIndex[securityGroup]{}}, err
}

func (l securityGroupListing) confirm(ctx context.Context, obs *observer) error {
	var ids []string
	for _, p := range listingOf[portListing](obs.inventory).byID {
		if _, ours := obs.marked(p.markIn(obs.inventory)); ours {
			ids = append(ids, p.SecurityGroups...)
		}
	}
	defer l.byName.fill(l.byID)
	return l.byID.fetchMissing(ctx, obs.client, ids, securityGroupKind{}, "security_group")
}

// split tells the rules that carry a cluster's mark from the rest.
func (g securityGroup) split(owner providers.Mark) (ours, others []rule) {
	ours = slices.Grow(ours, len(g.Rules))
	var belongs bool
	for i, existing := range g.Rules {
		// Most rules of a group have the same mark, which need be read only once.
		if i == 0 || existing.description != g.Rules[i-1].description {
			belongs = existing.belongsTo(owner)
		}
		if belongs {
			ours = append(ours, existing.rule.Value())
		} else {
			others = append(others, existing.rule.Value())
		}
	}
	return ours, others
}

func (l securityGroupListing) objects(inv *inventory) (all []observed) {
	for _, g := range l.byID {
		if o, ours := g.claim(inv, kindSecurityGroup); ours {
			own, _ := g.split(o.Mark)
			o.Fields = []providers.Field{{Name: fieldRules, Value: rulesText(own)}}
			all = append(all, o)
		}
	}
	return all
}

func (l securityGroupListing) expand(x *expansion) {
	fw := firewall{x.Cluster, slices.Concat(x.machineCIDRs(), x.Cluster.Access.Internal)}
	planned := map[*schema.NodeSet][]groupPlan{}
	for _, node := range x.Intents {
		if _, done := planned[node.Set]; !done {
			planned[node.Set] = fw.groupsOf(node.Set)
		}
		for _, key := range portKeys(node) {
			if !x.hasPortSecurity(key) {
				if len(planned[node.Set])+len(node.Set.SecurityGroups) > 0 && key == portKey(node.Name) {
					x.noteOnce("port security is off for set " + node.Set.Name + ", wholly or in part, and no security group applies there")
				}
				continue
			}
			var own []providers.Key
			for _, group := range planned[node.Set] {
				own = append(own, x.addSecurityGroup(group.suffix, group.rules))
			}
			x.joinGroups(key, own, node.Set.SecurityGroups)
		}
	}
}

// addSecurityGroup adds a group of the cluster's with these ingress rules, unless it is added
// already. Its name is the cluster's, a hyphen and the suffix.
func (x *expansion) addSecurityGroup(suffix string, ingress []rule) providers.Key {
	key := securityGroupKey(x.Cluster.Name, suffix)
	if x.byKey[key] != nil {
		return key
	}
	ingress = distinct(ingress)
	wanted := slices.Concat(openEgress, ingress)
	r := x.add(providers.Resource{
		Key: key, Mark: x.Mark(), Summary: summarize(ingress), Spec: &securityGroupSpec{wanted},
		Cost: append(one(quotaSecurityGroups), cost(quotaRules, len(wanted))),
	})
	if network, fault := x.machineNetwork(); fault != "" {
		r.Fault = fault
	} else if x.Cluster.Firewall && len(x.machineCIDRs())+len(x.Cluster.Access.Internal) == 0 {
		r.Fault = fmt.Sprintf("the project cannot see the subnets of network %q, which the firewall has to admit: list them in access.internal", network.Name)
	}

	// Neutron refuses a second rule with the same effect, so another's rule may stand in for ours.
	own, foreign := listingOf[securityGroupListing](x.inventory).byID[x.existing[key].ID].split(r.Mark)
	marked := slices.DeleteFunc(slices.Clone(wanted), func(r rule) bool { return slices.Contains(foreign, r) && !slices.Contains(own, r) })
	r.Fields = []providers.Field{{Name: fieldRules, Value: rulesText(marked), Effect: providers.InPlace, List: true}}
	// The old rules go only once the new ones are there.
	missing := slices.DeleteFunc(slices.Clone(marked), func(r rule) bool { return slices.Contains(own, r) })
	r.Growth = growth(cost(quotaRules, len(missing)))
	if extra := slices.DeleteFunc(foreign, func(r rule) bool { return slices.Contains(wanted, r) }); len(extra) > 0 {
		x.notes = append(x.notes, fmt.Sprintf("%s has rules that planctl did not make, and leaves: %s", key, rulesText(extra)))
	}
	return key
}

// summarize counts a new group's rules, and spells out those that admit the whole internet.
func summarize(ingress []rule) string {
	text := fmt.Sprintf("%d rules", len(ingress))
	if len(ingress) == 1 {
		text = "1 rule"
	}
	if public := slices.DeleteFunc(slices.Clone(ingress), func(r rule) bool { return r.Remote.Bits() > 0 }); len(public) > 0 {
		text += ", with " + rulesText(public)
	}
	return text
}

func distinct[T comparable](items []T) (once []T) {
	once = slices.Grow(once, len(items))
	for _, item := range items {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}

// obstacles names the ports of others that are in the cluster's groups.
func (securityGroupListing) obstacles(x *expansion) (found []string) {
	for _, group := range x.Objects {
		if group.Kind != kindSecurityGroup {
			continue
		}
		for _, p := range listingOf[portListing](x.inventory).byID {
			if slices.Contains(p.SecurityGroups, group.ID) && !x.owns(p.ID) && !x.owns(p.DeviceID) {
				found = append(found, fmt.Sprintf("%s is in %s and is not the cluster's", p.describe(), group.Key))
			}
		}
	}
	slices.Sort(found)
	return found
}

// create goes on to add the rules, so that no node boots behind an empty group.
func (securityGroupKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	options := groups.CreateOpts{Name: r.Name, Description: markText(r)}
	g, err := api.Create[securityGroup](ctx, c, api.Neutron.At("security-groups"), "security_group", options.ToSecGroupCreateMap)
	if err != nil {
		return providers.Object{}, err
	}
	object := g.created()
	if g.addRules(ctx, c, r) != nil {
		// The group exists. The next listing shows what it lacks, and update tells why.
		object.Phase = providers.Building
	}
	return object, nil
}

// addRules makes all the rules that the group lacks, with one request.
func (g securityGroup) addRules(ctx context.Context, c *api.Client, r providers.Resource) error {
	var missing []rules.CreateOpts
	for _, wanted := range r.Spec.(*securityGroupSpec).Rules {
		if !slices.ContainsFunc(g.Rules, func(existing existingRule) bool { return existing.rule.Value() == wanted }) {
			missing = append(missing, wanted.createOptions(g.ID, markText(r)))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return c.Post(ctx, api.Neutron.At("security-group-rules"), api.BodyOf("security_group_rules", missing), nil)
}

// update adds before it removes, so that a narrowed rule cuts off nobody who stays admitted.
func (k securityGroupKind) update(ctx context.Context, c *api.Client, u update) error {
	g, found, err := api.Find[securityGroup](ctx, c, k.url(u.object), "security_group")
	if !found {
		return err
	}
	if err := g.addRules(ctx, c, u.resource); err != nil {
		return err
	}
	for _, existing := range g.Rules {
		if !existing.belongsTo(u.resource.Mark) || slices.Contains(u.resource.Spec.(*securityGroupSpec).Rules, existing.rule.Value()) {
			continue
		}
		if _, err := c.Delete(ctx, api.Neutron.At("security-group-rules", existing.id)); err != nil {
			return err
		}
	}
	return nil
}
