package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

func nodeKey(node string) providers.Key { return providers.Key{Kind: providers.KindNode, Name: node} }

type nodeKind struct{ always }

type serverSpec struct {
	Flavor flavor
	// ImageID is empty when the server boots from its first volume.
	ImageID string
	// Ports and Volumes are attached in this order.
	Ports   []ref
	Volumes []attachment
	// Group is the server group, if any, and Zone the availability zone.
	Group ref
	Zone  string
	// Boot is set only for a server that is to be created.
	Boot boot.Config
	// Large is true when the boot data is too large for user data. IgnitionImage is then to hold it.
	Large         bool
	IgnitionImage ref
	Token         tokenTerms
	// Plan is the public hash of the cluster's plan, under which the tries of a resize are counted
	// where the guest can read them.
	Plan string
}

// An attachment is a volume that a server has from birth.
type attachment struct {
	Volume ref
	Boot   bool
	// Keep lets it be one that an earlier server has used.
	Keep bool
}

func (*serverSpec) Kind() providers.Kind        { return providers.KindNode }
func (nodeKind) name() providers.Kind           { return providers.KindNode }
func (nodeKind) url(o providers.Object) api.URL { return api.Nova.At("servers", o.ID) }

func (l *serverListing) expand(x *expansion) {
	for _, node := range x.Intents {
		plan, m := node.Set.Machine, x.machineOf(node.Set)
		spec := &serverSpec{Flavor: m.flavor, ImageID: m.image.ID, Plan: x.Cluster.PublicHash}
		r := x.add(providers.Resource{
			Key: nodeKey(node.Name), Mark: x.NodeMark(node), Spec: spec, Fault: m.fault(),
			Summary: cmp.Or(m.flavor.Name, plan.Flavor, "no flavor") + ", " + plan.Image,
			Cost: []providers.Amount{
				{Quota: quotaInstances, N: 1}, {Quota: quotaCores, N: m.flavor.CPUs}, {Quota: quotaRAM, N: m.flavor.MemoryMiB},
			},
		})
		if actual, told := flavorOf(x.existing[r.Key]); told {
			r.Growth = more(cost(quotaCores, m.flavor.CPUs-actual.CPUs), cost(quotaRAM, m.flavor.MemoryMiB-actual.MemoryMiB))
		}
		if spec.Zone = plan.Zones.At(x.slotOf(node)); spec.Zone != "" {
			r.Summary += ", zone " + spec.Zone
		}
		r.Mark.Role, r.Mark.Inputs = node.Set.Role, plan.Inputs
		for _, key := range portKeys(node) {
			spec.Ports = append(spec.Ports, need(r, key))
		}
		if note := providers.Uncompared(x.existing[r.Key]); note != "" {
			x.notes = append(x.notes, note)
		}
		// Nova stores a new server's tags a moment after the server.
		if vm := x.existing[r.Key]; vm.Phase != providers.Building && len(l.byID[vm.ID].lostInputs) > 0 {
			x.notes = append(x.notes, fmt.Sprintf("%s has lost planctl's tags, and is not compared with the plan's %s: retire it to get one that is",
				node.Name, strings.Join(l.byID[vm.ID].lostInputs, ", ")))
		}
		for _, id := range l.byName[node.Name] {
			if x.owns(id) {
				continue
			}
			if m, ours := x.marked(l.byID[id].Metadata[markKey]); !ours || m.Cluster != x.Cluster.Name {
				x.notes = append(x.notes, fmt.Sprintf("server %s is also named %s but is not the cluster's, and is left alone", id, node.Name))
			}
		}
	}
}

type serverBody struct {
	Name        string         `json:"name"`
	Flavor      string         `json:"flavorRef"`
	Image       string         `json:"imageRef"`
	Zone        string         `json:"availability_zone,omitempty"`
	Metadata    metadata       `json:"metadata"`
	Tags        []string       `json:"tags"`
	UserData    string         `json:"user_data"`
	Networks    []serverPort   `json:"networks"`
	Volumes     []serverVolume `json:"block_device_mapping_v2,omitempty"`
	ConfigDrive bool           `json:"config_drive,omitempty"`
}

