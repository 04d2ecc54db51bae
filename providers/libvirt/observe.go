package libvirt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The quotas of a host.
const (
	quotaMemory = "MiB of the host's memory"
	quotaDisk   = "GiB in the pool"
)

// An inventory is one whole observation of the host. It is the site's Expander.
type inventory struct {
	siteName string
	site     *schema.LibvirtSite
	fleet    string
	host     host
	pool     pool

	// domains, networks and volumes hold the foreign ones too.
	domains  []*domain
	networks []*network
	volumes  map[string]virt.StorageVol
	// images holds what each image of the plans stands for.
	images map[string]image
	// volumeGiB holds the sizes of those that are volumes of the operator's.
	volumeGiB map[string]int
	records   []providers.StoredRecord
	// otherPools names, by cluster, another pool of this host that has its record.
	otherPools map[string]string

	objects []providers.Object
	// unaddressed says, by its ID, why a running VM has no address.
	unaddressed map[string]error
}

func (p *provider) Observe(ctx context.Context, scope providers.Scope) (*providers.Snapshot, error) {
	inv := &inventory{siteName: p.name, site: p.site, fleet: scope.Fleet, otherPools: map[string]string{}}
	if err := p.client.Do(ctx, func(l *virt.Libvirt) error { p.refreshPool(l); return inv.read(l, scope, &p.lastKeys) }); err != nil {
		return nil, err
	}
	inv.askGuests(ctx, scope.Clusters, p.agents.ask)
	inv.markBehindHost()
	inv.resolveImages(ctx, p.images, scope.Clusters)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(inv.objects, func(a, b providers.Object) int { return strings.Compare(a.Mark.Cluster, b.Mark.Cluster) })
	snapshot := &providers.Snapshot{
		Place: "libvirt " + inv.host.ID + " " + p.site.Pool, Objects: inv.objects, Records: inv.records, Expander: inv,
		Free: []providers.Amount{{Quota: quotaMemory, N: inv.freeMemoryMiB()}}, Quotas: inv.quotas(),
		Namesakes: inv.namesakes(),
	}
	if inv.pool.exists {
		snapshot.Free = append(snapshot.Free, providers.Amount{Quota: quotaDisk, N: int(inv.pool.freeBytes>>30) * p.site.DiskPercent / 100})
	}
	if inv.host.Engine != "kvm" && len(scope.Clusters) > 0 {
		snapshot.Warnings = []string{"the host offers no KVM, so new nodes are emulated and slow"}
	}
	return snapshot, nil
}

// read lists volumes before domains. A domain is defined before its volumes are made, so
// none of a new node's volumes is taken for a stray.
func (inv *inventory) read(l *virt.Libvirt, scope providers.Scope, lastKeys *atomic.Pointer[keptKeys]) (err error) {
	inv.host, err = readHost(l)
	if err != nil {
		return err
	}
	if err := inv.readRecords(l); err != nil {
		return err
	}
	// Keys are made before a record names them, so they are listed after it.
	if err := inv.collectKeys(l, lastKeys); err != nil {
		return err
	}
	inv.pool, err = readPool(l, inv.site.Pool)
	if err != nil {
		return err
	}
	inv.volumes, err = inv.pool.volumes(l)
	if err != nil {
		return fmt.Errorf("listing volumes: %w", err)
	}
	if err := inv.measureImages(l, scope.Clusters); err != nil {
		return err
	}
	inv.networks, err = listNetworks(l)
	if err != nil {
		return fmt.Errorf("listing networks: %w", err)
	}
	inv.domains, err = listDomains(l)
	if err != nil {
		return fmt.Errorf("listing domains: %w", err)
	}
	inv.collectNetworks()
	inv.collectImages()
	if err := inv.collectVolumes(l); err != nil {
		return err
	}
	return inv.collectNodes(l, scope.Clusters)
}

// owns reports whether a mark is that of the fleet on this site.
func (inv *inventory) owns(m *mark) bool {
	return m != nil && m.Fleet == inv.fleet && m.Pool == inv.site.Pool
}

// namesakes returns, by cluster, another fleet that has VMs of it on the host.
func (inv *inventory) namesakes() map[string]string {
	others := map[string]string{}
	for _, d := range inv.domains {
		if d.mark != nil && d.mark.Fleet != inv.fleet {
			others[d.mark.Cluster] = max(others[d.mark.Cluster], d.mark.Fleet)
		}
	}
	return others
}

func (inv *inventory) quotas() []providers.Quota {
	memory := inv.host.MemoryMiB * inv.site.MemoryPercent / 100
	quotas := []providers.Quota{{Name: quotaMemory, Used: memory - inv.freeMemoryMiB(), Limit: memory}}
	if size := int(inv.pool.sizeBytes >> 30); inv.pool.exists {
		quotas = append(quotas, providers.Quota{Name: quotaDisk, Used: size - int(inv.pool.freeBytes>>30), Limit: size})
	}
	return quotas
}

// freeMemoryMiB counts what running domains may use, as a guest touches its memory only bit by bit.
func (inv *inventory) freeMemoryMiB() int {
	free := inv.host.MemoryMiB * inv.site.MemoryPercent / 100
	for _, d := range inv.domains {
		if d.active() || d.mark != nil && d.mark.Step != "" {
			free -= d.memoryMiB()
		}
	}
	return free
}
