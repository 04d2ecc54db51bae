package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// A node's volumes are parts of its VM, and are made and deleted with it. Only two sorts are
// objects of their own: a kept disk, and a stray, whose VM is gone.
const kindVolume providers.Kind = "volume"

const (
	rootPart = "root"
	// No disk of a plan can have the names of these three.
	ignitionPart = "first_boot"
	noCloudPart  = "no_cloud"
	reportPart   = "join_report"
	// kept stands for the instance ID in the name of a disk that outlives its VM.
	kept = "kept"

	fieldSize = "sizeGiB"
	gib       = 1 << 30
)

// helperParts are planctl's own, and hold none of the user's data. Each has its extension.
var helperParts = map[string]string{ignitionPart: "ign", noCloudPart: "iso", reportPart: "raw"}

func isHelper(name string) bool { return helperParts[name] != "" }

// isHelperVolume goes by the form of the name alone, so it holds for any fleet's.
func isHelperVolume(volume string) bool {
	words := strings.Split(volume, ".")
	return len(words) == 5 && isHelper(words[1]) && helperParts[words[1]] == words[4]
}

// A part is a node's volume. Volumes have no metadata, so the name holds a hash of the mark:
// NODE.PART.INSTANCE.HASH.EXTENSION.
type part struct {
	owner          providers.Mark
	name, instance string
}

func (p part) volume() string {
	extension := cmp.Or(helperParts[p.name], "qcow2")
	return strings.Join([]string{p.owner.Node, p.name, p.instance, shortHash(p.owner.Fleet, p.owner.Cluster, p.owner.Node), extension}, ".")
}

// volume names a part that comes and goes with the VM.
func (m *mark) volume(name string) string { return part{m.owner(), name, m.Instance}.volume() }

func (p part) key() providers.Key {
	if p.instance == kept {
		return providers.Key{Kind: kindVolume, Name: p.owner.Node + "." + p.name}
	}
	return providers.Key{Kind: kindVolume, Name: p.volume()}
}

// parsePart finds the cluster by trying each hyphen of the node's name against the hash.
func parsePart(volume, fleet string) (part, bool) {
	words := strings.Split(volume, ".")
	for i, letter := range words[0] {
		if letter == '-' && len(words) == 5 {
			if p := (part{nodeMark(fleet, words[0][:i], words[0]), words[1], words[2]}); p.volume() == volume {
				return p, true
			}
		}
	}
	return part{}, false
}

func (inv *inventory) collectVolumes(l *virt.Libvirt) error {
	for name, volume := range inv.volumes {
		p, ours := parsePart(name, inv.fleet)
		if !ours {
			continue
		}
		// A volume that a person has put into another domain is no longer planctl's to delete.
		user := domainWith(inv.domains, volume.Key)
		if user != nil && (p.instance != kept || !inv.owns(user.mark)) {
			continue
		}
		if err := inv.checkUnshared(p); err != nil {
			return err
		}
		object := providers.Object{Key: p.key(), ID: volume.Key, Mark: p.owner, Phase: providers.Ready, HoldsData: !isHelper(p.name)}
		if object.HoldsData {
			object.Disk = &providers.Disk{Name: p.name, Keep: providers.KeepNo}
		}
		if p.instance == kept {
			_, bytes, _, err := l.StorageVolGetInfo(volume)
			if rpc.Absent(err) {
				continue
			} else if err != nil {
				return fmt.Errorf("reading volume %s: %w", name, err)
			}
			object.Fields = []providers.Field{{Name: fieldSize, Value: fmt.Sprint(bytes / gib)}}
			object.Disk.SizeGiB, object.Disk.Keep = int(bytes/gib), providers.KeepYes
		}
		inv.objects = append(inv.objects, object)
	}
	return nil
}

