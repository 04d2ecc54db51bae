package libvirt

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/images"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// An uploaded image is three sorts of volume, whose names begin alike:
//
//	image.CONTENT.HASH.base               the content, which the fleet's clusters share
//	image.CONTENT.HASH.seal.FORMAT-BYTES  empty, and made once the base is whole
//	image.CONTENT.HASH.claim.CLUSTER      empty, one for each cluster that uses it
//
// The claim is the cluster's object. A user claims and then looks for the seal. A deleter
// breaks the seal and then looks for claims. So whatever their timing, one sees the other.
// Two uploads at once write the same bytes.
const kindImage providers.Kind = "image"

// contentDigits is how much of an image's SHA-256 its names hold.
const contentDigits = 20

// An upload names the volumes of one content.
type upload struct{ fleet, content string }

func (u upload) stem() string {
	return "image." + u.content + "." + shortHash(u.fleet, u.content) + "."
}
func (u upload) base() string                { return u.stem() + "base" }
func (u upload) claim(cluster string) string { return u.stem() + "claim." + cluster }
func (u upload) key() providers.Key          { return providers.Key{Kind: kindImage, Name: u.content} }

// named returns the names of the seals or the claims.
func (u upload) named(sort string, volumes map[string]virt.StorageVol) []string {
	prefix := u.stem() + sort + "."
	return slices.DeleteFunc(slices.Collect(maps.Keys(volumes)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// whole returns the base, if it has been uploaded to its end.
func (u upload) whole(volumes map[string]virt.StorageVol) (base disk, found bool) {
	volume, exists := volumes[u.base()]
	for _, seal := range u.named("seal", volumes) {
		_, err := fmt.Sscanf(strings.Replace(path.Ext(seal), "-", " ", 1), ".%s %d", &base.Format, &base.Bytes)
		base.Path, found = volume.Key, exists && err == nil
	}
	return base, found
}

func (inv *inventory) collectImages() {
	for name, volume := range inv.volumes {
		parts := strings.Split(name, ".")
		if len(parts) != 5 {
			continue
		}
		u, cluster := upload{inv.fleet, parts[1]}, parts[4]
		if name != u.claim(cluster) {
			continue
		}
		object := providers.Object{Key: u.key(), ID: volume.Key, Mark: providers.Mark{Fleet: inv.fleet, Cluster: cluster}, Phase: providers.Ready}
		if _, whole := u.whole(inv.volumes); !whole {
			object.Phase, object.Detail, object.Unfinished = providers.Building, "its upload has not ended", "upload it again, as it is not whole"
		}
		inv.objects = append(inv.objects, object)
	}
}

// An image is what a machine's image stands for: a volume of the operator's, or an upload.
type image struct {
	Source schema.ImageSource
	// Digest is empty for a volume.
	Digest string
	fault  string
}

func (i image) upload(fleet string) upload { return upload{fleet, i.Digest[:contentDigits]} }

func (inv *inventory) resolveImages(ctx context.Context, library *images.Library, clusters []*schema.Cluster) {
	inv.images = map[string]image{}
	for _, cluster := range clusters {
		for _, set := range cluster.Sets {
			if _, known := inv.images[set.Machine.Image]; !known && !cluster.Absent && slices.Contains(set.Sites(cluster), inv.siteName) {
				inv.images[set.Machine.Image] = inv.resolveImage(ctx, library, set.Machine.Image)
			}
		}
	}
}

func (inv *inventory) resolveImage(ctx context.Context, library *images.Library, name string) image {
	source, err := schema.ParseImage(name)
	found := image{Source: source}
	if err == nil && source.Volume == "" {
		found.Digest, err = library.Digest(ctx, source)
	}
	if err != nil {
		found.fault = err.Error()
	} else if _, exists := inv.volumes[name]; source.Volume != "" && (!exists || isOurs(name, inv.fleet)) {
		others := slices.DeleteFunc(slices.Collect(maps.Keys(inv.volumes)), func(name string) bool { return isOurs(name, inv.fleet) })
		found.fault = fmt.Sprintf("there is no image %q: pool %s has %s; to upload one, name a file or an HTTPS URL", name, inv.site.Pool, some(others))
	}
	return found
}

// isOurs reports whether planctl made a volume, and so may delete it.
func isOurs(volume, fleet string) bool {
	_, isPart := parsePart(volume, fleet)
	parts := strings.Split(volume, ".")
	return isPart || len(parts) > 1 && strings.HasPrefix(volume, upload{fleet, parts[1]}.stem())
}

func (inv *inventory) imageOf(machine schema.Machine) image {
	found, known := inv.images[machine.Image]
	if !known {
		found.fault = "the site was observed without this plan"
	}
	return found
}

// expandImage adds the upload of an image, if it takes one, and returns its key.
func (x *expansion) expandImage(i image) []providers.Key {
	if i.Digest == "" {
		return nil
	}
	return []providers.Key{x.add(providers.Resource{Key: i.upload(x.Fleet).key(), Mark: x.Mark(), Summary: i.Source.Name(), Spec: i})}
}

func (image) Kind() providers.Kind { return kindImage }

// withImageLock runs work when no other image is being written.
func (p *provider) withImageLock(ctx context.Context, work func() error) error {
	select {
	case p.imageLock <- struct{}{}:
		defer func() { <-p.imageLock }()
		return work()
	case <-ctx.Done():
		return refusal{ctx.Err()}
	}
}

func (i image) create(ctx context.Context, p *provider, r providers.Resource, _ providers.Needs) (object providers.Object, err error) {
	object.Phase = providers.Ready
	err = p.withImageLock(ctx, func() (err error) {
		object.ID, err = i.provide(ctx, p, r.Mark)
		if err != nil && object.ID != "" && p.release(ctx, i.upload(r.Mark.Fleet), r.Mark.Cluster) == nil {
			return refusal{err}
		}
		return refusedIfAnswered(err)
	})
	return object, err
}

func (i image) update(ctx context.Context, p *provider, _ providers.Object, r providers.Resource, _ []providers.Change) error {
	return p.withImageLock(ctx, func() error {
		_, err := i.provide(ctx, p, r.Mark)
		return err
	})
}

// provide claims the image, uploads it unless it is whole, and returns the claim's ID.
func (i image) provide(ctx context.Context, p *provider, owner providers.Mark) (id string, err error) {
	u := i.upload(owner.Fleet)
	var in pool
	var base virt.StorageVol
	err = p.client.Do(ctx, func(l *virt.Libvirt) (err error) {
		in, err = p.ensurePool(l)
		if err != nil {
			return err
		}
		claim, err := in.ensure(l, u.claim(owner.Cluster))
		id = claim.Key
		if err != nil {
			return err
		}
		volumes, err := in.volumes(l)
		if _, whole := u.whole(volumes); err != nil || whole {
			return err
		}
		if err := in.remove(l, u.named("seal", volumes)...); err != nil {
			return err
		}
		base, err = in.ensure(l, u.base())
		return err
	})
	if err != nil || base.Name == "" {
		return id, err
	}

	content, err := p.images.Open(ctx, i.Source, i.Digest)
	if err != nil {
		return id, err
	}
	defer content.Close()
	if err := p.client.Upload(ctx, base, content); err != nil {
		return id, fmt.Errorf("uploading %s: %w", i.Source.Name(), err)
	}
	return id, p.client.Do(ctx, func(l *virt.Libvirt) error {
		_, err := in.ensure(l, fmt.Sprintf("%sseal.%s-%d", u.stem(), content.Format, content.DiskBytes()))
		return err
	})
}

// disk returns what a node's overlay is to lie on.
func (i image) disk(l *virt.Libvirt, in pool, fleet string) (disk, error) {
	volumes, err := in.volumes(l)
	if err != nil {
		return disk{}, err
	}
	if i.Digest != "" {
		base, whole := i.upload(fleet).whole(volumes)
		if !whole {
			return base, refusef("the image %s is not whole", i.Source.Name())
		}
		return base, nil
	}
	handle, found := volumes[i.Source.Volume]
	if !found {
		return disk{}, refusef("the image %s is no longer in the pool", i.Source.Volume)
	}
	var volume libvirtxml.StorageVolume
	if err := parse(&volume)(l.StorageVolGetXMLDesc(handle, 0)); err != nil {
		return disk{}, err
	}
	if format := volume.Target.Format; format == nil || format.Type != "qcow2" && format.Type != "raw" {
		return disk{}, refusef("the image %s is neither qcow2 nor raw", i.Source.Volume)
	}
	return disk{volume.Target.Path, volume.Target.Format.Type, volume.Capacity.Value}, nil
}

func deleteImage(ctx context.Context, p *provider, o providers.Object) error {
	return p.withImageLock(ctx, func() error { return p.release(ctx, upload{o.Mark.Fleet, o.Name}, o.Mark.Cluster) })
}

// release gives up a cluster's claim. It sweeps before, so that a crash leaves the claim to
// show for the base, and after, as another process may have let go at the same time.
func (p *provider) release(ctx context.Context, u upload, cluster string) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		in, err := readPool(l, p.site.Pool)
		if err != nil || !in.exists {
			return err
		}
		if err := u.sweep(l, in, cluster); err != nil {
			return err
		}
		if err := in.remove(l, u.claim(cluster)); err != nil {
			return err
		}
		return u.sweep(l, in, cluster)
	})
}

