package openstack

import (
	"cmp"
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

type securityGroupSpec struct {
	Rules []rule
	// Admitted holds the other groups that the rules name.
	Admitted map[string]ref
}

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
		// A balancer's port is in a group of Octavia's, which the project cannot read.
		if m, ours := obs.marked(p.markIn(obs.inventory)); ours && m.Node != "" {
			ids = append(ids, p.SecurityGroups...)
		}
	}
	defer l.byName.fill(l.byID)
	return l.byID.fetchMissing(ctx, obs.client, ids, securityGroupKind{}, "security_group")
}

// split tells the rules that carry a cluster's mark from the rest.
func (g securityGroup) split(inv *inventory, owner providers.Mark) (ours, others []rule) {
	ours = slices.Grow(ours, len(g.Rules))
	var belongs bool
	for i, existing := range g.Rules {
		// Most rules of a group have the same mark, which need be read only once.
		if i == 0 || existing.description != g.Rules[i-1].description {
			belongs = existing.belongsTo(owner)
		}
		r := existing.rule.Value()
		if r.Group != "" {
			if m, marked := inv.marked(listingOf[securityGroupListing](inv).byID[r.Group].markIn(inv)); marked && m.Cluster == owner.Cluster {
				r.Group = m.name
			}
		}
		if belongs {
			ours = append(ours, r)
		} else {
			others = append(others, r)
		}
	}
	return ours, others
}

func (l securityGroupListing) objects(inv *inventory) (all []observed) {
	for _, g := range l.byID {
		if o, ours := g.claim(inv, kindSecurityGroup); ours {
			own, _ := g.split(inv, o.Mark)
			o.Fields = []providers.Field{{Name: fieldRules, Value: rulesText(own)}}
			all = append(all, o)
		}
	}
	return all
}

func (l securityGroupListing) expand(x *expansion) {
	inside := slices.Concat(x.machineCIDRs(), x.Cluster.Access.Internal)
	fw := firewall{x.Cluster, inside, x.findInsiders(), x.amongNodes(inside)}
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
				own = append(own, x.addSecurityGroup(group.suffix, group.rules, fw.insiders))
			}
			x.joinGroups(key, own, node.Set.SecurityGroups)
		}
	}
	x.checkBalancer(fw.insiders)
}

// addSecurityGroup adds a group of the cluster's with these ingress rules, unless it is added
// already. Its name is the cluster's, a hyphen and the suffix.
func (x *expansion) addSecurityGroup(suffix string, ingress []rule, shared *insiders) providers.Key {
	key := securityGroupKey(x.Cluster.Name, suffix)
	if x.byKey[key] != nil {
		return key
	}
	own, foreign := listingOf[securityGroupListing](x.inventory).byID[x.existing[key].ID].split(x.inventory, x.Mark())
	ingress = distinct(ingress)
	kept := shared.stillUsed(x.Cluster, own, ingress)
	if len(kept) > 0 {
		x.noteOnce(fmt.Sprintf("%s keeps %s, which admits other projects too, as a balancer, a probe, a client of etcd or a node on another site may depend on it: "+
			"admit those with access.internal or rules, and then delete it", key, rulesText(kept)))
	}
	wanted := slices.Concat(openEgress, ingress, kept)
	spec := &securityGroupSpec{Rules: wanted}
	r := x.add(providers.Resource{
		Key: key, Mark: x.Mark(), Summary: summarize(ingress), Spec: spec,
		Cost: append(one(quotaSecurityGroups), cost(quotaRules, len(wanted))),
	})
	spec.Admitted = x.admittedGroups(r, ingress)
	if network, fault := x.machineNetwork(); fault != "" {
		r.Fault = fault
	} else if x.Cluster.Firewall && len(x.machineCIDRs())+len(x.Cluster.Access.Internal) == 0 {
		r.Fault = fmt.Sprintf("the project cannot see the subnets of network %q, which the firewall has to admit: list them in access.internal", network.Name)
	}

	// Neutron refuses a second rule with the same effect, so another's rule may stand in for ours.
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

// admittedGroups has a group wait for the others that its rules name, unless they exist.
func (x *expansion) admittedGroups(r *providers.Resource, ingress []rule) map[string]ref {
	admitted := map[string]ref{}
	for _, planned := range ingress {
		switch key := (providers.Key{Kind: kindSecurityGroup, Name: planned.Group}); {
		case planned.Group == "" || key == r.Key:
		case x.existing[key].ID != "":
			admitted[key.Name] = ref{ID: x.existing[key].ID}
		default:
			admitted[key.Name] = need(r, key)
		}
	}
	return admitted
}

// wantedRules returns the rules that a group should have, with the IDs of the groups that they name.
func (g securityGroup) wantedRules(r providers.Resource, needs providers.Needs) []rule {
	spec := r.Spec.(*securityGroupSpec)
	wanted := slices.Clone(spec.Rules)
	for i, planned := range wanted {
		if planned.Group == r.Name {
			wanted[i].Group = g.ID
		} else if planned.Group != "" {
			// Left empty, the rule would admit anybody. Neutron refuses a name.
			wanted[i].Group = cmp.Or(spec.Admitted[planned.Group].in(needs), planned.Group)
		}
	}
	return wanted
}

// summarize counts a new group's rules, and spells out those that admit the whole internet.
func summarize(ingress []rule) string {
	text := fmt.Sprintf("%d rules", len(ingress))
	if len(ingress) == 1 {
		text = "1 rule"
	}
	if public := slices.DeleteFunc(slices.Clone(ingress), func(r rule) bool { return r.Remote.Bits() > 0 || r.Group != "" }); len(public) > 0 {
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
func (securityGroupKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	options := groups.CreateOpts{Name: r.Name, Description: markText(r)}
	g, err := api.Create[securityGroup](ctx, c, api.Neutron.At("security-groups"), "security_group", options.ToSecGroupCreateMap)
	if err != nil {
		return providers.Object{}, err
	}
	object := g.created()
	if g.addRules(ctx, c, r, g.wantedRules(r, needs)) != nil {
		// The group exists. The next listing shows what it lacks, and update tells why.
		object.Phase = providers.Building
	}
	return object, nil
}

// addRules makes all the rules that the group lacks, with one request.
func (g securityGroup) addRules(ctx context.Context, c *api.Client, r providers.Resource, all []rule) error {
	var missing []rules.CreateOpts
	for _, wanted := range all {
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
	wanted := g.wantedRules(u.resource, u.needs)
	if err := g.addRules(ctx, c, u.resource, wanted); err != nil {
		return err
	}
	for _, existing := range g.Rules {
		if !existing.belongsTo(u.resource.Mark) || slices.Contains(wanted, existing.rule.Value()) {
			continue
		}
		if _, err := c.Delete(ctx, api.Neutron.At("security-group-rules", existing.id)); err != nil {
			return err
		}
	}
	return nil
}