// ownDisks names the further disks that go with a node's VM.
func (d *domain) ownDisks() (names []string) {
	for _, disk := range d.mark.Disks {
		names = append(names, disk.Name)
	}
	for _, file := range d.files {
		if p, ours := parsePart(path.Base(file), d.mark.Fleet); ours && p.instance == d.mark.Instance {
			names = append(names, p.name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == rootPart || isHelper(name) })
}

// keepStrays leaves the disks of a VM that has vanished until another has taken its place.
// While that is held, they may be the only copy of a voter's data.
func (x *expansion) keepStrays(node string) {
	for _, o := range x.Objects {
		if _, isKept := o.Field(fieldSize); o.Kind == kindVolume && o.Mark.Node == node && !isKept {
			x.keep(o.Key)
		}
	}
}

type keptDiskSpec struct {
	part
	SizeGiB int
}

func (keptDiskSpec) Kind() providers.Kind { return kindVolume }

func (x *expansion) expandKeptDisk(node providers.Intent, disk schema.Disk) providers.Key {
	spec := keptDiskSpec{part{x.NodeMark(node), disk.Name, kept}, disk.SizeGiB}
	size := providers.Field{Name: fieldSize, Value: strconv.Itoa(disk.SizeGiB), Effect: providers.InPlace}
	listed, exists := x.existing[spec.key()].Field(fieldSize)
	if have, _ := strconv.Atoi(listed); have > disk.SizeGiB {
		size.Effect = providers.Immutable
	}
	r := providers.Resource{
		Key: spec.key(), Mark: spec.owner, Summary: fmt.Sprintf("%d GiB, kept", disk.SizeGiB), Spec: spec,
		Fields: []providers.Field{size}, Cost: []providers.Amount{{Quota: quotaDisk, N: disk.SizeGiB}}, CreateOnly: !exists,
	}
	if volume, taken := x.volumes[spec.volume()]; taken && !exists {
		r.Blocked = fmt.Sprintf("%s is a disk of a domain that is not the cluster's", volume.Key)
	}
	return x.add(r)
}

func (s keptDiskSpec) create(ctx context.Context, p *provider, _ providers.Resource, _ providers.Needs) (providers.Object, error) {
	var volume virt.StorageVol
	err := p.client.Do(ctx, func(l *virt.Libvirt) error {
		in, err := p.ensurePool(l)
		if err == nil {
			volume, err = in.add(l, s.volume(), "qcow2", uint64(s.SizeGiB)*gib, nil)
		}
		return refusedIfAnswered(err)
	})
	return providers.Object{ID: volume.Key, Phase: providers.Ready, HoldsData: true}, err
}

func (s keptDiskSpec) update(ctx context.Context, p *provider, o providers.Object, _ providers.Resource, _ []providers.Change) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		domains, err := listDomains(l)
		if err != nil {
			return err
		}
		// QEMU holds the lock of a disk in use, so it has to do the growing.
		if d := domainWith(domains, o.ID); d != nil && d.active() {
			return growLive(l, d, o.ID, s.SizeGiB)
		}
		return grow(l, o.ID, s.SizeGiB)
	})
}

// grow makes a volume that is not in use at least this large.
func grow(l *virt.Libvirt, file string, sizeGiB int) error {
	volume, small, err := smallerThan(l, file, sizeGiB)
	if err != nil || !small {
		return err
	}
	return l.StorageVolResize(volume, uint64(sizeGiB)*gib, 0)
}

// growLive checks the size first, as QEMU would shrink a disk without a word.
func growLive(l *virt.Libvirt, d *domain, file string, sizeGiB int) error {
	_, bytes, _, err := l.DomainGetBlockInfo(d.handle, file, 0)
	if err != nil || bytes >= uint64(sizeGiB)*gib {
		return err
	}
	return l.DomainBlockResize(d.handle, file, uint64(sizeGiB)*gib, virt.DomainBlockResizeBytes)
}

func smallerThan(l *virt.Libvirt, file string, sizeGiB int) (virt.StorageVol, bool, error) {
	volume, err := l.StorageVolLookupByKey(file)
	if err != nil {
		return volume, false, err
	}
	_, bytes, _, err := l.StorageVolGetInfo(volume)
	return volume, bytes < uint64(sizeGiB)*gib, err
}

func volumeExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	_, err := l.StorageVolLookupByKey(o.ID)
	return err == nil, err
}

// partExists is false for a volume that a person has put into another domain, as no listing shows that.
func partExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	domains, err := listDomains(l)
	if err != nil {
		return false, err
	}
	user := domainWith(domains, o.ID)
	if user != nil && (user.mark == nil || user.mark.Fleet != o.Mark.Fleet) {
		return false, nil
	}
	return volumeExists(l, o)
}

func deleteVolume(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		volume, err := l.StorageVolLookupByKey(o.ID)
		if err != nil {
			return rpc.UnlessAbsent(err)
		}
		if user, err := userOf(l, o.ID); err != nil {
			return err
		} else if user != "" {
			return refusef("%s still uses it", user)
		}
		return rpc.UnlessAbsent(l.StorageVolDelete(volume, 0))
	})
}

// deleteParts deletes the volumes that were created with a VM that is gone. One that something else
// has come to use stays, and is listed as a stray.
func deleteParts(l *virt.Libvirt, m *mark) error {
	in, err := readPool(l, m.Pool)
	if err != nil {
		return err
	}
	volumes, err := in.volumes(l)
	if err != nil {
		return err
	}
	domains, err := listDomains(l)
	if err != nil {
		return err
	}
	above, err := overlays(l)
	if err != nil {
		return err
	}
	var names []string
	for name, volume := range volumes {
		p, ours := parsePart(name, m.Fleet)
		if ours && p.owner.Node == m.Node && p.instance == m.Instance && domainWith(domains, volume.Key) == nil && above[volume.Key] == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return in.remove(l, names...)
}
