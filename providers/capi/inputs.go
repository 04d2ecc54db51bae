package capi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// inputs are what a plan asked of a revision, in the plan's words, and what its names meant
// then. They are kept in the values, under planctl. The diff compares inputs and never values, so
// neither an upgrade of planctl nor a re-uploaded image replaces a node. Their JSON is a stored format.
type inputs struct {
	// Fixed cannot change under a live cluster, and Free changes no node.
	Fixed settings `json:"fixed"`
	Free  settings `json:"free"`

	NetworkID         string               `json:"networkID,omitempty"`
	ExternalNetworkID string               `json:"externalNetworkID,omitempty"`
	Sets              map[string]setInputs `json:"sets"`
}

// settings holds canonical values that are safe to show, by the name that the diff gives them.
type settings map[string]string

type setInputs struct {
	Groups []string `json:"groups,omitempty"`
	// Image and Size are as the plan has them, and the next three what they were found to mean.
	Image        string `json:"image"`
	Size         string `json:"size"`
	ImageID      string `json:"imageID"`
	ImageVersion string `json:"imageVersion,omitempty"`
	Flavor       string `json:"flavor"`
	// Machine is all else that replaces the nodes. What the plan leaves out is not in it.
	Machine settings `json:"machine"`
}

const (
	settingVersion    = "kubernetesVersion"
	settingChart      = "chart"
	settingZones      = "zones"
	settingStorage    = "storage"
	settingRootVolume = "rootVolume"
)

func (o *inputs) fields() (fields []providers.Field) {
	for _, name := range slices.Sorted(maps.Keys(o.Fixed)) {
		fields = append(fields, providers.Field{Name: name, Value: o.Fixed[name], Effect: providers.Immutable})
	}
	for _, name := range slices.Sorted(maps.Keys(o.Free)) {
		list := name == "sets" || name == settingStorage || name == "access.api"
		fields = append(fields, providers.Field{Name: name, Value: o.Free[name], Effect: providers.InPlace, List: list})
	}
	return fields
}

// changesFrom returns what would replace the nodes that earlier inputs made.
func (s setInputs) changesFrom(old setInputs) (changes []providers.Change) {
	add := func(field, from, to string) {
		changes = append(changes, providers.Change{Field: field, From: cmp.Or(from, schema.Undeclared), To: cmp.Or(to, schema.Undeclared), Effect: providers.Recreate})
	}
	if s.ImageID != old.ImageID {
		add("image", old.Image, s.Image)
	}
	if s.Flavor != old.Flavor {
		add("flavor", old.Flavor, cmp.Or(s.Flavor, s.Size))
	}
	both := maps.Clone(s.Machine)
	maps.Copy(both, old.Machine)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		// A local chart that is not at hand is no difference.
		if from, to := old.Machine[name], s.Machine[name]; from != to && (name != settingChart || to != "") {
			add(name, from, to)
		}
	}
	return changes
}

// newInputs holds what a plan says of the whole cluster.
func newInputs(site *schema.CAPISite, c *schema.Cluster) *inputs {
	api := frontend(c)
	floating := strconv.FormatBool(api.Floating)
	if api.Supplied.IsValid() {
		floating = api.Supplied.String()
	}
	o := &inputs{
		Sets: map[string]setInputs{},
		Fixed: settings{
			"network":                    cmp.Or(c.Network.Existing, c.Network.CIDR),
			"network.dnsServers":         cmp.Or(join(c.Network.DNSServers), schema.Undeclared),
			"externalNetwork":            cmp.Or(site.Project.ExternalNetwork, schema.Undeclared),
			"firewall":                   strconv.FormatBool(c.Firewall),
			"ports.api":                  strconv.Itoa(c.Ports.API),
			"loadBalancer.apiAddress":    cmp.Or(textOf(api.Address), schema.Undeclared),
			"loadBalancer.apiFloatingIP": floating,
		},
		Free: settings{"access.api": join(c.Access.API), settingStorage: ""},
	}
	passed, _ := splitValues(c.ChartValues)
	maps.Copy(o.Free, passed)
	var names []string
	for _, set := range c.Sets {
		names = append(names, set.Name)
		if set.Role == schema.RoleWorker {
			// Cluster API would drop a zone's nodes all at once.
			o.Fixed["the number of zones of "+set.Name] = strconv.Itoa(set.Machine.Slots())
			o.Free[set.Name+".maxSurge"] = strconv.Itoa(set.MaxSurge)
			o.Free[set.Name+".maxUnavailable"] = strconv.Itoa(set.MaxUnavailable)
			o.Free[set.Name+".repair"] = "false"
			if set.Repair != nil {
				o.Free[set.Name+".repair"] = fmt.Sprintf("after %s, at most %d, start within %s", set.Repair.After, maxUnready(set), set.Ready.Timeout)
			}
		}
	}
	o.Free["sets"] = strings.Join(names, providers.ListSeparator)
	return o
}

