package openstack

import (
	"context"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// A cluster's keys are a hidden Glance image without data. It has none of a record's properties,
// as earlier releases take every image with those for a record.
type keysKind struct{ always }

// keysImage holds the properties of such an image.
type keysImage struct {
	Mark   string `json:"planctl"`
	Sealed string `json:"planctl_keys"`
}

// keysListing is empty, as keys are listed with the records.
type keysListing struct{}

func (keysKind) name() providers.Kind           { return providers.KindKeys }
func (keysKind) url(o providers.Object) api.URL { return api.Glance.At("images", o.ID) }

func (keysKind) list(context.Context, *observer) (listing, error) { return keysListing{}, nil }

func (keysListing) objects(inv *inventory) (all []observed) {
	for _, image := range listingOf[recordListing](inv).keys {
		if o, ours := inv.claim(providers.KindKeys, image.ID, image.Mark); ours {
			o.Sealed, o.Created = image.Sealed, image.CreatedAt.Time
			all = append(all, o)
		}
	}
	return all
}

// expand asks for none: the planner does.
func (keysListing) expand(*expansion) {}

func (keysKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	sealed, err := r.Spec.(providers.KeysSpec).Seal()
	if err != nil {
		return providers.Object{}, api.Refusal("%v", err)
	}
	options := images.CreateOpts{
		Name: "planctl-keys." + r.Mark.Fleet + "." + r.Mark.Cluster, Visibility: new(images.ImageVisibilityPrivate), Hidden: new(true),
		Properties: map[string]string{markKey: markText(r), "planctl_keys": sealed},
	}
	image, err := api.Create[hiddenImage](ctx, c, api.Glance.At("images"), "", options.ToImageCreateMap)
	return providers.Object{ID: image.ID, Phase: providers.Ready, Created: image.CreatedAt.Time, Sealed: sealed}, err
}

func (k keysKind) exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	image, _, err := api.Find[hiddenImage](ctx, c, k.url(object), "")
	return !image.deleting() && stillMarks(image.Mark, object), err
}

// release takes the mark off and leaves the keys, which may be the only way into the cluster.
func (k keysKind) release(ctx context.Context, c *api.Client, object providers.Object) error {
	if ours, err := k.exists(ctx, c, object); !ours {
		return err
	}
	return patchImage(ctx, c, object.ID, images.UpdateImageProperty{Op: images.RemoveOp, Name: markKey})
}
