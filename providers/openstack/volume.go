package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	kindVolume providers.Kind = "volume"

	fieldImage = "image"
)

func rootVolumeKey(node string) providers.Key {
	return providers.Key{Kind: kindVolume, Name: node + "-root"}
}

type volumeKind struct{}

type volume struct {
	ID          string   `json:"id"`
	Status      string   `json:"status"`
	Bootable    string   `json:"bootable"`
	Metadata    metadata `json:"metadata"`
	CreatedAt   api.Time `json:"created_at"`
	UpdatedAt   api.Time `json:"updated_at"`
	Attachments []struct {
		ServerID string `json:"server_id"`
	} `json:"attachments"`
}

type volumeType struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (v volume) id() string        { return v.ID }
func (t volumeType) id() string    { return t.ID }
func (t volumeType) label() string { return t.Name }

type volumeSpec struct {
	SizeGiB int    `json:"size"`
	Type    string `json:"volume_type,omitempty"`
	ImageID string `json:"imageRef,omitempty"`
	Zone    string `json:"availability_zone,omitempty"`
}

type volumes struct {
	byID  table[volume]
	types []volumeType
}

func (*volumeSpec) Kind() providers.Kind          { return kindVolume }
func (volumeKind) name() providers.Kind           { return kindVolume }
func (volumeKind) url(o providers.Object) api.URL { return api.Cinder.At("volumes", o.ID) }

func (volumeKind) usedBy(cluster *schema.Cluster) bool {
	return slices.ContainsFunc(cluster.Sets, func(set *schema.NodeSet) bool { return set.Machine.RootVolume != nil })
}

func (k volumeKind) list(ctx context.Context, s *survey) (_ listing, err error) {
	l := &volumes{}
	planned := slices.ContainsFunc(s.plans, k.usedBy)
	if lack := s.session.Lacks(api.Cinder); lack != "" {
		if !planned {
			s.warn("volumes that a cluster once had cannot be listed: " + lack)
		}
		return l, nil
	}
	if planned {
		s.also(func() (err error) {
			l.types, err = api.List[volumeType](ctx, s.client, api.Cinder.At("types"), "volume_types")
			return err
		})
	}
	l.byID, err = listTable[volume](ctx, s.client, api.Cinder.At("volumes", "detail").With("limit", largestPage), "volumes")
	return l, err
}

func (l *volumes) confirm(ctx context.Context, s *survey) error {
	if l.byID == nil {
		return nil // there is no Cinder to ask
	}
	var ids []string
	for _, vm := range listingOf[*servers](s.inventory).byID {
		if _, ours := s.marked(vm.Metadata[markKey]); ours {
			for _, v := range vm.Volumes {
				ids = append(ids, v.ID)
			}
		}
	}
	return l.byID.fetchMissing(ctx, s.client, ids, volumeKind{}, "volume")
}

// all returns nothing if volumes were not listed.
func (l *volumes) all() table[volume] {
	if l == nil {
		return nil
	}
	return l.byID
}

// fault says why no volume of a type can be made. The empty type is the cloud's default.
func (l *volumes) fault(inv *inventory, typeName string) (fault string) {
	if lack := inv.session.Lacks(api.Cinder); lack != "" {
		return "the plan needs volumes, and " + lack
	}
	if l != nil && typeName != "" {
		_, fault = choose("volume type", typeName, l.types)
	}
	return fault
}

func (l *volumes) objects(inv *inventory) (all []observed) {
	vms := listingOf[*servers](inv)
	for _, v := range l.byID {
		o, ours := inv.claim(kindVolume, v.ID, v.Metadata[markKey])
		if !ours {
			continue
		}
		o.Created, o.Changed = v.CreatedAt.Time, v.UpdatedAt.Time
		o.Phase, o.Detail = v.phase()
		for _, input := range v.Metadata.inputs() {
			o.Fields = append(o.Fields, providers.Field{Name: input.Field, Value: input.Value})
		}
		o.usedBy = slices.Clone(vms.byNode[nodeOf(o.Mark)])
		for _, a := range v.Attachments {
			o.usedBy = append(o.usedBy, a.ServerID)
			if _, exists := vms.byID[a.ServerID]; !exists && o.Phase == providers.Ready {
				o.Phase, o.Detail = providers.Building, "it is still attached to the deleted server "+a.ServerID
			}
		}
		// A root volume that no server has holds only the image.
		o.HoldsData = !v.fromImage() || len(o.usedBy) > 0
		all = append(all, o)
	}
	return all
}