type serverPort struct {
	Port string `json:"port"`
}

type serverVolume struct {
	ID          string `json:"uuid"`
	Source      string `json:"source_type"`
	Destination string `json:"destination_type"`
	BootIndex   int    `json:"boot_index"`
	Delete      bool   `json:"delete_on_termination"`
}

type schedulerHints struct {
	Group string `json:"group,omitempty"`
}

func (nodeKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*serverSpec)
	userData, err := userData(ctx, c, r, needs)
	if err != nil {
		return providers.Object{}, err
	}
	body := serverBody{
		Name: r.Name, Flavor: spec.Flavor.ID, Image: spec.ImageID, Zone: spec.Zone,
		Metadata: markMetadata(r), Tags: append(inputTags(r.Mark.Inputs), markKey), UserData: userData,
	}
	if id := spec.IgnitionImage.in(needs); id != "" {
		body.Metadata[ignitionIDKey] = id
	}
	// Without IPv4, Ignition cannot reach the metadata service.
	if own := needs[portKey(r.Name)].Addresses; len(own) > 0 && own[0].Is6() {
		body.ConfigDrive = true
	}
	for i, id := range idsOf(spec.Ports, needs) {
		body.Metadata[nthPortIDKey(i)] = id
		body.Networks = append(body.Networks, serverPort{id})
	}
	if spec.ImageID != "" && len(spec.Volumes) > 0 {
		// Nova refuses a list of devices that lacks the one to boot from.
		body.Volumes = []serverVolume{{ID: spec.ImageID, Source: "image", Destination: "local", Delete: true}}
	}
	for _, a := range spec.Volumes {
		// Nova deletes only the root volume, so that a disk can become a kept one at any time.
		volume := serverVolume{ID: a.Volume.in(needs), Source: "volume", Destination: "volume", BootIndex: -1, Delete: a.Boot}
		if a.Boot {
			volume.BootIndex = 0
		}
		body.Volumes = append(body.Volumes, volume)
	}
	var reply struct{ Server struct{ ID string } }
	err = whileUsed(ctx, c, spec.Volumes, needs, func() error {
		return c.Post(ctx, api.Nova.At("servers"), struct {
			Server serverBody     `json:"server"`
			Hints  schedulerHints `json:"os:scheduler_hints,omitzero"`
		}{body, schedulerHints{spec.Group.in(needs)}}, &reply)
	})
	return providers.Object{ID: reply.Server.ID, Phase: providers.Building, Addresses: needs[portKey(r.Name)].Addresses}, err
}

func (k nodeKind) exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	s, found, err := api.Find[server](ctx, c, k.url(object), "server")
	// A cell that is down tells no metadata.
	released := s.Metadata != nil && !stillMarks(s.Metadata[markKey], object)
	return found && !released && s.Status != statusSoftDeleted && s.Status != statusDeleted, err
}

func (k nodeKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	if err := checkSuccessor(ctx, c, object); err != nil {
		return false, err
	}
	if status, _ := object.Field(fieldStatus); status == statusSoftDeleted {
		// Until Nova reclaims the server, it keeps its ports and volumes.
		if err := act(ctx, c, object, "forceDelete", nil); api.Status(err) != http.StatusNotFound {
			return false, err
		}
		return true, nil
	}
	absent, err := c.Delete(ctx, k.url(object))
	// A server that is stuck in BUILD may answer 404 and yet stay in the list.
	return absent && object.Phase != providers.Building, err
}

// act asks a server for one of Nova's actions.
func act(ctx context.Context, c *api.Client, vm providers.Object, action string, arguments metadata) error {
	return c.Post(ctx, api.Nova.At("servers", vm.ID, "action"), map[string]metadata{action: arguments}, nil)
}
