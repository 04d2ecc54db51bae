package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// A port's security groups are of three sorts: the cluster's own, the existing ones that its plan
// names, and those that someone else has added, as OpenShift does for its load balancers. The last
// are no drift. To tell them from a group that the plan has stopped naming, the port's mark lists
// the named ones by the start of their IDs:
//
//	planctl/1 fleet=acme cluster=edge set=worker node=edge-worker-0 joined=4f6b21aa,90c3e7d2
const (
	fieldSecurityGroups = "securityGroups"

	joinedWord = "joined="
	// defaultGroup is the one that Neutron gives a port that asks for none.
	defaultGroup = "default"
)

func shortID(id string) string { return id[:min(len(id), 8)] }

// joined returns the short IDs in a port's description.
func joined(description string) []string {
	for word := range strings.FieldsSeq(description) {
		if list, ok := strings.CutPrefix(word, joinedWord); ok {
			return strings.Split(list, ",")
		}
	}
	return nil
}

// withJoined returns a description that lists the existing groups among these, as far as they fit.
func withJoined(description string, groups []ref) string {
	words := slices.DeleteFunc(strings.Fields(description), func(word string) bool { return strings.HasPrefix(word, joinedWord) })
	description, separator := strings.Join(words, " "), " "+joinedWord
	for _, group := range groups {
		if longer := description + separator + shortID(group.ID); group.ID != "" && len(longer) <= maxMark {
			description, separator = longer, ","
		}
	}
	return description
}

// confirm lists the groups if a port has joined one, though no plan may name it any more.
func (l portListing) confirm(ctx context.Context, obs *observer) error {
	for _, p := range l.byID {
		if _, ours := obs.marked(p.markIn(obs.inventory)); ours && joined(p.Description) != nil {
			return obs.ensureListed(ctx, securityGroupKind{})
		}
	}
	return nil
}

// groupNames returns how the diff shows some groups to a cluster. Names are not unique, so
// those of others come with the start of their ID.
func (inv *inventory) groupNames(cluster string, ids []string) (names []string) {
	for _, id := range ids {
		g := listingOf[securityGroupListing](inv).byID[id]
		if m, ours := inv.marked(g.markIn(inv)); ours && m.Cluster == cluster {
			names = append(names, m.name)
		} else {
			names = append(names, g.Name+" ("+shortID(id)+")")
		}
	}
	return names
}

// hasPortSecurity reports whether a port has, or will have, port security. Without it Neutron refuses any group.
func (x *expansion) hasPortSecurity(key providers.Key) bool {
	_, spec := amend[*portSpec](x, key)
	network := cmp.Or(spec.Network.ID, x.existing[spec.Network.Key].ID)
	return *cmp.Or(
		listingOf[portListing](x.inventory).byID[x.existing[key].ID].PortSecurity,
		listingOf[networkListing](x.inventory).byID[network].PortSecurity,
		new(true),
	)
}

// joinGroups puts a port into groups of the cluster's own, and into existing ones by name or ID.
func (x *expansion) joinGroups(key providers.Key, own []providers.Key, named []string) {
	r, spec := amend[*portSpec](x, key)
	groups := listingOf[securityGroupListing](x.inventory).byID
	var names, wanted []string
	for _, group := range own {
		spec.SecurityGroups = append(spec.SecurityGroups, need(r, group))
		names, wanted = append(names, group.Name), append(wanted, x.existing[group].ID)
	}
	for _, name := range named {
		switch g, fault := x.namedGroup(x.Cluster.Name, name); {
		case fault != "":
			r.Fault, names = cmp.Or(r.Fault, fault), append(names, name)
		case !slices.Contains(wanted, g.ID):
			spec.SecurityGroups, wanted = append(spec.SecurityGroups, ref{ID: g.ID}), append(wanted, g.ID)
		}
	}

	p := listingOf[portListing](x.inventory).byID[x.existing[key].ID]
	isDefault := func(g securityGroup) bool { return g.Name == defaultGroup && g.ProjectID == x.session.Project }
	for _, id := range p.SecurityGroups {
		// The default group stands in only while there is no other.
		standIn := len(p.SecurityGroups) == 1 && isDefault(groups[id]) && len(wanted) > 0
		switch {
		case slices.Contains(wanted, id):
		case x.owns(id) || slices.Contains(joined(p.Description), shortID(id)) || standIn:
			spec.RemoveGroups = append(spec.RemoveGroups, id)
		default:
			wanted = append(wanted, id)
		}
	}
	if len(wanted) == 0 && len(spec.RemoveGroups) > 0 {
		for _, g := range groups {
			if isDefault(g) {
				spec.RemoveGroups = slices.DeleteFunc(spec.RemoveGroups, func(id string) bool { return id == g.ID })
				spec.Fallback, wanted = g.ID, []string{g.ID}
			}
		}
	}
	names = append(names, x.groupNames(x.Cluster.Name, wanted[len(own):])...)
	r.Fields = append(r.Fields, providers.Field{Name: fieldSecurityGroups, Value: listText(names), Effect: providers.InPlace, List: true})
}

// namedGroup returns the existing group that a plan names, or a sentence for a Fault.
func (inv *inventory) namedGroup(cluster, name string) (securityGroup, string) {
	groups := listingOf[securityGroupListing](inv)
	return groups.byName.choose("security group", name, groups.byID, func(g securityGroup) bool {
		m, marked := inv.marked(g.markIn(inv))
		// An administrator sees the default group of every project.
		return (!marked || m.Cluster != cluster) && (g.Name != defaultGroup || g.ProjectID == inv.session.Project)
	})
}

// wantedGroups returns the groups that a port should have, given those that it has just now.
func (s *portSpec) wantedGroups(current []string, needs providers.Needs) []string {
	ids := slices.DeleteFunc(slices.Clone(current), func(id string) bool { return slices.Contains(s.RemoveGroups, id) })
	ids = append(ids, idsOf(s.SecurityGroups, needs)...)
	if len(ids) == 0 && s.Fallback != "" {
		return []string{s.Fallback}
	}
	return append([]string{}, distinct(ids)...)
}

// updateGroupsAndPairs reads the port again, as Neutron takes only the whole list and others write to it too.
func (k portKind) updateGroupsAndPairs(ctx context.Context, c *api.Client, u update) error {
	p, found, err := api.Find[port](ctx, c, k.url(u.object), "port")
	if !found {
		return err
	}
	return c.Put(ctx, k.url(u.object), u.resource.Spec.(*portSpec).updateOptions(p, u.needs).ToPortUpdateMap)
}

func (s *portSpec) updateOptions(current port, needs providers.Needs) ports.UpdateOpts {
	options := ports.UpdateOpts{
		Description: new(withJoined(current.Description, s.SecurityGroups)), SecurityGroups: new(s.wantedGroups(current.SecurityGroups, needs)),
	}
	if pairs, changed := s.wantedPairs(current.Pairs, needs); changed {
		options.AllowedAddressPairs = &pairs
	}
	return options
}
