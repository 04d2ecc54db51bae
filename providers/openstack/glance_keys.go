package openstack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// A cluster's keys are a hidden Glance image: small ones a property of it, and large ones its data.
// It has none of a record's properties, as earlier releases take every image with those for a record.
type keysKind struct{ always }

const (
	// maxKeysProperty is most of the 65,535 bytes that Glance's database holds of a property.
	maxKeysProperty = 60 << 10
	// keysPatience bounds the downloads of one observation, which goes on without them.
	keysPatience = 30 * time.Second
)

// keysImage holds the properties of such an image. It has either Sealed, or the Hash of its data.
type keysImage struct {
	Mark   string `json:"planctl"`
	Sealed string `json:"planctl_keys"`
	Hash   string `json:"planctl_keys_sha256"`
}

func (k keysImage) holdsKeys() bool { return k.Sealed != "" || k.Hash != "" }

// lacksData reports whether the upload of large keys has not ended, or has failed.
func (i hiddenImage) lacksData() bool {
	return i.Hash != "" && (i.Status == "queued" || i.Status == "saving" || i.Status == "killed")
}

// keysListing has the outcome of each download, by the image's ID. The images are listed with the records.
type keysListing map[string]download

type download struct {
	sealed string
	err    error
}

func (keysKind) name() providers.Kind           { return providers.KindKeys }
func (keysKind) url(o providers.Object) api.URL { return api.Glance.At("images", o.ID) }

func (keysKind) list(context.Context, *observer) (listing, error) { return keysListing{}, nil }

// confirm downloads the large keys that the last observation did not have. An image's data cannot change.
func (l keysListing) confirm(ctx context.Context, obs *observer) error {
	var earlier keysListing
	if last := obs.lastKeys.Load(); last != nil {
		earlier = *last
	}
	var due []hiddenImage
	for _, image := range listingOf[recordListing](obs.inventory).keys {
		m, ours := obs.marked(image.Mark)
		switch {
		case !ours || image.Hash == "" || image.lacksData():
		case earlier[image.ID].sealed != "":
			l[image.ID] = earlier[image.ID]
		case !obs.concerns(m.Cluster):
			l[image.ID] = download{err: errors.New("the cluster was not asked for")}
		default:
			due = append(due, image)
		}
	}
	limited, cancel := context.WithTimeout(ctx, keysPatience)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fetchAtOnce)
	for _, image := range due {
		group.Go(func() error {
			sealed, err := downloadKeys(limited, obs.client, image)
			mu.Lock()
			defer mu.Unlock()
			l[image.ID] = download{sealed, err}
			return ctx.Err()
		})
	}
	err := group.Wait()
	obs.lastKeys.Store(&l)
	return err
}

func downloadKeys(ctx context.Context, c *api.Client, image hiddenImage) (string, error) {
	var data []byte
	if err := c.Do(ctx, api.Request{Method: http.MethodGet, URL: api.Glance.At("images", image.ID, "file"), Download: &data}); err != nil {
		return "", err
	}
	// Glance answers 204 for data that its store has lost.
	if keysHash(data) != image.Hash {
		return "", fmt.Errorf("the %d bytes that Glance gave are not those that were uploaded", len(data))
	}
	return string(data), nil
}

func keysHash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (l keysListing) objects(inv *inventory) (all []observed) {
	for _, image := range listingOf[recordListing](inv).keys {
		o, ours := inv.claim(providers.KindKeys, image.ID, image.Mark)
		if !ours {
			continue
		}
		o.Created = image.CreatedAt.Time
		switch got := l[image.ID]; {
		case image.Hash == "":
			o.Sealed = image.Sealed
		case image.lacksData():
			o.Phase, o.Detail = providers.Failed, "their upload has not ended: Glance has the image as "+image.Status
		case got.err != nil:
			o.Phase, o.Detail = providers.Unknown, fmt.Sprintf("image %s is not downloaded: %v", image.ID, got.err)
		default:
			o.Sealed = got.sealed
		}
		all = append(all, o)
	}
	return all
}

// expand asks for none: the planner does.
func (keysListing) expand(*expansion) {}

func (k keysKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	sealed, err := r.Spec.(providers.KeysSpec).Seal()
	if err != nil {
		return providers.Object{}, api.Refusal("%v", err)
	}
	options := images.CreateOpts{
		Name: "planctl-keys." + r.Mark.Fleet + "." + r.Mark.Cluster, Visibility: new(images.ImageVisibilityPrivate), Hidden: new(true),
		Properties: map[string]string{markKey: markText(r)},
	}
	large := len(sealed) > maxKeysProperty
	if large {
		options.DiskFormat, options.ContainerFormat, options.Properties["planctl_keys_sha256"] = "raw", "bare", keysHash([]byte(sealed))
	} else {
		options.Properties["planctl_keys"] = sealed
	}
	image, err := api.Create[hiddenImage](ctx, c, api.Glance.At("images"), "", options.ToImageCreateMap)
	object := providers.Object{ID: image.ID, Phase: providers.Ready, Created: image.CreatedAt.Time, Sealed: sealed}
	if err == nil && image.ID != "" && large {
		err = k.upload(ctx, c, object)
	}
	return object, err
}

// upload gives large keys their data, or else deletes their image. What it cannot delete is listed.
func (k keysKind) upload(ctx context.Context, c *api.Client, keys providers.Object) error {
	err := c.Do(ctx, api.Request{Method: http.MethodPut, URL: api.Glance.At("images", keys.ID, "file"), Data: []byte(keys.Sealed)})
	if err == nil {
		return nil
	}
	why := fmt.Sprintf("uploading %d KB of keys: %v", len(keys.Sealed)/1000, err)
	if api.Status(err) == http.StatusRequestEntityTooLarge {
		why += "; delete images that the project does not need, or have its quota in Glance raised"
	}
	if _, err := c.Delete(ctx, k.url(keys)); err != nil {
		return errors.New(why) // the image stands, so no cause makes this a refusal
	}
	return api.Refusal("%s", why)
}

func (k keysKind) exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	image, _, err := api.Find[hiddenImage](ctx, c, k.url(object), "")
	return !image.deleting() && stillMarks(image.Mark, object), err
}

// release takes the mark off and leaves the keys, which may be the only way into the cluster. An image without any goes.
func (k keysKind) release(ctx context.Context, c *api.Client, object providers.Object) error {
	image, _, err := api.Find[hiddenImage](ctx, c, k.url(object), "")
	switch {
	case image.deleting() || !stillMarks(image.Mark, object):
		return err
	case image.lacksData():
		_, err := c.Delete(ctx, k.url(object))
		return err
	}
	return patchImage(ctx, c, object.ID, images.UpdateImageProperty{Op: images.RemoveOp, Name: markKey})
}
