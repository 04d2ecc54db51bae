package libvirt

import (
	"bytes"
	"context"
	"errors"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// create defines the domain first, so that its mark answers for the volumes that follow.
func (s *nodeSpec) create(ctx context.Context, p *provider, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	bootData, err := s.Boot.Render(needs)
	if err != nil {
		return providers.Object{}, refusal{err}
	}
	d := &domain{mark: newMark(r.Mark, p.site.Pool)}
	d.mark.Instance, d.mark.Created, d.mark.Step, d.mark.RootGiB = s.Host.newInstanceID(), now(), stepMaking, s.Size.DiskGiB
	d.mark.Members = s.Members
	for _, key := range r.Needs {
		// A peer's address is needed to write the boot data, and not afterwards.
		if key.Kind != kindAddress || key.Name == r.Name {
			d.mark.Needs = append(d.mark.Needs, markNeed(key))
		}
	}

	d.handle.UUID = stableUUID(r.Mark)
	via := deliveries[bootData.Format]
	content, err := via.content(d, bootData.Bytes)
	if err != nil {
		return providers.Object{}, refusal{err}
	}

	var bootVolume virt.StorageVol
	err = p.client.Do(ctx, func(l *virt.Libvirt) error {
		in, base, err := s.prepare(l, p, r.Mark)
		if err == nil {
			d.mark.ImageGiB, d.mark.DisksGiB = wholeGiB(base.Bytes), plainGiB(s.Disks)
			d.handle, err = defineDomain(l, s.definition(d.mark, in.dir, bootData.Format))
		}
		if err != nil {
			return refusedIfAnswered(err)
		}
		if err := s.makeDisks(l, in, base, d.mark); err != nil {
			return err
		}
		bootVolume, err = in.add(l, d.mark.volume(via.part), "raw", 0, nil)
		return err
	})
	if err == nil {
		err = p.client.Upload(ctx, bootVolume, bytes.NewReader(content))
	}
	if err == nil {
		err = p.client.Do(ctx, func(l *virt.Libvirt) error {
			if err := d.advance(l, stepStarting); err != nil {
				return err
			}
			return s.start(l, d)
		})
	}
	object := providers.Object{ID: d.id(), Mark: r.Mark, Phase: providers.Building, Addresses: needs[addressKey(r.Name)].Addresses}
	switch {
	case err == nil || d.handle.Name == "":
		return object, err
	case rpc.Answered(err) && p.client.Do(ctx, func(l *virt.Libvirt) error { return undoCreate(l, object) }) == nil:
		return object, refusal{err}
	}
	return object, errors.New(err.Error()) // the domain stands, so no cause makes this a refusal
}

// prepare returns the pool and the image, once it is sure that the node has no domain yet.
// Defining a UUID again would replace that domain's definition.
func (s *nodeSpec) prepare(l *virt.Libvirt, p *provider, owner providers.Mark) (pool, disk, error) {
	if existing, err := l.DomainLookupByUUID(stableUUID(owner)); err == nil {
		return pool{}, disk{}, refusef("domain %s exists already", existing.Name)
	} else if !rpc.Absent(err) {
		return pool{}, disk{}, err
	}
	in, err := p.ensurePool(l)
	if err != nil {
		return in, disk{}, err
	}
	base, err := s.Image.disk(l, in, owner.Fleet)
	return in, base, err
}

// makeDisks makes those that the guest writes to.
func (s *nodeSpec) makeDisks(l *virt.Libvirt, in pool, base disk, m *mark) error {
	// An overlay that is smaller than its image would cut the image's end off.
	if _, err := in.add(l, m.volume(rootPart), "qcow2", max(uint64(s.Size.DiskGiB)*gib, base.Bytes), &base); err != nil {
		return err
	}
	for _, disk := range s.Disks {
		if disk.Keep {
			continue
		}
		if _, err := in.add(l, m.volume(disk.Name), "qcow2", uint64(disk.SizeGiB)*gib, nil); err != nil {
			return err
		}
	}
	if m.Nonce == "" {
		return nil
	}
	_, err := in.add(l, m.volume(reportPart), "raw", reportBytes, nil)
	return err
}

func (s *nodeSpec) start(l *virt.Libvirt, d *domain) error {
	if err := s.setAutostart(l, d); err != nil {
		return err
	}
	return d.start(l)
}

func (s *nodeSpec) setAutostart(l *virt.Libvirt, d *domain) error {
	if s.Autostart {
		return l.DomainSetAutostart(d.handle, 1)
	}
	return l.DomainSetAutostart(d.handle, 0)
}

// undoCreate removes a VM that libvirt would not make or start.
func undoCreate(l *virt.Libvirt, o providers.Object) error {
	d, err := ownDomain(l, o)
	if err == nil && d.active() {
		return errors.New("it runs")
	} else if err != nil {
		return err
	}
	return d.remove(l)
}

func nodeExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	_, err := ownDomain(l, o)
	return err == nil, err
}

func deleteNode(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		d, err := ownDomain(l, o)
		if err != nil {
			return rpc.UnlessAbsent(err)
		}
		if o.Phase == providers.Failed && (d.active() || d.mark.Step != stepMaking && d.mark.Step != stepDeleting) {
			return refusef("it has come up since it was listed")
		}
		if d.mark.Adopted != "" {
			return d.removeAdopted(l)
		}
		return d.remove(l)
	})
}

const undefineAll = virt.DomainUndefineManagedSave | virt.DomainUndefineSnapshotsMetadata | virt.DomainUndefineCheckpointsMetadata | virt.DomainUndefineNvram

// remove undefines the domain before it stops it. A crash in between leaves it running and
// listed, where the other order would leave what looks like a person's stop. Volumes that a
// crash leaves are listed as strays.
func (d *domain) remove(l *virt.Libvirt) error {
	persistent, err := l.DomainIsPersistent(d.handle)
	if err == nil && persistent != 0 {
		err = l.DomainUndefineFlags(d.handle, undefineAll)
	}
	if err == nil {
		err = l.DomainDestroy(d.handle) // one that was off is absent by now
	}
	if err := rpc.UnlessAbsent(err); err != nil {
		return err
	}
	return deleteParts(l, d.mark)
}
