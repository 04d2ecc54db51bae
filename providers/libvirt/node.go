package libvirt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/schema"
)

func nodeKey(node string) providers.Key { return providers.Key{Kind: providers.KindNode, Name: node} }

type nodeSpec struct {
	Host      host
	Size      schema.Size
	Image     image
	Disks     []schema.Disk
	NICs      []nic
	UEFI      bool
	Autostart bool
	// Agent is set where no reservation tells the node's address.
	Agent   bool
	Members *markMembers
	// Boot is set only for a node that is not built yet.
	Boot boot.Config
}

func (*nodeSpec) Kind() providers.Kind { return providers.KindNode }

// expandNode adds a node and its kept disks. addresses is nil unless the network is the cluster's own.
func (x *expansion) expandNode(node providers.Intent, addresses *addressPlan) {
	machine, owner := node.Set.Machine, x.NodeMark(node)
	size, _ := x.site.SizeOf(machine) // machineFault tells of the error
	spec := &nodeSpec{
		Host: x.host, Size: size, Image: x.imageOf(machine), Disks: machine.Disks, NICs: x.nicsOf(node, addresses),
		UEFI: x.bootsUEFI(machine), Autostart: !machine.NoAutostart, Agent: addresses == nil, Members: x.markMembers(x.Cluster, node.Set),
	}
	r := providers.Resource{
		Key: nodeKey(node.Name), Mark: owner, Spec: spec,
		Summary: fmt.Sprintf("%d CPUs, %d MiB, %s", size.CPUs, size.MemoryMiB, spec.Image.Source.Name()),
		Fields:  []providers.Field{{Name: fieldAutostart, Value: fmt.Sprint(spec.Autostart), Effect: providers.InPlace}},
	}
	r.Mark.Role, r.Mark.Inputs = node.Set.Role, machine.Inputs
	if addresses != nil {
		r.Needs = []providers.Key{networkKey(x.Cluster.Name), addressKey(node.Name)}
	}
	diskGiB := size.DiskGiB
	for _, disk := range machine.Disks {
		if disk.Keep {
			r.Needs = append(r.Needs, x.expandKeptDisk(node, disk))
		} else {
			diskGiB += disk.SizeGiB
		}
	}
	r.Cost = []providers.Amount{{Quota: quotaMemory, N: size.MemoryMiB}, {Quota: quotaDisk, N: diskGiB}}

	vm, built := x.existing[r.Key]
	if built && vm.Phase != providers.Failed {
		x.keepImage(vm, spec.Image, machine)
		if note := providers.Uncompared(vm); note != "" {
			x.notef("%s", note)
		}
		x.noteUnknownAddress(vm, node.Set)
		x.noteStaleMembers(node.Name)
		x.add(r)
		return
	}
	r.Fault = x.machineFault(x.Cluster, machine)
	x.keepStrays(node.Name)
	r.Needs = append(r.Needs, x.expandImage(spec.Image)...)
	if node.Set.Asset != "" {
		r.Blocked = x.installObstacle(addresses)
	}
	spec.Boot, _ = x.boot.Prepare(&r, node) // a volume takes any size
	if other := x.nameClash(owner); other != nil {
		x.notef("domain %s (%s) stands in the way of %s but is not the cluster's, and is left alone", other.Name, other.UUID, node.Name)
		r.Blocked = fmt.Sprintf("the host has a domain %s that is not the cluster's: rename or remove it, or retire this name", other.Name)
	}
	x.add(r)
}

// keepImage keeps the upload that a VM lies on, and has the next one ready for its replacement.
func (x *expansion) keepImage(vm providers.Object, planned image, machine schema.Machine) {
	renamed := slices.ContainsFunc(providers.InputChanges(machine, vm.Mark), func(c providers.Change) bool { return c.Field == "image" })
	if planned.Digest != "" && (renamed || slices.Contains(vm.Needs, planned.upload(x.Fleet).key())) {
		x.expandImage(planned)
	}
	for _, key := range vm.Needs {
		if key.Kind == kindImage {
			x.inUse = append(x.inUse, key)
		}
	}
}

// nameClash returns a foreign domain that has a node's name or UUID, or nil.
func (x *expansion) nameClash(owner providers.Mark) *domain {
	id := stableUUID(owner)
	for _, d := range x.domains {
		own := x.owns(d.mark) && d.mark.Cluster == owner.Cluster && d.mark.Node == owner.Node
		if (d.Name == owner.Node || d.handle.UUID == id) && !own {
			return d
		}
	}
	return nil
}

func (inv *inventory) bootsUEFI(machine schema.Machine) bool {
	return machine.UEFI || inv.host.Arch == "aarch64"
}

// machineFault says why no VM can be made of a machine, or nothing.
func (inv *inventory) machineFault(cluster *schema.Cluster, machine schema.Machine) string {
	if fault := inv.imageOf(machine).fault; fault != "" {
		return fault
	}
	if _, err := inv.site.SizeOf(machine); err != nil {
		return err.Error()
	}
	if inv.bootsUEFI(machine) && !inv.host.UEFI {
		return "the host has no UEFI firmware for guests: install OVMF (edk2) there"
	}
	if name := cluster.Network.Existing; name != "" {
		if fault := inv.networkFault(name, len(cluster.Sites()) > 1); fault != "" {
			return fault
		}
	}
	for _, name := range machine.Networks {
		if fault := inv.networkFault(name, false); fault != "" {
			return fault
		}
	}
	return ""
}

// networkFault checks a network that planctl does not own. A bridge is found missing only at the start.
func (inv *inventory) networkFault(name string, spansHosts bool) string {
	if nicOn(name).Bridge != "" {
		return ""
	}
	var names []string
	for _, n := range inv.networks {
		switch {
		case n.Name != name:
			names = append(names, n.Name)
		case n.live == nil:
			return fmt.Sprintf("network %s is not running: start it with virsh net-start", name)
		case spansHosts && (n.Forward == nil || cmp.Or(n.Forward.Mode, "nat") == "nat"):
			return fmt.Sprintf("network %s is NAT or isolated, and cannot span hosts: put the cluster on a bridge", name)
		default:
			return ""
		}
	}
	return fmt.Sprintf(`there is no network %q: the host has %s; for a bridge, write "bridge:NAME"`, name, some(names))
}

func nicOn(network string) nic {
	if bridge, isBridge := schema.BridgeName(network); isBridge {
		return nic{Bridge: bridge}
	}
	return nic{Network: network}
}

// place names what an interface is on, as a plan would.
func (c nic) place() string {
	if c.Bridge != "" {
		return "bridge:" + c.Bridge
	}
	return c.Network
}

func firstNIC(cluster *schema.Cluster, owner providers.Mark) nic {
	return nicOn(cmp.Or(cluster.Network.Existing, networkName(owner)))
}

func (x *expansion) nicsOf(node providers.Intent, addresses *addressPlan) []nic {
	owner := x.NodeMark(node)
	nics := []nic{firstNIC(x.Cluster, owner)}
	for _, name := range node.Set.Machine.Networks {
		nics = append(nics, nicOn(name))
	}
	for i := range nics {
		nics[i].MAC = stableMAC(owner, i)
	}
	nics[0].MAC = cmp.Or(node.Set.Pins[node.Name].MAC, nics[0].MAC)
	if addresses != nil {
		nics[0].MAC = addresses.nodes[node.Name].MAC
	}
	return nics
}
