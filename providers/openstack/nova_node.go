package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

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
	Boot        boot.Config
	ConfigDrive bool
	// Large is true when an Ignition config is too large for user data. IgnitionImage is then to hold it.
	Large         bool
	IgnitionImage ref
	Token         tokenTerms
	// Plan is the public hash of the cluster's plan, under which the tries of a resize are counted
	// where the guest can read them.
	Plan string
}

// An attachment is a volume that a server is created with.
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
		spec := &serverSpec{Flavor: m.flavor, ImageID: m.image.ID, ConfigDrive: plan.ConfigDrive, Plan: x.Cluster.PublicHash}
		r := x.add(providers.Resource{
			Key: nodeKey(node.Name), Mark: x.NodeMark(node), Spec: spec, Fault: m.fault(),
			Summary: cmp.Or(m.flavor.Name, plan.Flavor, "no flavor") + ", " + plan.Image,
			Cost: []providers.Amount{
				{Quota: quotaInstances, N: 1}, {Quota: quotaCores, N: m.flavor.CPUs}, {Quota: quotaRAM, N: m.flavor.MemoryMiB},
			},
		})
		if actual, reported := flavorOf(x.existing[r.Key]); reported {
			r.Growth = growth(cost(quotaCores, m.flavor.CPUs-actual.CPUs), cost(quotaRAM, m.flavor.MemoryMiB-actual.MemoryMiB))
		}
		spec.Zone = plan.Zones.At(x.slotOf(node))
		if spec.Zone != "" {
			r.Summary += ", zone " + spec.Zone
		}
		r.Mark.Role, r.Mark.Inputs = node.Set.Role, plan.Inputs
		for _, key := range portKeys(node) {
			spec.Ports = append(spec.Ports, need(r, key))
		}
		if note := providers.Uncompared(x.existing[r.Key]); note != "" {
			x.notes = append(x.notes, note)
		}
		x.noteRebuild(node)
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

func (nodeKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*serverSpec)
	userData, err := userData(ctx, c, r, needs)
	if err != nil {
		return providers.Object{}, err
	}
	options := servers.CreateOpts{
		Name: r.Name, FlavorRef: spec.Flavor.ID, ImageRef: spec.ImageID, AvailabilityZone: spec.Zone,
		Metadata: markMetadata(r), Tags: append(inputTags(r.Mark.Inputs), markKey), BlockDevice: spec.blockDevices(needs),
		// It is in base64 already: gophercloud would not encode data that happens to look so.
		UserData: []byte(userData),
	}
	if id := spec.firstImage(needs); id != "" {
		options.Metadata[imageIDKey] = id
	}
	if id := spec.IgnitionImage.in(needs); id != "" {
		options.Metadata[ignitionIDKey] = id
	}
	// Without IPv4, a guest may not reach the metadata service.
	if own := needs[portKey(r.Name)].Addresses; spec.ConfigDrive || len(own) > 0 && own[0].Is6() {
		options.ConfigDrive = new(true)
	}
	var nics []servers.Network
	for i, id := range idsOf(spec.Ports, needs) {
		options.Metadata[nthPortIDKey(i)] = id
		nics = append(nics, servers.Network{Port: id})
	}
	options.Networks = nics
	body := withHints(options, servers.SchedulerHintOpts{Group: spec.Group.in(needs)})
	var reply struct{ Server struct{ ID string } }
	err = whileUsed(ctx, c, spec.Volumes, needs, func() error { return c.Post(ctx, api.Nova.At("servers"), body, &reply) })
	return providers.Object{ID: reply.Server.ID, Phase: providers.Building, Addresses: needs[portKey(r.Name)].Addresses}, err
}

func (s *serverSpec) blockDevices(needs providers.Needs) (devices []servers.BlockDevice) {
	if s.ImageID != "" && len(s.Volumes) > 0 {
		// Nova refuses a list of devices that lacks the one to boot from.
		devices = append(devices, servers.BlockDevice{
			UUID: s.ImageID, SourceType: servers.SourceImage, DestinationType: servers.DestinationLocal, DeleteOnTermination: true,
		})
	}
	for _, a := range s.Volumes {
		device := servers.BlockDevice{UUID: a.Volume.in(needs), SourceType: servers.SourceVolume, DestinationType: servers.DestinationVolume, BootIndex: -1}
		if a.Boot {
			// Nova deletes only the root volume, so that a disk can become a kept one at any time.
			device.BootIndex, device.DeleteOnTermination = 0, true
		}
		devices = append(devices, device)
	}
	return devices
}

// withHints puts the scheduler's hints beside the server.
func withHints(server servers.CreateOpts, hints servers.SchedulerHintOpts) api.Body {
	return func() (map[string]any, error) {
		body, err := server.ToServerCreateMap()
		if err != nil {
			return nil, err
		}
		beside, err := hints.ToSchedulerHintsMap()
		maps.Copy(body, beside)
		return body, err
	}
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
		if err := postAction(ctx, c, object, forceDeleteAction); api.Status(err) != http.StatusNotFound {
			return false, err
		}
		return true, nil
	}
	absent, err := c.Delete(ctx, k.url(object))
	// A server that is stuck in BUILD may answer 404 and yet stay in the list.
	return absent && object.Phase != providers.Building, err
}

// gophercloud has no options for the actions that take no arguments, whose value is null.
var (
	forceDeleteAction = api.BodyOf("", struct {
		Arguments *struct{} `json:"forceDelete"`
	}{})
	confirmResizeAction = api.BodyOf("", struct {
		Arguments *struct{} `json:"confirmResize"`
	}{})
)

// postAction asks a server for one of Nova's actions.
func postAction(ctx context.Context, c *api.Client, vm providers.Object, action api.Body) error {
	return c.Post(ctx, api.Nova.At("servers", vm.ID, "action"), action, nil)
}
