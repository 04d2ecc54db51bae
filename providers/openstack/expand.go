package openstack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// An expansion is the resources of one cluster while the kinds work them out.
type expansion struct {
	*inventory
	providers.Request
	notes     []string
	reported  []providers.Endpoint
	route     providers.Route
	addresses providers.KnownAddresses

	resources []*providers.Resource
	byKey     map[providers.Key]*providers.Resource
	existing  map[providers.Key]providers.Object
	owned     map[string]bool
	machines  map[*schema.NodeSet]machine
	slots     map[string]int
}

// Expand implements providers.Expander.
func (inv *inventory) Expand(request providers.Request) providers.Expansion {
	x := &expansion{
		inventory: inv, Request: request,
		byKey:    map[providers.Key]*providers.Resource{},
		existing: make(map[providers.Key]providers.Object, len(request.Objects)),
		owned:    make(map[string]bool, len(request.Objects)),
		machines: map[*schema.NodeSet]machine{},
		slots:    map[string]int{},
	}
	for _, object := range request.Objects {
		// A duplicate that is about to be deleted must not stand for the one that works.
		if _, duplicate := x.existing[object.Key]; !duplicate || object.Phase != providers.Failed {
			x.existing[object.Key] = object
		}
		x.owned[object.ID] = true
	}
	if request.Cluster.Absent {
		listingOf[balancerListing](inv).ownProviderPorts(x)
	} else {
		x.admitOwnCalls()
	}
	var result providers.Expansion
	var fault string
	for _, kind := range kinds {
		listing := inv.listings[kind.name()]
		switch {
		case request.Cluster.Absent:
			if own, ok := listing.(obstructer); ok {
				result.Obstacles = append(result.Obstacles, own.obstacles(x)...)
			}
		case listing != nil:
			listing.expand(x)
		case kind.usedBy(request.Cluster):
			fault = fmt.Sprintf("the plan needs a %s, and the site was observed without this plan", kind.name())
		}
	}
	x.planUserData()
	if err := inv.unreadable[request.Cluster.Name]; err != nil {
		fault = err.Error()
	}
	if !request.Cluster.Absent {
		x.reportEndpoints()
		x.finishRoute()
		x.awaitBalancer()
		result.API = x.chosenAPI()
	}
	result.Notes, result.Endpoints, result.Route, result.Addresses = x.notes, x.reported, x.route, x.addresses
	result.Resources = slices.Grow(result.Resources, len(x.resources))
	for _, resource := range x.resources {
		resource.Fault = cmp.Or(fault, resource.Fault)
		result.Resources = append(result.Resources, *resource)
	}
	return result
}

// add puts a resource into the expansion. Its spec is a pointer, so that later kinds can amend it.
func (x *expansion) add(resource providers.Resource) *providers.Resource {
	x.resources = append(x.resources, &resource)
	x.byKey[resource.Key] = &resource
	return &resource
}

// owns reports whether an ID is that of one of the cluster's objects.
func (x *expansion) owns(id string) bool { return id != "" && x.owned[id] }

func (x *expansion) noteOnce(note string) {
	if !slices.Contains(x.notes, note) {
		x.notes = append(x.notes, note)
	}
}

// unset is the value of a field that is not set.
const unset = "(none)"

// listText returns the value of a field that is a List.
func listText(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), providers.ListSeparator)
}

// stringsOf never returns nil, which an update would send as null.
func stringsOf[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// amend returns a resource that an earlier kind added, and its spec, for changing:
//
//	port, spec := amend[*portSpec](x, portKey(node.Name))
//	spec.SecurityGroups = append(spec.SecurityGroups, need(port, groupKey))
func amend[S providers.Spec](x *expansion, key providers.Key) (*providers.Resource, S) {
	resource := x.byKey[key]
	return resource, resource.Spec.(S)
}

// A ref stands in a spec for another object: one of the cluster's by Key, or a foreign one by ID.
type ref struct {
	Key providers.Key
	ID  string
}

// need makes a resource wait for another, and returns the reference to it.
func need(resource *providers.Resource, key providers.Key) ref {
	if !slices.Contains(resource.Needs, key) {
		resource.Needs = append(resource.Needs, key)
	}
	return ref{Key: key}
}

// in returns the ID that the reference stands for. That of the zero ref is empty.
func (r ref) in(needs providers.Needs) string { return cmp.Or(r.ID, needs[r.Key].ID) }

func idsOf(refs []ref, needs providers.Needs) []string {
	var ids []string
	for _, r := range refs {
		ids = append(ids, r.in(needs))
	}
	return ids
}

// A candidate is something that a plan can name.
type candidate interface {
	item
	label() string
}

func (n neutronItem) label() string { return n.Name }

// choose returns the one candidate with an ID or name, or else a sentence for a Fault.
func choose[T candidate](what, wanted string, candidates []T) (chosen T, fault string) {
	var ids, names []string
	for _, c := range candidates {
		if strings.EqualFold(c.id(), wanted) {
			return c, ""
		}
		if c.label() == wanted {
			chosen, ids = c, append(ids, c.id())
		}
		names = append(names, cmp.Or(c.label(), c.id()))
	}
	var none T
	switch len(ids) {
	case 0:
		return none, fmt.Sprintf("there is no %s %q: the cloud has %s", what, wanted, shortList(names))
	case 1:
		return chosen, ""
	}
	return none, fmt.Sprintf("%d %ss are named %q: use one of the IDs %s", len(ids), what, wanted, shortList(ids))
}

// shortList joins the first few of the names.
func shortList(names []string) string {
	const most = 12
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
