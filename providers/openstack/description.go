package openstack

import (
	"context"

	"github.com/gophercloud/gophercloud/v2/openstack/dns/v2/recordsets"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// A description says how that of a kind's object is read and written.
type description struct {
	// member wraps the object in a reply, unless it is empty.
	member string
	update func(text *string) api.Body
}

// described has the kinds whose mark is their description.
var described = map[providers.Kind]description{
	kindNetwork:       {"network", func(text *string) api.Body { return networks.UpdateOpts{Description: text}.ToNetworkUpdateMap }},
	kindSubnet:        {"subnet", func(text *string) api.Body { return subnets.UpdateOpts{Description: text}.ToSubnetUpdateMap }},
	kindRouter:        {"router", func(text *string) api.Body { return routers.UpdateOpts{Description: text}.ToRouterUpdateMap }},
	kindPort:          {"port", func(text *string) api.Body { return ports.UpdateOpts{Description: text}.ToPortUpdateMap }},
	kindSecurityGroup: {"security_group", func(text *string) api.Body { return groups.UpdateOpts{Description: text}.ToSecGroupUpdateMap }},
	kindFloatingIP:    {"floatingip", describeFloatingIP},
	kindAttachment:    {"floatingip", describeFloatingIP},
	kindBalancer: {"loadbalancer", func(text *string) api.Body {
		return loadbalancers.UpdateOpts{Description: text}.ToLoadBalancerUpdateMap
	}},
	kindDNSRecord: {"", func(text *string) api.Body { return recordsets.UpdateOpts{Description: text}.ToRecordSetUpdateMap }},
}

func describeFloatingIP(text *string) api.Body {
	return floatingips.UpdateOpts{Description: text}.ToFloatingIPUpdateMap
}

func (d description) read(ctx context.Context, c *api.Client, at api.URL) (text string, found bool, err error) {
	item, found, err := api.Find[struct{ Description string }](ctx, c, at, d.member)
	return item.Description, found, err
}

// editDescription rewrites an object's description.
func editDescription(ctx context.Context, c *api.Client, o providers.Object, edit func(old string) (string, error)) error {
	kind, err := kindOf(o.Kind)
	if err != nil {
		return err
	}
	d := described[o.Kind]
	old, found, err := d.read(ctx, c, kind.url(o))
	if err != nil {
		return err
	}
	if !found {
		return api.Refusal("it is gone")
	}
	text, err := edit(old)
	if err != nil || text == old {
		return err
	}
	return c.Put(ctx, kind.url(o), d.update(&text))
}