// sweep deletes the base, unless another cluster claims it or anything on the host uses it.
func (u upload) sweep(l *virt.Libvirt, in pool, cluster string) error {
	claimed := func(volumes map[string]virt.StorageVol) bool {
		return slices.ContainsFunc(u.named("claim", volumes), func(name string) bool { return name != u.claim(cluster) })
	}
	volumes, err := in.volumes(l)
	if err != nil || claimed(volumes) {
		return err
	}
	if base, exists := volumes[u.base()]; exists {
		if user, err := userOf(l, base.Key); err != nil || user != "" {
			return err
		}
	}
	if err := in.remove(l, u.named("seal", volumes)...); err != nil {
		return err
	}
	volumes, err = in.volumes(l)
	if err != nil || claimed(volumes) {
		return err
	}
	return in.remove(l, u.base())
}

// userOf names a domain that has a file as a disk, or a volume of any pool that lies on it.
// libvirt itself would delete the file from under them.
func userOf(l *virt.Libvirt, file string) (string, error) {
	domains, err := listDomains(l)
	if err != nil {
		return "", err
	}
	return userAmong(l, domains, file)
}

func userAmong(l *virt.Libvirt, domains []*domain, file string) (string, error) {
	if d := domainWith(domains, file); d != nil {
		return "domain " + d.Name, nil
	}
	above, err := overlays(l)
	if above[file] == "" {
		return "", err
	}
	return "volume " + above[file], nil
}

// overlays names, by file, a volume of any pool that lies on it.
func overlays(l *virt.Libvirt) (map[string]string, error) {
	above := map[string]string{}
	pools, _, err := l.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	for _, handle := range slices.DeleteFunc(pools, isLogPool) {
		volumes, err := pool{handle: handle, exists: true}.volumes(l)
		if rpc.UnlessAbsent(err) != nil {
			return nil, err
		}
		for name, handle := range volumes {
			var volume libvirtxml.StorageVolume
			if err := rpc.UnlessAbsent(parse(&volume)(l.StorageVolGetXMLDesc(handle, 0))); err != nil {
				return nil, err
			}
			// libvirt guesses a format from the content, and a report's is the guest's.
			if volume.BackingStore != nil && !isHelperVolume(name) {
				above[volume.BackingStore.Path] = name
			}
		}
	}
	return above, err
}
