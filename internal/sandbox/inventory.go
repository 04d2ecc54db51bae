package sandbox

import (
	"cmp"
	"maps"
	"slices"
)

// Item is one resource.
type Item struct {
	Project string // its name; "" for what the operator provides
	Kind    string // "server", "port", "volume", "security-group" and so on
	ID      string
	Name    string
	Status  string
}

func itemOf(r record) Item {
	h := r.head()
	item := Item{Kind: r.kind(), ID: h.ID, Name: h.Name, Status: r.state()}
	if h.owner != nil {
		item.Project = h.owner.name
	}
	return item
}

func (t *table[R]) items() (items []Item) {
	for r := range t.all() {
		if !r.head().builtin {
			items = append(items, itemOf(r))
		}
	}
	return items
}

// Inventory returns all that the projects have made, hidden images included,
// sorted by project, kind, name and ID. It is empty in a new cloud.
func (c *Cloud) Inventory() []Item {
	defer c.enter()()
	items := slices.Concat(
		c.credentials.items(), c.accessRules.items(), c.images.items(), c.volumes.items(), c.snapshots.items(),
		c.servers.items(), c.serverGroups.items(),
		c.networks.items(), c.subnets.items(), c.ports.items(), c.groups.items(), c.rules.items(),
		c.routers.items(), c.floatingIPs.items(), c.zones.items(), c.recordSets.items(),
		c.balancers.items(), c.listeners.items(), c.pools.items(), c.members.items(), c.monitors.items(),
	)
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return items
}

// Server is a server as it is stored, whatever the API shows of it.
type Server struct {
	ID          string
	Name        string
	Status      string
	Flavor      string // its name
	ImageID     string // "" when booted from a volume
	Zone        string
	Metadata    map[string]string
	Tags        []string
	UserData    []byte // decoded
	ConfigDrive bool
	Deleting    bool
	Ports       []string // IDs of the ports that name it
	Volumes     []string // IDs
}

// Servers returns the servers of all projects, sorted by name and then by age.
func (c *Cloud) Servers() []Server {
	defer c.enter()()
	var all []Server
	for s := range c.servers.all() {
		out := Server{
			ID: s.ID, Name: s.Name, Status: s.Status, Flavor: s.flavor.Name, ImageID: s.imageID,
			Zone: s.zone, Metadata: maps.Clone(s.metadata), Tags: slices.Clone(s.tags), UserData: slices.Clone(s.userData),
			ConfigDrive: s.configDrive, Deleting: s.task == "deleting",
		}
		for _, n := range s.nics {
			if n.boundTo(s) {
				out.Ports = append(out.Ports, n.port.ID)
			}
		}
		for _, d := range s.disks {
			if d.volume != nil {
				out.Volumes = append(out.Volumes, d.volume.ID)
			}
		}
		all = append(all, out)
	}
	slices.SortStableFunc(all, func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
