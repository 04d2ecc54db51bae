package openstack

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// kindInterface joins a subnet to the router. The call that makes one takes no description,
// so it bears the marks of its two ends: it is a cluster's when both of them are. Its ID is
// that of its port, and its Parent the router's.
const kindInterface providers.Kind = "router-interface"

func interfaceKey(subnet string) providers.Key {
	return providers.Key{Kind: kindInterface, Name: subnet}
}

type interfaceKind struct{}

type interfaceSpec struct{ Router, Subnet ref }

// interfaceListing is empty, as interfaces are seen among the ports.
type interfaceListing struct{}

func (*interfaceSpec) Kind() providers.Kind          { return kindInterface }
func (interfaceKind) name() providers.Kind           { return kindInterface }
func (interfaceKind) url(o providers.Object) api.URL { return portKind{}.url(o) }
func (interfaceKind) usedBy(c *schema.Cluster) bool  { return c.Network.Router }

func (interfaceKind) list(context.Context, *observer) (listing, error) {
	return interfaceListing{}, nil
}

// isInterface reports whether a port is a plain, distributed or replicated router's.
func (p port) isInterface() bool {
	return slices.Contains([]string{
		"network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface",
	}, p.DeviceOwner)
}

// interfacesBySubnet returns the IDs of the ports of the fleet's routers.
func interfacesBySubnet(inv *inventory) map[string]string {
	ids := map[string]string{}
	for _, p := range listingOf[portListing](inv).byID {
		if _, ours := inv.marked(listingOf[routerListing](inv).byID[p.DeviceID].markIn(inv)); ours && p.isInterface() && len(p.FixedIPs) > 0 {
			ids[p.FixedIPs[0].SubnetID] = p.ID
		}
	}
	return ids
}

func (interfaceListing) objects(inv *inventory) (all []observed) {
	onSubnet := map[string][]string{}
	listed := listingOf[portListing](inv).byID
	for _, p := range listed {
		for _, ip := range p.FixedIPs {
			if !p.isInterface() {
				onSubnet[ip.SubnetID] = append(onSubnet[ip.SubnetID], p.ID)
			}
		}
	}
	for _, p := range listed {
		if !p.isInterface() || len(p.FixedIPs) == 0 {
			continue
		}
		subnetID := p.FixedIPs[0].SubnetID
		o, ours := inv.claim(kindInterface, p.ID, listingOf[subnetListing](inv).byID[subnetID].markIn(inv))
		router, routed := inv.marked(listingOf[routerListing](inv).byID[p.DeviceID].markIn(inv))
		if !ours || !routed || router.Cluster != o.Mark.Cluster {
			continue
		}
		o.Parent, o.Created, o.Changed = p.DeviceID, p.CreatedAt.Time, p.UpdatedAt.Time
		// Neutron keeps an interface while a port behind it has a floating IP, whoever attached that.
		o.uses, o.usedBy = []string{p.DeviceID, subnetID}, onSubnet[subnetID]
		all = append(all, o)
	}
	return all
}

func (interfaceListing) expand(x *expansion) {
	router := x.byKey[routerKey(x.Cluster.Name)]
	if router == nil {
		return
	}
	for _, subnet := range x.ownSubnets() {
		key := interfaceKey(subnet.Name)
		if _, built := x.existing[key]; !built && !x.Cluster.Network.Router {
			continue
		}
		spec := &interfaceSpec{}
		r := x.add(providers.Resource{
			Key: key, Mark: x.Mark(), Summary: "routes " + subnet.Summary, Cost: one(quotaPorts), Spec: spec,
		})
		spec.Router, spec.Subnet = need(r, router.Key), need(r, subnet.Key)
	}
}

func (interfaceKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*interfaceSpec)
	var reply struct {
		PortID string `json:"port_id"`
	}
	err := c.Do(ctx, api.Request{
		Method: http.MethodPut, URL: api.Neutron.At("routers", spec.Router.in(needs), "add_router_interface"),
		Body: routers.AddInterfaceOpts{SubnetID: spec.Subnet.in(needs)}.ToRouterAddInterfaceMap, Reply: &reply,
	})
	return providers.Object{ID: reply.PortID, Parent: spec.Router.in(needs), Phase: providers.Ready}, err
}

func (interfaceKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	options := routers.RemoveInterfaceOpts{PortID: object.ID}
	err := c.Put(ctx, api.Neutron.At("routers", object.Parent, "remove_router_interface"), options.ToRouterRemoveInterfaceMap)
	if api.Status(err) == http.StatusNotFound {
		return true, nil
	}
	return err == nil, err
}

func (k interfaceKind) exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	p, found, err := api.Find[port](ctx, c, k.url(object), "port")
	if !found || p.DeviceID == "" {
		return found, err
	}
	r, _, err := api.Find[neutronItem](ctx, c, routerKind{}.url(providers.Object{ID: p.DeviceID}), "router")
	return stillMarks(r.Description, object), err
}
