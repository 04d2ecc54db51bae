package openstack

import (
	"context"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// An lb node's backends are items of its server's metadata, which it polls. So they change
// without a new node. An empty item counts as none, as one write can blank many and delete only one.
const (
	kindBackends providers.Kind = "backends"

	backendsMarkKey = "planctl:backends"
	// guestMetadata is where a guest reads its own server's metadata.
	guestMetadata = "http://169.254.169.254/openstack/latest/meta_data.json"
)

var backendPools = []schema.Pool{schema.PoolControl, schema.PoolIngress}

type backendsKind struct{}

type backendsSpec struct {
	Server  ref
	Members map[schema.Pool][]string
}

// backendsListing is empty, as backends are listed with the servers.
type backendsListing struct{}

func (*backendsSpec) Kind() providers.Kind         { return kindBackends }
func (backendsKind) name() providers.Kind          { return kindBackends }
func (backendsKind) usedBy(c *schema.Cluster) bool { return c.LoadBalancer.Kind == schema.EndpointVM }
func (backendsKind) url(o providers.Object) api.URL {
	return api.Nova.At("servers", o.Parent, "metadata")
}

func (backendsKind) list(context.Context, *observer) (listing, error) { return backendsListing{}, nil }

func backendsKey(node string) providers.Key { return providers.Key{Kind: kindBackends, Name: node} }

func backendsID(server string) string { return server + "/backends" }

// backendsMark is empty for a server that has none, or is taking them with it.
func (s server) backendsMark() string {
	if phase, _ := s.phase(); phase == providers.Deleting || s.Status == statusSoftDeleted || s.Status == statusDeleted {
		return ""
	}
	return s.Metadata[backendsMarkKey]
}

func (backendsListing) objects(inv *inventory) (all []observed) {
	nodes := newAddressIndex(inv)
	for _, vm := range nodes.vms.byID {
		o, ours := inv.claim(kindBackends, backendsID(vm.ID), vm.backendsMark())
		if !ours {
			continue
		}
		o.Parent, o.uses = vm.ID, []string{vm.ID}
		for _, pool := range backendPools {
			names := nodes.linkByAddress(&o, boot.FeedMembers(vm.Metadata, pool))
			o.Fields = append(o.Fields, providers.Field{Name: string(pool), Value: memberList(o.Mark.Cluster, names)})
		}
		all = append(all, o)
	}
	return all
}

func (backendsListing) expand(x *expansion) {
	for _, node := range x.Intents {
		if !node.Set.Proxy {
			continue
		}
		spec := &backendsSpec{}
		r := x.add(providers.Resource{Key: backendsKey(node.Name), Mark: x.NodeMark(node), Spec: spec})
		spec.Server, spec.Members = need(r, nodeKey(node.Name)), x.members(r)
		var summary []string
		for _, pool := range backendPools {
			field := providers.Field{Name: string(pool), Value: memberList(x.Cluster.Name, spec.Members[pool]), Effect: providers.InPlace}
			r.Fields, summary = append(r.Fields, field), append(summary, field.Name+": "+field.Value)
		}
		r.Summary = strings.Join(summary, ", ")

		if x.hasServer(node.Name) {
			continue
		}
		if cidrs := x.machineCIDRs(); len(cidrs) > 0 && !slices.ContainsFunc(cidrs, func(p netip.Prefix) bool { return p.Addr().Is4() }) {
			x.byKey[nodeKey(node.Name)].Fault = `an lb node reads its backends from the metadata service, over IPv4: add an IPv4 subnet, or use the kind "octavia" or "vip"`
		}
	}
}

func feedOf(r providers.Resource, needs providers.Needs) metadata {
	addresses := map[schema.Pool][]netip.Addr{}
	for pool, nodes := range r.Spec.(*backendsSpec).Members {
		addresses[pool] = nil
		for _, node := range nodes {
			addresses[pool] = append(addresses[pool], addressLike(needs[portKey(node)].Addresses, netip.Addr{}))
		}
	}
	items := boot.FeedItems(addresses)
	items[backendsMarkKey] = markText(r)
	return items
}

// store writes the items, and blanks those of before. The server's other metadata stays.
func (k backendsKind) store(ctx context.Context, c *api.Client, object providers.Object, items metadata) error {
	before, _, err := api.Find[metadata](ctx, c, k.url(object), "metadata")
	if err != nil {
		return err
	}
	merged := metadata{}
	for key := range before {
		if strings.HasPrefix(key, boot.FeedPrefix) {
			merged[key] = ""
		}
	}
	maps.Copy(merged, items)
	return setMetadata(ctx, c, providers.Object{ID: object.Parent}, merged)
}

func (k backendsKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	server := r.Spec.(*backendsSpec).Server.in(needs)
	object := providers.Object{ID: backendsID(server), Parent: server, Phase: providers.Ready}
	return object, k.store(ctx, c, object, feedOf(r, needs))
}

func (k backendsKind) update(ctx context.Context, c *api.Client, u update) error {
	if err := creatable(u.resource, u.needs); err != nil {
		return err
	}
	return k.store(ctx, c, u.object, feedOf(u.resource, u.needs))
}

func (backendsKind) exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	vm, _, err := api.Find[server](ctx, c, api.Nova.At("servers", object.Parent), "server")
	return vm.backendsMark() != "", err
}

func (k backendsKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	err := k.store(ctx, c, object, metadata{backendsMarkKey: ""})
	// A server in error takes no metadata, and must still be free to go.
	if status := api.Status(err); status == http.StatusNotFound || status == http.StatusConflict {
		return true, nil
	}
	return err == nil, err
}
