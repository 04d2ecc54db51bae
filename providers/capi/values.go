package capi

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A doc is a part of the chart's values. They stay maps, as a plan's own are merged into them.
type doc = map[string]any

// values returns the chart's values as JSON. It sets each key that moved between versions of
// the chart under both names.
func (d *desiredRelease) values(owner string) []byte {
	c := d.plan
	control := d.Sets[ctlplaneSet]
	groups := []doc{}
	for _, set := range c.Sets {
		for slot := range d.Sets[set.Name].Groups {
			groups = append(groups, d.nodeGroup(set, slot))
		}
	}
	own := doc{
		"planctl":                    d.inputs,
		"clusterAnnotations":         doc{annotationOwner: owner},
		"cloudCredentialsSecretName": secretKey(c.Name).Name,
		"kubernetesVersion":          control.Machine[settingVersion],
		"clusterNetworking":          d.networking(),
		"apiServer":                  apiServer(c),
		"controlPlane":               d.controlPlane(c.Set(ctlplaneSet)),
		"nodeGroups":                 groups,
		// The chart takes a group's 0 or false for unset, so these have to be the defaults.
		"nodeGroupDefaults": doc{
			"healthCheck":     doc{"enabled": false},
			"rolloutStrategy": doc{"rollingUpdate": doc{"maxSurge": 0, "maxUnavailable": 0}},
		},
	}
	if storage := c.Kubernetes.Storage; storage != nil {
		own["addons"] = storageAddons(storage, d.classes)
	}
	var values doc
	_ = json.Unmarshal(mustJSON(c.ChartValues), &values) // A copy, as plans are shared.
	return mustJSON(overlay(values, own))
}

// overlay lays top over base. An empty value in top is left out.
func overlay(base, top doc) doc {
	if base == nil {
		base = doc{}
	}
	for key, value := range top {
		if inner, ok := value.(doc); ok {
			below, _ := base[key].(doc)
			base[key] = overlay(below, inner)
		} else if text := string(mustJSON(value)); text != `""` && text != "null" {
			base[key] = value
		}
	}
	return base
}

func (d *desiredRelease) networking() doc {
	network := d.plan.Network
	internal := doc{"nodeCidr": network.CIDR}
	if d.NetworkID != "" {
		internal = doc{"networkFilter": doc{"id": d.NetworkID}}
	}
	return doc{
		"internalNetwork": internal, "externalNetworkId": d.ExternalNetworkID,
		"dnsNameservers": texts(network.DNSServers), "manageSecurityGroups": d.plan.Firewall,
	}
}

// frontend has a floating IP unless the plan says otherwise, as Magnum's has.
func frontend(c *schema.Cluster) schema.Frontend {
	if c.LoadBalancer.Kind == "" {
		return schema.Frontend{Floating: true}
	}
	return c.LoadBalancer.API
}

func apiServer(c *schema.Cluster) doc {
	api := frontend(c)
	var allowed []string
	if !slices.Contains(c.Access.API, netip.MustParsePrefix("0.0.0.0/0")) {
		allowed = texts(c.Access.API)
	}
	return doc{
		"enableLoadBalancer": true, "port": c.Ports.API, "allowedCIDRs": allowed, "allowedCidrs": allowed,
		"associateFloatingIP": api.Floating, "floatingIP": textOf(api.Supplied), "fixedIP": textOf(api.Address),
	}
}

func textOf(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

func (d *desiredRelease) machine(set *schema.NodeSet, slot int) doc {
	chosen := d.Sets[set.Name]
	m := doc{"machineFlavor": chosen.Flavor, "machineImageId": chosen.ImageID, "kubernetesVersion": chosen.Machine[settingVersion], "nodeLabels": set.Labels}
	if root := set.Machine.RootVolume; root != nil {
		m["machineRootVolume"] = doc{"diskSize": root.SizeGiB, "volumeType": root.Types.At(slot), "availabilityZone": root.Zones.At(slot)}
	}
	return m
}

func (d *desiredRelease) controlPlane(set *schema.NodeSet) doc {
	m := d.machine(set, 0)
	m["machineCount"], m["failureDomains"], m["omitFailureDomain"] = set.Replicas, set.Machine.Zones, len(set.Machine.Zones) == 0
	if len(set.Taints) > 0 {
		// kubeadm sets its own taint only where no others are given.
		own := schema.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
		taints := slices.DeleteFunc(slices.Clone(set.Taints), func(t schema.Taint) bool { return t.Key == own.Key && t.Effect == own.Effect })
		registration := doc{"nodeRegistration": doc{"taints": append(taints, own)}}
		m["kubeadmConfigSpec"] = doc{"initConfiguration": registration, "joinConfiguration": registration}
	}
	return m
}

// nodeGroup returns the share of a set that lies in one of its zones.
func (d *desiredRelease) nodeGroup(set *schema.NodeSet, slot int) doc {
	names := d.Sets[set.Name].Groups
	m := d.machine(set, slot)
	m["name"], m["failureDomain"] = names[slot], set.Machine.Zones.At(slot)
	if bounds := boundsAt(set, slot); set.Autoscale != nil {
		m["autoscale"], m["machineCountMin"], m["machineCountMax"] = true, bounds.Min, bounds.Max
	} else {
		m["machineCount"] = bounds.Max
	}
	m["rolloutStrategy"] = doc{"rollingUpdate": doc{"maxSurge": set.MaxSurge, "maxUnavailable": set.MaxUnavailable}}
	if len(set.Taints) > 0 {
		m["kubeadmConfigSpec"] = doc{"joinConfiguration": doc{"nodeRegistration": doc{"taints": set.Taints}}}
	}
	if set.Repair != nil {
		after := set.Repair.After.String()
		m["healthCheck"] = doc{"enabled": true, "spec": doc{
			"maxUnhealthy": maxUnready(set), "nodeStartupTimeout": set.Ready.Timeout.String(),
			"unhealthyConditions": []doc{{"type": "Ready", "status": "Unknown", "timeout": after}, {"type": "Ready", "status": "False", "timeout": after}},
		}}
	}
	return overlay(nil, m)
}

// maxUnready is for each of a set's groups. The values hold no live count, so it has to be safe at the set's least size.
func maxUnready(set *schema.NodeSet) int {
	return cmp.Or(set.Repair.MaxUnready, max(1, set.Fewest()/set.Machine.Slots()/3))
}
