package libvirt

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// An adopted domain keeps its name, its UUID and its volumes' names, from none of which its
// node can be told. So its mark holds the UUID, and lists the disks that go with it.

var _ providers.Adopter = (*provider)(nil)

// Discover implements providers.Adopter.
func (p *provider) Discover(ctx context.Context) (*providers.Discovery, error) {
	result := &providers.Discovery{}
	return result, p.client.Do(ctx, func(l *virt.Libvirt) error {
		p.refreshPool(l)
		domains, err := listDomains(l)
		if err != nil {
			return err
		}
		slices.SortFunc(domains, func(a, b *domain) int { return strings.Compare(a.Name, b.Name) })
		result.VMs = nil
		for _, d := range domains {
			vm, err := d.describe(l, domains)
			if err == nil {
				result.VMs = append(result.VMs, vm)
			} else if !rpc.Absent(err) {
				return fmt.Errorf("reading domain %s: %w", d.Name, err)
			}
		}
		return nil
	})
}

func (d *domain) describe(l *virt.Libvirt, all []*domain) (providers.VM, error) {
	vm := providers.VM{
		Named: providers.Named{ID: uuidText(d.handle.UUID), Name: d.Name},
		Size:  schema.Size{CPUs: d.cpus(), MemoryMiB: d.memoryMiB()}, UEFI: d.bootsUEFI(),
	}
	if d.mark != nil {
		vm.Owner = d.mark.owner()
	}
	state, reason, err := l.DomainGetState(d.handle, 0)
	if err != nil {
		return vm, err
	}
	if phase, detail := phaseOf(virt.DomainState(state), reason); phase != providers.Ready {
		vm.Unfit = "it is " + detail + ", and only a running domain is adopted"
	}
	if persistent, err := l.DomainIsPersistent(d.handle); err != nil {
		return vm, err
	} else if persistent == 0 {
		vm.Unfit = "it is transient, so a mark would not last: make it persistent with virsh define"
	}
	autostart, err := l.DomainGetAutostart(d.handle)
	vm.NoAutostart = autostart == 0
	if err != nil || d.Devices == nil {
		return vm, err
	}
	for _, c := range d.nics() {
		vm.NICs = append(vm.NICs, providers.Part{Named: providers.Named{ID: c.MAC}, MAC: c.MAC, Network: providers.Named{Name: c.place()}})
	}
	others := slices.DeleteFunc(slices.Clone(all), func(other *domain) bool { return other == d })
	for _, device := range d.Devices.Disks {
		if device.Source == nil || device.Target == nil || isHelperDisk(device) {
			continue
		}
		disk, base, err := describeDisk(l, device, others)
		if err != nil {
			return vm, err
		}
		if device.Device == "disk" && !slices.ContainsFunc(vm.Disks, func(p providers.Part) bool { return p.Root }) {
			disk.Root, vm.Size.DiskGiB, vm.Image.Name = true, disk.SizeGiB, base
		}
		vm.Disks = append(vm.Disks, disk)
	}
	return vm, nil
}

// isHelperDisk is true for what a released node still has of planctl's own.
func isHelperDisk(device libvirtxml.DomainDisk) bool {
	return device.Source.File != nil && isHelperVolume(path.Base(device.Source.File.File))
}

// describeDisk also returns the name of the image that the disk lies on, if any.
func describeDisk(l *virt.Libvirt, device libvirtxml.DomainDisk, others []*domain) (disk providers.Part, base string, err error) {
	disk = providers.Part{Named: providers.Named{ID: device.Target.Dev}, Foreign: "it is no file of a storage pool"}
	device.BackingStore = nil
	files := filesOf(l, &libvirtxml.Domain{Devices: &libvirtxml.DomainDeviceList{Disks: []libvirtxml.DomainDisk{device}}})
	if len(files) == 0 || files[0] == "" {
		return disk, "", nil
	}
	disk.Named = providers.Named{ID: files[0], Name: path.Base(files[0])}
	handle, err := l.StorageVolLookupByKey(disk.ID)
	if err != nil {
		return disk, "", rpc.UnlessAbsent(err)
	}
	var volume libvirtxml.StorageVolume
	if err := parse(&volume)(l.StorageVolGetXMLDesc(handle, 0)); err != nil {
		return disk, "", err
	}
	if volume.Capacity != nil {
		disk.SizeGiB = wholeGiB(volume.Capacity.Value)
	}
	if volume.BackingStore != nil {
		base = path.Base(volume.BackingStore.Path)
	}
	switch user := domainWith(others, disk.ID); {
	case device.Device != "disk" || device.ReadOnly != nil:
		disk.Foreign = "it is read-only"
	case device.Shareable != nil:
		disk.Foreign = "several domains may share it"
	case user != nil:
		disk.Foreign = "domain " + user.Name + " has it too"
	default:
		disk.Foreign = ""
	}
	return disk, base, nil
}