// newSetInputs holds what a plan says of a set, and leaves out what has to be looked up.
func newSetInputs(c *schema.Cluster, set *schema.NodeSet, chart string) setInputs {
	m := set.Machine
	s := setInputs{
		Image: m.Image, Size: cmp.Or(m.Flavor, fmt.Sprintf("%d CPUs, %d MiB, %d GiB", m.CPUs, m.MemoryMiB, m.DiskGiB)),
		Machine: settings{settingChart: chart, settingZones: strings.Join(m.Zones, ", "), "taints": join(set.Taints)},
	}
	if root := m.RootVolume; root != nil {
		s.Machine[settingRootVolume] = strings.Join(strings.Fields(fmt.Sprintf("%d GiB %s %s", root.SizeGiB, strings.Join(root.Types, "/"), strings.Join(root.Zones, "/"))), " ")
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(set.Labels)) {
		labels = append(labels, key+"="+set.Labels[key])
	}
	s.Machine["labels"] = strings.Join(labels, ", ")
	_, passed := splitValues(c.ChartValues)
	if set.Role == schema.RoleWorker {
		s.Groups = set.NodeGroups()
		delete(passed, "values.controlPlane")
		delete(passed, "values.addons.cni")
	} else {
		delete(passed, "values.nodeGroupDefaults")
	}
	maps.Copy(s.Machine, passed)
	maps.DeleteFunc(s.Machine, func(_, value string) bool { return value == "" })
	return s
}

// splitValues fingerprints the values that a plan passes through. Only the chart knows what they
// do, so all but those known to reach no machine count as replacing the nodes.
func splitValues(values map[string]any) (free, machine settings) {
	free, machine = settings{"values.addons": schema.Undeclared, "values.clusterAnnotations": schema.Undeclared}, settings{}
	for key, value := range values {
		if addons, ok := value.(map[string]any); ok && key == "addons" && addons["cni"] != nil {
			// The chart leaves kube-proxy out for Cilium, but only while the add-ons are on.
			machine["values.addons.cni"] = fingerprint(addons["cni"])
			if addons["enabled"] == false {
				machine["values.addons.cni"] += ", off"
			}
		}
		if name := "values." + key; free[name] != "" {
			free[name] = fingerprint(value)
		} else {
			machine[name] = fingerprint(value)
		}
	}
	return free, machine
}

func fingerprint(value any) string { return schema.HashPrefix + shortHash(string(mustJSON(value))) }

// labelSource holds a revision's sourceOf. The first release did not set it.
const labelSource = "planctl/chart-source"

// sourceOf hashes where a chart comes from. Another repository may have other content under the same name and version.
func sourceOf(chart schema.Chart) string {
	if chart.Local != nil {
		return "local"
	}
	return shortHash(strings.TrimSuffix(chart.Repository, "/"), chart.Name)
}

// describeChart leaves out where a chart comes from. It is empty for a local chart that is not at hand.
func describeChart(chart schema.Chart) (text, unavailable string) {
	if chart.Local == nil {
		return chart.Name[strings.LastIndexByte(chart.Name, '/')+1:] + " " + strings.TrimPrefix(chart.Version, "v"), ""
	}
	parts := []string{}
	for _, name := range slices.Sorted(maps.Keys(chart.Local.Files)) {
		content, err := chart.Local.Files[name].Bytes()
		if err != nil {
			return "", err.Error()
		}
		// Git changes line ends from one checkout to the next.
		parts = append(parts, strings.TrimPrefix(name, chart.Local.Path), strings.ReplaceAll(string(content), "\r\n", "\n"))
	}
	if chart.Local.Unavailable != "" {
		return "", chart.Local.Unavailable
	}
	return schema.HashPrefix + shortHash(parts...), ""
}

func join[T fmt.Stringer](items []T) string {
	return strings.Join(texts(items), providers.ListSeparator)
}

func texts[T fmt.Stringer](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}
