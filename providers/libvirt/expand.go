package libvirt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
)

// An expansion is the resources of one cluster while they are worked out.
type expansion struct {
	*inventory
	providers.Request
	providers.Expansion
	existing map[providers.Key]providers.Object
	added    map[providers.Key]bool
	boot     *boot.Builder
	// inUse are the images that VMs lie on.
	inUse []providers.Key
}

// Expand implements providers.Expander.
func (inv *inventory) Expand(request providers.Request) providers.Expansion {
	x := &expansion{
		inventory: inv, Request: request,
		existing: map[providers.Key]providers.Object{}, added: map[providers.Key]bool{},
	}
	for _, object := range request.Objects {
		x.existing[object.Key] = object
	}
	moved := x.poolFault()
	if request.Cluster.Absent {
		x.Obstacles = x.networkObstacles()
		if moved != "" {
			x.Obstacles = append(x.Obstacles, moved)
		}
		return x.Expansion
	}

	addresses := x.expandNetwork()
	x.expandAPI(addresses)
	x.boot = boot.NewBuilder(request, x.bootSite(addresses))
	for _, node := range x.Intents {
		x.expandNode(node, addresses)
	}
	for _, key := range x.inUse {
		x.keep(key)
	}
	for i := range x.Resources {
		x.Resources[i].Fault = cmp.Or(moved, x.Resources[i].Fault)
	}
	if !inv.pool.exists && len(x.Intents) > 0 {
		x.notef("pool %s does not exist, and will be made in %s", inv.site.Pool, inv.pool.dir)
	}
	return x.Expansion
}

// poolFault keeps a cluster from being built twice, or called gone, when its site's pool is changed.
func (x *expansion) poolFault() string {
	pool := x.otherPools[x.Cluster.Name]
	if pool == "" || x.siteName != x.Cluster.Site {
		return ""
	}
	return fmt.Sprintf("the cluster lives in pool %s of this host, and cannot move: set the site's pool back", pool)
}

// add puts a resource into the expansion, once, and returns its key.
func (x *expansion) add(resource providers.Resource) providers.Key {
	if !x.added[resource.Key] {
		x.added[resource.Key] = true
		x.Resources = append(x.Resources, resource)
	}
	return resource.Key
}

// keep leaves an object as it is, if it exists.
func (x *expansion) keep(key providers.Key) {
	if object, found := x.existing[key]; found {
		x.add(providers.Resource{Key: key, Mark: object.Mark})
	}
}

func (x *expansion) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(x.Notes, note) {
		x.Notes = append(x.Notes, note)
	}
}

// some lists the first few of the names.
func some(names []string) string {
	const most = 12
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