func (v volume) fromImage() bool { return v.Metadata[inputPrefix+fieldImage] != "" }

func (v volume) phase() (providers.Phase, string) {
	switch v.Status {
	case "available", "in-use":
		return providers.Ready, ""
	case "creating", "downloading", "reserved", "attaching", "detaching":
		// A reserved volume belongs to a server, even if no list shows that server yet.
		return providers.Building, v.Status
	case "deleting":
		return providers.Deleting, ""
	case "error":
		// Cinder makes a volume bootable once the image is in it.
		if v.fromImage() && v.Bootable == "false" && len(v.Attachments) == 0 {
			return providers.Failed, "Cinder could not create it: `openstack volume message list` may say why"
		}
		return providers.Broken, v.Status
	case "error_deleting":
		return providers.Broken, v.Status
	}
	return providers.Unknown, v.Status
}

// expand gives a root volume to each node that asks for one. Nova deletes it with the server;
// if there never is a server, or Nova fails to, the mark lets planctl do so.
func (l *volumes) expand(x *expansion) {
	for _, node := range x.Intents {
		key, plan := rootVolumeKey(node.Name), node.Set.Machine
		root := plan.RootVolume
		if root == nil {
			_, built := x.existing[nodeKey(node.Name)]
			if _, has := x.existing[key]; has && built {
				// The plan has dropped the root volume, which stays until its VM is replaced.
				x.add(providers.Resource{Key: key, Mark: x.NodeMark(node), AtBirth: true, Spec: &volumeSpec{}})
			}
			continue
		}
		m := x.machineOf(node.Set)
		x.add(providers.Resource{
			Key: key, Mark: x.NodeMark(node), AtBirth: true,
			Summary: fmt.Sprintf("%d GiB, %s", root.SizeGiB, cmp.Or(root.Types.At(0), "default type")),
			// These tell whether a volume that is left from a failed try can still serve.
			Fields: []providers.Field{
				{Name: fieldImage, Value: plan.Image, Effect: providers.Recreate},
				{Name: "sizeGiB", Value: strconv.Itoa(root.SizeGiB), Effect: providers.Recreate},
				{Name: "type", Value: cmp.Or(root.Types.At(0), schema.Undeclared), Effect: providers.Recreate},
			},
			Cost:  []providers.Amount{{Quota: quotaVolumes, N: 1}, {Quota: quotaGigabytes, N: root.SizeGiB}},
			Fault: cmp.Or(l.fault(x.inventory, root.Types.At(0)), m.imageFault),
			Spec:  &volumeSpec{SizeGiB: root.SizeGiB, Type: root.Types.At(0), ImageID: m.image.ID},
		})
		vm, spec := amend[*serverSpec](x, nodeKey(node.Name))
		spec.ImageID = ""
		spec.Volumes = slices.Insert(spec.Volumes, 0, attachment{Volume: need(vm, key), Boot: true})
	}
}

// create keeps the resource's fields in the metadata, as the plan words them: Cinder
// would show them with defaults filled in and names resolved.
func (volumeKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	items := markMetadata(r)
	for _, field := range r.Fields {
		items[inputPrefix+field.Name] = field.Value
	}
	v, err := api.Create[volume](ctx, c, api.Cinder.At("volumes"), "volume", struct {
		*volumeSpec
		Name     string   `json:"name"`
		Metadata metadata `json:"metadata"`
	}{r.Spec.(*volumeSpec), r.Name, items})
	phase, detail := v.phase()
	return providers.Object{ID: v.ID, Phase: phase, Detail: detail, Created: v.CreatedAt.Time}, err
}

func (k volumeKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	absent, err := c.Delete(ctx, k.url(object))
	if api.Status(err) != http.StatusBadRequest {
		return absent, err
	}
	// Nova may have begun to delete it with its server.
	v, found, findErr := api.Find[volume](ctx, c, k.url(object), "volume")
	if findErr == nil && (!found || v.Status == "deleting") {
		return !found, nil
	}
	return false, err
}