// Adopt implements providers.Adopter with one write.
func (p *provider) Adopt(ctx context.Context, t providers.Takeover) error {
	id, err := uuid.Parse(t.VM.ID)
	if err != nil {
		return refusal{err}
	}
	m := newMark(t.Mark, p.site.Pool)
	m.UUID, m.Instance, m.RootGiB = t.VM.ID, strings.ToLower(rand.Text()[:8]), t.VM.Size.DiskGiB
	for _, disk := range t.Disks {
		m.Disks = append(m.Disks, markDisk{Name: disk.As, File: disk.ID})
		if disk.As != providers.RootDisk {
			m.DisksGiB += disk.SizeGiB
		}
	}
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		d, err := domainByUUID(l, virt.UUID(id))
		if err != nil {
			return err
		}
		if d.mark != nil {
			return refusef("cluster %s of fleet %s has taken it in the meantime", d.mark.Cluster, d.mark.Fleet)
		}
		d.mark = m
		return d.storeMark(l)
	})
}

// Kinds implements providers.Adopter.
func (*provider) Kinds(providers.Takeover) []providers.Kind {
	return []providers.Kind{providers.KindNode}
}

// Discards implements providers.Adopter. An image's object is its claim: the content stays while a disk lies on it.
// Keys are nothing without their usage, and each ctlplane has them too.
func (*provider) Discards(kind providers.Kind) bool {
	return kind == kindImage || kind == providers.KindKeys
}

// Release implements providers.Adopter. Addresses and names go with their network's mark, and
// a volume is no longer listed once a foreign domain has it.
func (p *provider) Release(ctx context.Context, o providers.Object) error {
	if p.Discards(o.Kind) {
		return kinds[o.Kind].delete(ctx, p, o)
	}
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		switch o.Kind {
		case providers.KindNode:
			d, err := ownDomain(l, o)
			if err != nil {
				return rpc.UnlessAbsent(err)
			}
			return d.setMark(l, nil)
		case kindNetwork:
			return rpc.UnlessAbsent(releaseNetwork(l, o.Mark))
		}
		return nil
	})
}

// releaseNetwork changes the definition alone, which does not disturb a network that runs.
func releaseNetwork(l *virt.Libvirt, owner providers.Mark) error {
	n, err := ownNetwork(l, owner)
	if err != nil {
		return err
	}
	n.Metadata = nil
	document, err := n.Marshal()
	if err == nil {
		_, err = l.NetworkDefineXML(document)
	}
	return err
}

// removeAdopted undefines the domain last, as only its mark tells which volumes were the node's.
// One that a person has detached, or that something else has come to use, stays.
func (d *domain) removeAdopted(l *virt.Libvirt) error {
	persistent, err := l.DomainIsPersistent(d.handle)
	if err != nil {
		return err
	}
	if d.active() {
		if err := l.DomainDestroy(d.handle); err != nil {
			return err
		}
		d.handle.ID = -1
	}
	if persistent != 0 {
		if err := d.advance(l, stepDeleting); err != nil {
			return err
		}
	}
	domains, err := listDomains(l)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(domains, func(other *domain) bool { return other.handle.UUID == d.handle.UUID })
	for _, disk := range d.mark.Disks {
		user, err := userAmong(l, others, disk.File)
		if err != nil {
			return err
		}
		if user != "" || !slices.Contains(d.files, disk.File) {
			continue
		}
		volume, err := l.StorageVolLookupByKey(disk.File)
		if err == nil {
			err = l.StorageVolDelete(volume, 0)
		}
		if rpc.UnlessAbsent(err) != nil {
			return fmt.Errorf("deleting volume %s: %w", disk.File, err)
		}
	}
	return rpc.UnlessAbsent(l.DomainUndefineFlags(d.handle, undefineAll))
}

// rootFile returns the file of the disk that a node boots from.
func (d *domain) rootFile(l *virt.Libvirt) (string, error) {
	if i := slices.IndexFunc(d.mark.Disks, func(disk markDisk) bool { return disk.Name == providers.RootDisk }); i >= 0 {
		return d.mark.Disks[i].File, nil
	}
	in, err := readPool(l, d.mark.Pool)
	return path.Join(in.dir, d.mark.volume(rootPart)), err
}
