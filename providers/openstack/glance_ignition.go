package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// kindIgnition is a private Glance image for one node's Ignition config, where that is too
// large for Nova. It is created empty: the create of its server fills it and issues the token
// (nova_userdata.go, keystone_imagetoken.go), so that a node which has to wait leaves no secret
// in the cloud meanwhile.
const kindIgnition providers.Kind = "ignition"

const (
	// fieldToken is tokenExpired once the image is of no more use, to the node or as evidence.
	fieldToken   = "token"
	tokenExpired = "expired"
	noCredential = "none"
	// fieldInfraID is there once the image holds a config that OpenShift's installer has made for planctl.
	fieldInfraID = "infraID"
)

func ignitionKey(node string) providers.Key {
	return providers.Key{Kind: kindIgnition, Name: node + "-ignition"}
}

type (
	ignitionKind struct{}
	ignitionSpec struct{}
)

type ignitionImage struct {
	ID        string   `json:"id"`
	Status    string   `json:"status"`
	Owner     string   `json:"owner"`
	CreatedAt api.Time `json:"created_at"`
	UpdatedAt api.Time `json:"updated_at"`
	Mark      string   `json:"planctl"`
	// Token is locked with the image's data, and Expires is when it ends by itself.
	Token   string `json:"planctl_token"`
	Expires string `json:"planctl_token_expires"`
	// Credential is the ID of the token's own, or noCredential.
	Credential string `json:"planctl_credential"`
	// InfraID is that of the VM for which it was filled.
	InfraID string `json:"planctl_infra_id"`
}

// endedBefore reports whether the image has had a token, and that had ended at some time.
func (i ignitionImage) endedBefore(at time.Time) bool {
	var expires api.Time
	return expires.UnmarshalText([]byte(i.Expires)) == nil && !expires.IsZero() && expires.Before(at)
}

type ignitionImages struct {
	byID table[ignitionImage]
	// unfetched holds the IDs of those that their servers cannot have fetched.
	unfetched map[string]bool
	// largeSets need an image for their next node, and readerFault says why ignitionCloud gives it no token.
	largeSets   []setName
	readerFault error
}

func (i ignitionImage) id() string                  { return i.ID }
func (*ignitionSpec) Kind() providers.Kind          { return kindIgnition }
func (ignitionKind) name() providers.Kind           { return kindIgnition }
func (ignitionKind) url(o providers.Object) api.URL { return api.Glance.At("images", o.ID) }

func (ignitionKind) usedBy(cluster *schema.Cluster) bool {
	return slices.ContainsFunc(cluster.Sets, func(set *schema.NodeSet) bool {
		m := set.Machine
		return m.Boot != schema.BootCloudInit && (set.Asset != "" || m.Ignition != nil || len(m.Files)+len(m.Units) > 0)
	})
}

func (ignitionKind) list(ctx context.Context, obs *observer) (listing, error) {
	at := api.Glance.At("images").With("os_hidden", "true").With("planctl_ignition", obs.fleet).With("limit", largestPage)
	byID, err := listTable[ignitionImage](ctx, obs.client, at, "images")
	return &ignitionImages{byID: byID, unfetched: map[string]bool{}}, err
}

func (l *ignitionImages) objects(inv *inventory) (all []observed) {
	for _, image := range l.byID {
		if image.Owner != inv.session.Project || image.Status == "deleted" || image.Status == "pending_delete" {
			continue
		}
		o, ours := inv.claim(kindIgnition, image.ID, image.Mark)
		if !ours {
			continue
		}
		o.Created, o.Changed = image.CreatedAt.Time, image.UpdatedAt.Time
		switch image.Status {
		case "queued", "active":
		case "saving":
			o.Phase, o.Detail = providers.Building, "uploading"
		default:
			o.Phase, o.Detail = providers.Failed, "Glance has it as "+image.Status
		}
		if image.endedBefore(inv.now) && !l.unfetched[image.ID] {
			o.Fields = []providers.Field{{Name: fieldToken, Value: tokenExpired}}
		}
		if image.InfraID != "" {
			o.Fields = append(o.Fields, providers.Field{Name: fieldInfraID, Value: image.InfraID})
		}
		all = append(all, o)
	}
	return all
}

// expand keeps the image of a VM that may still fetch it. planUserData asks for new ones.
func (*ignitionImages) expand(x *expansion) {
	for _, node := range x.Intents {
		image, exists := x.existing[ignitionKey(node.Name)]
		if token, _ := image.Field(fieldToken); exists && x.hasServer(node.Name) && !node.Booted && token != tokenExpired {
			x.addIgnition(node, "")
		}
	}
}

func (x *expansion) addIgnition(node providers.Intent, summary string) *providers.Resource {
	return x.add(providers.Resource{Key: ignitionKey(node.Name), Mark: x.NodeMark(node), Summary: summary, Spec: &ignitionSpec{}})
}

// outdatedIgnition says why a new VM cannot use the image that its node has, or nothing.
func (x *expansion) outdatedIgnition(vm providers.Mark) string {
	if run, filled := x.existing[ignitionKey(vm.Node)].Field(fieldInfraID); filled && run != vm.InfraID {
		return "it holds the config of an earlier install"
	}
	return ""
}

func (ignitionKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	options := images.CreateOpts{
		Name: r.Name, Visibility: new(images.ImageVisibilityPrivate), Hidden: new(true), DiskFormat: "raw", ContainerFormat: "bare",
		Properties: map[string]string{"planctl": markText(r), "planctl_ignition": r.Mark.Fleet},
	}
	image, err := api.Create[ignitionImage](ctx, c, api.Glance.At("images"), "", options.ToImageCreateMap)
	return providers.Object{ID: image.ID, Phase: providers.Ready, Created: image.CreatedAt.Time, Changed: image.UpdatedAt.Time}, err
}

// delete ends the token first, as the image is the only note of it.
func (k ignitionKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	_, found, err := revokeImageToken(ctx, c, object.ID)
	if err == nil && found {
		_, err = c.Delete(ctx, k.url(object))
	}
	return err == nil, err
}

// revokeImageToken ends the token that was last issued for an image, and returns the image's data, if it has any.
func revokeImageToken(ctx context.Context, c *api.Client, id string) (data []byte, found bool, err error) {
	image, found, err := api.Find[ignitionImage](ctx, c, api.Glance.At("images", id), "")
	if !found || image.Status == "queued" {
		return nil, found, err
	}
	if err := cmp.Or(dropNoted(ctx, c, image), dropCredentials(ctx, c, id)); err != nil || image.Status != "active" {
		return nil, true, err
	}
	if err := c.Do(ctx, api.Request{Method: http.MethodGet, URL: api.Glance.At("images", id, "file"), Download: &data}); err != nil {
		return nil, true, fmt.Errorf("reading image %s: %w", id, err)
	}
	token, ok := unlockToken(image.Token, data)
	if !ok {
		return data, true, nil
	}
	// This is for a token that has no credential of its own. A cloud that lets no member revoke one
	// must not make the image stay as well.
	if err := c.RevokeToken(ctx, token); err != nil && api.Status(err) != http.StatusForbidden {
		return nil, true, fmt.Errorf("revoking the token of image %s: %w", id, err)
	}
	return data, true, nil
}
