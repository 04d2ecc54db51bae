package libvirt

import (
	"fmt"
	"path"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

const (
	imagesDir = "/var/lib/libvirt/images"
	// refreshEvery is how old libvirt's idea of a pool's files and free space may get.
	refreshEvery = 5 * time.Minute
)

// filePools are the types of pool whose volumes are files, as overlays and fw_cfg need.
var filePools = []string{"dir", "fs", "netfs"}

// A pool is the site's storage pool.
type pool struct {
	handle    virt.StoragePool
	exists    bool
	dir       string
	freeBytes uint64
	sizeBytes uint64
}

// newPoolDir returns where a pool of this name is made.
func newPoolDir(name string) string {
	if name == "default" {
		return imagesDir
	}
	return path.Join(imagesDir, name)
}

func readPool(l *virt.Libvirt, name string) (pool, error) {
	handle, err := l.StoragePoolLookupByName(name)
	if err != nil {
		return pool{dir: newPoolDir(name)}, rpc.UnlessAbsent(err)
	}
	var definition libvirtxml.StoragePool
	if err := parse(&definition)(l.StoragePoolGetXMLDesc(handle, 0)); err != nil {
		return pool{}, err
	}
	if !slices.Contains(filePools, definition.Type) {
		return pool{}, fmt.Errorf("pool %s has the type %s, and overlays need files: name a pool of the type dir, fs or netfs", name, definition.Type)
	}
	state, size, _, free, err := l.StoragePoolGetInfo(handle)
	if err == nil && virt.StoragePoolState(state) != virt.StoragePoolRunning {
		err = fmt.Errorf("pool %s is not running, so its volumes cannot be listed: start it with virsh pool-start", name)
	}
	return pool{handle: handle, exists: true, dir: definition.Target.Path, freeBytes: free, sizeBytes: size}, err
}

// refreshPool has libvirt look at the pool's folder again, now and then.
func (p *provider) refreshPool(l *virt.Libvirt) {
	p.poolMu.Lock()
	defer p.poolMu.Unlock()
	if time.Since(p.refreshed) < refreshEvery {
		return
	}
	// It is refused while a volume is being made. The listing that follows tells of real trouble.
	if handle, err := l.StoragePoolLookupByName(p.site.Pool); err == nil && l.StoragePoolRefresh(handle, 0) == nil {
		p.refreshed = time.Now()
	}
}

// ensurePool returns the site's pool, and makes it if it is missing. A pool belongs to no
// cluster and is never deleted. It is started before it is defined, as one that a crash left
// defined and stopped would look like one that a person has stopped.
func (p *provider) ensurePool(l *virt.Libvirt) (pool, error) {
	p.poolMu.Lock()
	defer p.poolMu.Unlock()
	name := p.site.Pool
	id := digest(markSpace, "pool", name)
	document, err := (&libvirtxml.StoragePool{
		Type: "dir", Name: name, UUID: uuidText(virt.UUID(id[:16])), Target: &libvirtxml.StoragePoolTarget{Path: newPoolDir(name)},
	}).Marshal()
	if err != nil {
		return pool{}, err
	}
	found, err := readPool(l, name)
	if err == nil && !found.exists {
		_, makeErr := l.StoragePoolCreateXML(document, virt.StoragePoolCreateWithBuild)
		found, err = readPool(l, name)
		if err == nil && !found.exists { // another process may have won
			err = fmt.Errorf("making pool %s: %w", name, makeErr)
		}
	}
	if err != nil || found.handle.UUID != virt.UUID(id[:16]) {
		return found, err
	}
	if starts, err := l.StoragePoolGetAutostart(found.handle); err != nil || starts != 0 {
		return found, err
	}
	if _, err := l.StoragePoolDefineXML(document, 0); err != nil {
		return found, err
	}
	return found, l.StoragePoolSetAutostart(found.handle, 1)
}

// volumes returns the pool's volumes, by name.
func (p pool) volumes(l *virt.Libvirt) (map[string]virt.StorageVol, error) {
	byName := map[string]virt.StorageVol{}
	if !p.exists {
		return byName, nil
	}
	volumes, _, err := l.StoragePoolListAllVolumes(p.handle, 1, 0)
	for _, volume := range volumes {
		byName[volume.Name] = volume
	}
	return byName, err
}

// A disk is a volume that an overlay can lie on.
type disk struct {
	Path, Format string
	Bytes        uint64
}

// add makes a sparse volume. Its owner alone can read it, and libvirt makes QEMU the owner
// when a domain that has it starts.
func (p pool) add(l *virt.Libvirt, name, format string, bytes uint64, base *disk) (virt.StorageVol, error) {
	volume := libvirtxml.StorageVolume{
		Name: name, Capacity: &libvirtxml.StorageVolumeSize{Value: bytes}, Allocation: &libvirtxml.StorageVolumeSize{},
		Target: &libvirtxml.StorageVolumeTarget{
			Format:      &libvirtxml.StorageVolumeTargetFormat{Type: format},
			Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
	}
	if format == "qcow2" {
		volume.Target.Compat = "1.1" // the older format cannot discard
	}
	if base != nil {
		volume.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: base.Path, Format: &libvirtxml.StorageVolumeTargetFormat{Type: base.Format}}
	}
	document, err := volume.Marshal()
	if err != nil {
		return virt.StorageVol{}, err
	}
	made, err := l.StorageVolCreateXML(p.handle, document, 0)
	if err != nil {
		err = fmt.Errorf("making volume %s: %w", name, err)
	}
	return made, err
}

// ensure returns a raw volume, and makes it empty if it is missing.
func (p pool) ensure(l *virt.Libvirt, name string) (virt.StorageVol, error) {
	volume, err := p.add(l, name, "raw", 0, nil)
	if rpc.Is(err, virt.ErrStorageVolExist) {
		return l.StorageVolLookupByName(p.handle, name)
	}
	return volume, err
}

// remove deletes volumes in order. One that is absent is no error.
func (p pool) remove(l *virt.Libvirt, names ...string) error {
	for _, name := range names {
		if err := rpc.UnlessAbsent(l.StorageVolDelete(virt.StorageVol{Pool: p.handle.Name, Name: name, Key: path.Join(p.dir, name)}, 0)); err != nil {
			return fmt.Errorf("deleting volume %s: %w", name, err)
		}
	}
	return nil
}
