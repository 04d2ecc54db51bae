package report

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/planctl/planctl/schema"
)

// A Rendering is resolved plans, with the node names of a first creation.
type Rendering struct {
	Fleet    string            `json:"fleet"`
	Clusters []renderedCluster `json:"clusters"`
}

type renderedCluster struct {
	Name   string            `json:"name"`
	Site   string            `json:"site"`
	State  string            `json:"state"`
	Paused bool              `json:"paused,omitempty"`
	Stage  string            `json:"stage,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// OpenShift is set for a cluster that planctl installs.
	OpenShift *renderedInstall `json:"openshift,omitempty"`
	Autoscale []renderedBounds `json:"autoscale,omitempty"`
	Nodes     []renderedNode   `json:"nodes"`
}

type renderedBounds struct {
	Set string `json:"set"`
	Min int    `json:"min"`
	Max int    `json:"max"`
}

// A renderedInstall names its manifests as the plan does, as their objects may come from secrets.
type renderedInstall struct {
	Install    bool     `json:"install"`
	Version    string   `json:"version"`
	Platform   string   `json:"platform"`
	BaseDomain string   `json:"baseDomain"`
	Manifests  []string `json:"manifests,omitempty"`
}

// A renderedNode leaves out what the plan leaves to the site, such as a flavor's size.
type renderedNode struct {
	Name       string          `json:"name"`
	Set        string          `json:"set"`
	Role       schema.Role     `json:"role"`
	Image      string          `json:"image,omitempty"`
	Flavor     string          `json:"flavor,omitempty"`
	CPUs       int             `json:"cpus,omitempty"`
	MemoryMiB  int             `json:"memoryMiB,omitempty"`
	DiskGiB    int             `json:"diskGiB,omitempty"`
	RootVolume *renderedVolume `json:"rootVolume,omitempty"`
	Disks      []renderedDisk  `json:"disks,omitempty"`
	Zone       string          `json:"zone,omitempty"`
}

type renderedVolume struct {
	SizeGiB int    `json:"sizeGiB"`
	Type    string `json:"type,omitempty"`
	Zone    string `json:"zone,omitempty"`
}

type renderedDisk struct {
	Name string `json:"name"`
	renderedVolume
	Keep bool `json:"keep,omitempty"`
}

// Render resolves some of a fleet's clusters into nodes.
func Render(fleet *schema.Fleet, clusters []*schema.Cluster) Rendering {
	return Rendering{Fleet: fleet.Name, Clusters: each(clusters, func(c *schema.Cluster) renderedCluster {
		rendered := renderedCluster{
			Name: c.Name, Site: c.Site, State: c.State(), Paused: fleet.PausedBy(c) != "", Stage: c.Stage, Labels: c.Labels, Nodes: []renderedNode{},
		}
		if c.Absent {
			return rendered
		}
		if o := c.OpenShift; c.InstallsOpenShift() {
			rendered.OpenShift = &renderedInstall{true, o.Version, o.Platform, o.BaseDomain, each(o.Manifests, func(m schema.Manifest) string { return m.Path })}
		}
		for _, set := range c.Sets {
			if b := set.Autoscale; b != nil {
				rendered.Autoscale = append(rendered.Autoscale, renderedBounds{set.Name, b.Min, b.Max})
			}
			for _, name := range c.FreeNames(set, set.Fewest(), nil) {
				rendered.Nodes = append(rendered.Nodes, renderNode(name, set))
			}
		}
		return rendered
	})}
}

func renderNode(name string, set *schema.NodeSet) renderedNode {
	m := set.Machine
	node := renderedNode{
		Name: name, Set: set.Name, Role: set.Role,
		Image: m.ImageName(), Flavor: m.Flavor, CPUs: m.CPUs, MemoryMiB: m.MemoryMiB, DiskGiB: m.DiskGiB,
	}
	slot := schema.NodeIndex(name)
	node.Zone = m.Zones.At(slot)
	volume := func(v schema.Volume) renderedVolume {
		return renderedVolume{SizeGiB: v.SizeGiB, Type: v.Types.At(slot), Zone: v.Zones.At(slot)}
	}
	if m.RootVolume != nil {
		root := volume(*m.RootVolume)
		node.RootVolume = &root
	}
	for _, disk := range m.Disks {
		node.Disks = append(node.Disks, renderedDisk{disk.Name, volume(disk.Volume), disk.Keep})
	}
	return node
}

// Text shows a table of nodes for each cluster.
func (r Rendering) Text(colour bool) string {
	p := printer{colour: colour}
	for i, cluster := range r.Clusters {
		if i > 0 {
			p.blank()
		}
		state := cluster.State
		if cluster.Paused {
			state += ", paused"
		}
		if cluster.Stage != "" {
			state += ", stage " + cluster.Stage
		}
		p.line(bold, "cluster %s on %s: %s", cluster.Name, cluster.Site, state)
		if len(cluster.Labels) > 0 {
			p.line(plain, "  labels %s", labels.Set(cluster.Labels))
		}
		if o := cluster.OpenShift; o != nil {
			p.line(plain, "  installs OpenShift %s as %s.%s, on the platform %s", o.Version, cluster.Name, o.BaseDomain, o.Platform)
			if len(o.Manifests) > 0 {
				p.line(plain, "  with the manifests %s", strings.Join(o.Manifests, ", "))
			}
		}
		for _, b := range cluster.Autoscale {
			p.line(plain, "  set %s is autoscaled from %d to %d nodes", b.Set, b.Min, b.Max)
		}
		if len(cluster.Nodes) > 0 {
			head := []string{"NODE", "ROLE", "IMAGE", "FLAVOR", "CPUS", "MEMORY", "DISK", "ROOT VOLUME"}
			p.table(append([][]string{head}, each(cluster.Nodes, renderedNode.row)...))
		}
	}
	return p.String()
}

func (n renderedNode) row() []string {
	amount := func(n int, unit string) string {
		if n == 0 {
			return "-"
		}
		return strings.TrimSpace(fmt.Sprint(n, " ", unit))
	}
	volume := "-"
	if n.RootVolume != nil {
		volume = amount(n.RootVolume.SizeGiB, "GiB "+n.RootVolume.Type)
	}
	return []string{
		n.Name, string(n.Role), cmp.Or(n.Image, "-"), cmp.Or(n.Flavor, "-"),
		amount(n.CPUs, ""), amount(n.MemoryMiB, "MiB"), amount(n.DiskGiB, "GiB"), volume,
	}
}

// Valid is the line with which validate passes.
func (r Rendering) Valid() string {
	nodes := 0
	for _, cluster := range r.Clusters {
		nodes += len(cluster.Nodes)
	}
	return fmt.Sprintf("Fleet %s is valid: %s, %s.\n", Printable(r.Fleet), count(len(r.Clusters), "cluster"), count(nodes, "node"))
}
