package planner_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const kindVolume providers.Kind = "volume"

// A site has VMs, their further disks and endpoints. Each write takes effect at once.
type site struct {
	objects []providers.Object
	records map[string]*providers.StoredRecord
	made    int
	// slow names an object that stays building, and taken holds the addresses that others have.
	slow  string
	taken []netip.Addr
	// undeletable makes each delete fail.
	undeletable bool
}

type diskSpec providers.Disk

func (diskSpec) Kind() providers.Kind { return kindVolume }

type nodeSpec struct{ zone string }

func (nodeSpec) Kind() providers.Kind { return providers.KindNode }

func (s *site) Expand(request providers.Request) (x providers.Expansion) {
	has := func(match func(providers.Object) bool) bool { return slices.ContainsFunc(request.Objects, match) }
	for _, node := range request.Intents {
		machine := node.Set.Machine
		vm := providers.Resource{
			Key: providers.Key{Kind: providers.KindNode, Name: node.Name}, Mark: request.NodeMark(node),
			Spec: nodeSpec{machine.Zones.At(schema.NodeIndex(node.Name))},
		}
		for _, disk := range machine.Disks {
			r := providers.Resource{
				Key: providers.Key{Kind: kindVolume, Name: providers.DiskName(node.Name, disk.Name)}, Mark: vm.Mark, CreateOnly: true,
				Spec: diskSpec{Name: disk.Name, SizeGiB: disk.SizeGiB, Keep: providers.Keep(strconv.FormatBool(disk.Keep))},
			}
			// Unlike the real providers, it goes by the plan alone, so that the planner's own check shows.
			left := has(func(o providers.Object) bool { return o.Key == r.Key && o.HoldsData })
			if !disk.Keep && left && !has(func(o providers.Object) bool { return o.Key == vm.Key }) {
				r.Unusable = "it is left from a deleted VM"
			}
			x.Resources, vm.Needs = append(x.Resources, r), append(vm.Needs, r.Key)
		}
		vm.Mark.Role, vm.Mark.Inputs = node.Set.Role, machine.Inputs
		if node.Assets != nil {
			vm.Mark.InfraID = node.Assets.InfraID
		}
		x.Resources = append(x.Resources, vm)
	}
	s.expandEndpoint(request, &x)
	return x
}

func (*site) Drift(_ *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	return providers.InputChanges(set.Machine, vm.Mark), nil
}

func (s *site) add(object providers.Object) {
	s.made++
	object.ID = fmt.Sprint("id", s.made)
	s.objects = append(s.objects, object)
}

func (s *site) find(name string) *providers.Object {
	i := slices.IndexFunc(s.objects, func(o providers.Object) bool { return o.Name == name })
	if i < 0 {
		panic("the site has no " + name)
	}
	return &s.objects[i]
}

func (s *site) remove(id string) {
	s.objects = slices.DeleteFunc(s.objects, func(o providers.Object) bool { return o.ID == id })
}

// write carries out an action on an object.
func (s *site) write(a planner.Action) {
	switch {
	case a.Destroys():
		s.remove(a.Object.ID)
	case a.Kind == kindBalancer || a.Kind == kindPointer:
		s.writeEndpoint(a)
	case a.Verb == planner.Update && a.Kind == kindVolume:
		disk := *a.Object.Disk
		disk.Keep = providers.Keep(a.Changes[0].To)
		s.find(a.Name).Disk = &disk
	case a.Verb == planner.Update:
		s.find(a.Name).Mark, s.find(a.Name).Size = a.Resource.Mark, new(sizeOf(a.Resource.Mark.Inputs))
	case a.Kind == kindVolume:
		s.add(providers.Object{Key: a.Key, Mark: a.Resource.Mark, Phase: providers.Ready, Disk: new(providers.Disk(a.Resource.Spec.(diskSpec)))})
	default:
		for _, key := range a.Resource.Needs {
			s.find(key.Name).HoldsData = true
		}
		s.add(providers.Object{
			Key: a.Key, Mark: a.Resource.Mark, Phase: s.firstPhase(a.Name), Needs: a.Resource.Needs, HoldsData: true, Zone: a.Resource.Spec.(nodeSpec).zone,
			Size: new(sizeOf(a.Resource.Mark.Inputs)),
		})
	}
}
