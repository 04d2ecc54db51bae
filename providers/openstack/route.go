package openstack

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// finishRoute adds to what the kinds have put in the route: what the endpoints are made of, and
// what is left of earlier ones.
func (x *expansion) finishRoute() {
	serving := []providers.Key{balancerKey(x.Cluster.Name)}
	for _, e := range x.endpoints() {
		port := x.byKey[e.port]
		if port == nil {
			continue
		}
		serving = append(serving, e.port)
		if node := port.Mark.Node; node != "" {
			groups := slices.DeleteFunc(slices.Clone(port.Needs), func(key providers.Key) bool { return key.Kind != kindSecurityGroup })
			serving = slices.Concat(serving, groups, []providers.Key{backendsKey(node), floatingIPKey(node)})
		}
	}
	x.route.Serving = append(x.route.Serving, slices.DeleteFunc(serving, func(key providers.Key) bool { return x.byKey[key] == nil })...)

	for _, o := range x.Objects {
		if x.byKey[o.Key] == nil && x.wasEndpoint(o) {
			x.route.Outgoing = append(x.route.Outgoing, o.Key)
		}
	}
	if group := securityGroupKey(x.Cluster.Name, string(schema.RoleCtlplane)); x.closesIngress(group) {
		x.route.Outgoing = append(x.route.Outgoing, group)
	}
}

// wasEndpoint reports whether clients may still arrive by an object that the plan has no use for.
// What goes with its node is not counted.
func (x *expansion) wasEndpoint(o providers.Object) bool {
	shared, nodeStays := o.Mark.Node == "", x.byKey[nodeKey(o.Mark.Node)] != nil
	switch o.Kind {
	case kindBalancer, kindPort:
		return shared
	case kindBackends, kindDNSRecord:
		return shared || nodeStays
	case kindFloatingIP, kindAttachment:
		return shared || nodeStays && x.Cluster.Set(o.Mark.Set) != nil && x.Cluster.Set(o.Mark.Set).Role == schema.RoleCtlplane
	}
	return false
}

// closesIngress reports whether a group is about to shut out ingress, as when a lone ctlplane ceases to be the endpoint.
func (x *expansion) closesIngress(group providers.Key) bool {
	const https = "tcp 443 from"
	have, _ := x.existing[group].Field(fieldRules)
	wanted := x.byKey[group]
	return wanted != nil && strings.Contains(have, https) &&
		!slices.ContainsFunc(wanted.Fields, func(f providers.Field) bool { return strings.Contains(f.Value, https) })
}

// addToRoute puts a floating IP or a DNS record in the route.
func (x *expansion) addToRoute(key providers.Key, redirects bool) {
	if redirects {
		x.route.Redirecting = append(x.route.Redirecting, key)
	} else {
		x.route.Leading = append(x.route.Leading, key)
	}
}
