package libvirt

import (
	"cmp"
	"path"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// readsAtOnce is how many calls libvirtd works on for one client.
const readsAtOnce = 5

// A domain is one of the host's VMs, as it is defined.
type domain struct {
	libvirtxml.Domain
	handle virt.Domain
	// mark is nil on a foreign domain.
	mark *mark
	// files are the disks and the boot data, both as defined and as in use now.
	files []string
}

// listDomains takes a call for each domain, as libvirt has none for all definitions.
func listDomains(l *virt.Libvirt) ([]*domain, error) {
	handles, _, err := l.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	domains := make([]*domain, len(handles))
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i, handle := range handles {
		group.Go(func() (err error) {
			domains[i], err = readDomain(l, handle)
			return rpc.UnlessAbsent(err)
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(domains, func(d *domain) bool { return d == nil }), err
}

func readDomain(l *virt.Libvirt, handle virt.Domain) (*domain, error) {
	d := &domain{handle: handle}
	document, err := l.DomainGetXMLDesc(handle, virt.DomainXMLInactive)
	if err := parse(&d.Domain)(document, err); err != nil {
		return nil, err
	}
	d.mark, err = readMark(document)
	if err != nil {
		return nil, err
	}
	// A clone copies the mark, and gets another UUID.
	if d.mark != nil && cmp.Or(d.mark.UUID, uuidText(stableUUID(d.mark.owner()))) != uuidText(handle.UUID) {
		d.mark = nil
	}
	definitions := []*libvirtxml.Domain{&d.Domain}
	if d.mark == nil && d.active() {
		definitions = append(definitions, new(libvirtxml.Domain))
		if err := parse(definitions[1])(l.DomainGetXMLDesc(handle, 0)); err != nil {
			return nil, err
		}
	}
	for _, definition := range definitions {
		d.files = append(d.files, filesOf(l, definition)...)
	}
	return d, nil
}

func filesOf(l *virt.Libvirt, d *libvirtxml.Domain) (files []string) {
	add := func(source *libvirtxml.DomainDiskSource) {
		switch {
		case source == nil:
		case source.File != nil:
			files = append(files, source.File.File)
		case source.Volume != nil:
			if in, err := readPool(l, source.Volume.Pool); err == nil { // any other pool holds none of our files
				files = append(files, path.Join(in.dir, source.Volume.Volume))
			}
		}
	}
	if d.Devices != nil {
		for _, disk := range d.Devices.Disks {
			add(disk.Source)
			for below := disk.BackingStore; below != nil; below = below.BackingStore {
				add(below.Source)
			}
		}
	}
	for _, info := range d.SysInfo {
		if info.FWCfg != nil {
			for _, entry := range info.FWCfg.Entry {
				files = append(files, entry.File)
			}
		}
	}
	return files
}

// domainWith returns a domain that uses a file, or nil. A node uses all that was created with
// it, though a snapshot may have put another file on top.
func domainWith(domains []*domain, file string) *domain {
	for _, d := range domains {
		if slices.Contains(d.files, file) {
			return d
		}
		if d.mark != nil && strings.Contains(file, "."+d.mark.Instance+".") {
			if p, ours := parsePart(path.Base(file), d.mark.Fleet); ours && p.owner.Node == d.mark.Node {
				return d
			}
		}
	}
	return nil
}

// id is the ID of a node's object.
func (d *domain) id() string { return uuidText(d.handle.UUID) + "/" + d.mark.Instance }

// ownDomain returns the very VM that an object stands for. A later one of its name counts as absent.
func ownDomain(l *virt.Libvirt, o providers.Object) (*domain, error) {
	id := stableUUID(o.Mark)
	text, _, _ := strings.Cut(o.ID, "/")
	if own, err := uuid.Parse(text); err == nil {
		id = virt.UUID(own) // that of an adopted domain does not follow from its mark
	}
	d, err := domainByUUID(l, id)
	if err == nil && (d.mark == nil || d.id() != o.ID) {
		return nil, virt.Error{Code: uint32(virt.ErrNoDomain), Message: "domain " + d.Name + " is no longer the one that was listed"}
	}
	return d, err
}

func domainByUUID(l *virt.Libvirt, id virt.UUID) (*domain, error) {
	handle, err := l.DomainLookupByUUID(id)
	if err != nil {
		return nil, err
	}
	return readDomain(l, handle)
}

// domainOf returns a node's VM, or nil.
func (inv *inventory) domainOf(cluster, node string) *domain {
	for _, d := range inv.domains {
		if inv.owns(d.mark) && d.mark.Node == node && d.mark.Cluster == cluster {
			return d
		}
	}
	return nil
}

func (d *domain) active() bool { return d.handle.ID >= 0 }

// memoryMiB relies on libvirt always printing KiB.
func (d *domain) memoryMiB() int {
	if d.Memory == nil {
		return 0
	}
	return int(d.Memory.Value >> 10)
}

func (d *domain) cpus() int {
	if d.VCPU == nil {
		return 0
	}
	return int(d.VCPU.Value)
}

func (d *domain) bootsUEFI() bool {
	return d.OS != nil && (d.OS.Firmware == "efi" || d.OS.Loader != nil && d.OS.Loader.Type == "pflash")
}

// A nic is an interface on a libvirt network or on a bridge of the host.
type nic struct{ MAC, Network, Bridge string }

func (d *domain) nics() (nics []nic) {
	if d.Devices == nil {
		return nil
	}
	for _, device := range d.Devices.Interfaces {
		var c nic
		if device.MAC != nil {
			c.MAC = device.MAC.Address
		}
		if source := device.Source; source != nil && source.Network != nil {
			c.Network = source.Network.Network
		} else if source != nil && source.Bridge != nil {
			c.Bridge = source.Bridge.Bridge
		}
		nics = append(nics, c)
	}
	return nics
}

// storeMark stores the domain's mark, as defined and as running.
func (d *domain) storeMark(l *virt.Libvirt) error {
	return d.setMark(l, virt.OptString{d.mark.element()})
}

// setMark removes the mark if it is given no element.
func (d *domain) setMark(l *virt.Libvirt, element virt.OptString) error {
	flags := virt.DomainAffectConfig
	if d.active() {
		flags |= virt.DomainAffectLive
	}
	return l.DomainSetMetadata(d.handle, int32(virt.DomainMetadataElement),
		element, virt.OptString{markPrefix}, virt.OptString{markSpace}, flags)
}

// advance stores the step that the domain has come to.
func (d *domain) advance(l *virt.Libvirt, next step) error {
	d.mark.Step, d.mark.Changed, d.mark.Asked = next, now(), 0
	return d.storeMark(l)
}

func defineDomain(l *virt.Libvirt, definition *libvirtxml.Domain) (virt.Domain, error) {
	document, err := definition.Marshal()
	if err != nil {
		return virt.Domain{}, err
	}
	return l.DomainDefineXML(document)
}
