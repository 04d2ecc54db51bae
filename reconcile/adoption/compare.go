package adoption

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var sizeInputs = []string{"flavor", "cpus", "memoryMiB", "diskGiB"}

// A comparison compares one VM with its set's machine, and picks the parts that go with the node.
type comparison struct {
	Match
	*matching
	set  *schema.NodeSet
	plan schema.Machine
	can  schema.Capabilities
	// libvirt is nil on any other site.
	libvirt *schema.LibvirtSite
	// unmet are the inputs that the VM is not known to meet.
	unmet []string
}

func (m *matching) compare(set *schema.NodeSet, node, site string, vm providers.VM) Match {
	host := m.view.Fleet.Sites[site]
	c := &comparison{matching: m, set: set, plan: set.Machine, can: host.Capabilities(), libvirt: host.Libvirt}
	c.site, c.VM = site, vm
	c.Mark = providers.Mark{Fleet: m.view.Fleet.Name, Cluster: m.Cluster.Name, Set: set.Name, Node: node, Role: set.Role, Adopted: vm.Name}
	if !vm.Image.Is(c.plan.Image) {
		c.differs(cmp.Or(vm.Image.String(), "an unknown one"), c.plan.ImageName(), "image")
	}
	if c.libvirt != nil {
		c.compareDomain()
	} else {
		c.compareServer()
	}
	c.takeNICs()
	c.takeDisks()
	for _, input := range c.plan.Inputs {
		if slices.Contains(providers.VisibleInputs, input.Field) && !slices.Contains(c.unmet, input.Field) {
			c.Mark.Inputs = append(c.Mark.Inputs, input)
		}
	}
	return c.Match
}

func (c *comparison) differs(has, planned string, inputs ...string) {
	what := inputs[0]
	if len(inputs) > 1 {
		what = "size"
	}
	c.unmet = append(c.unmet, inputs...)
	c.Differences = append(c.Differences, fmt.Sprintf("%s: it has %s, and the plan says %s", what, has, planned))
}

func sizeText(s schema.Size) string {
	text := fmt.Sprintf("%d CPUs, %d MiB", s.CPUs, s.MemoryMiB)
	if s.DiskGiB > 0 {
		text += fmt.Sprintf(", %d GiB", s.DiskGiB)
	}
	return text
}

func (c *comparison) compareServer() {
	vm, plan := c.VM, c.plan
	asked := schema.Size{CPUs: plan.CPUs, MemoryMiB: plan.MemoryMiB, DiskGiB: plan.DiskGiB}
	if plan.RootVolume != nil {
		asked.DiskGiB = 0
	}
	if plan.Flavor != "" && !vm.Flavor.Is(plan.Flavor) {
		c.differs(vm.Flavor.String(), plan.Flavor, sizeInputs...)
	} else if plan.Flavor == "" && (vm.Size.CPUs < asked.CPUs || vm.Size.MemoryMiB < asked.MemoryMiB || vm.Size.DiskGiB < asked.DiskGiB) {
		c.differs(sizeText(vm.Size), sizeText(asked), sizeInputs...)
	}
	if len(plan.Zones) > 0 && !slices.Contains(plan.Zones, vm.Zone) {
		c.differs(vm.Zone, fmt.Sprint(plan.Zones), "zones")
	}
	has, planned, same := "none", "none", plan.RootVolume == nil
	if plan.RootVolume != nil {
		planned = volumeText(plan.RootVolume.SizeGiB, plan.RootVolume.Types.At(0))
	}
	if i := slices.IndexFunc(vm.Disks, func(disk providers.Part) bool { return disk.Root }); i >= 0 {
		has, same = volumeText(vm.Disks[i].SizeGiB, vm.Disks[i].Type), plan.RootVolume != nil && meets(vm.Disks[i], *plan.RootVolume)
	}
	if !same {
		c.differs(has, planned, "rootVolume")
	}
}

func volumeText(sizeGiB int, kind string) string {
	if kind == "" {
		return fmt.Sprintf("%d GiB", sizeGiB)
	}
	return fmt.Sprintf("%d GiB of type %s", sizeGiB, kind)
}

func meets(disk providers.Part, planned schema.Volume) bool {
	return disk.SizeGiB == planned.SizeGiB && (len(planned.Types) == 0 || disk.Type == "" || slices.Contains(planned.Types, disk.Type))
}

// compareDomain refuses what libvirt compares with the domain itself, as a sync would replace it for that.
func (c *comparison) compareDomain() {
	vm, plan := c.VM, c.plan
	size, _ := c.libvirt.SizeOf(plan) // A valid plan has one.
	if size.CPUs != vm.Size.CPUs || size.MemoryMiB != vm.Size.MemoryMiB || size.DiskGiB > 0 && size.DiskGiB != vm.Size.DiskGiB {
		c.differs(sizeText(vm.Size), sizeText(size), sizeInputs...)
	}
	if vm.UEFI != plan.UEFI {
		c.refuse("%s would be replaced for its firmware: write uefi: %t in set %s", vm.Name, vm.UEFI, c.set.Name)
	}
	if pinned := c.set.Pins[c.Mark.Node].MAC; pinned != "" && len(vm.NICs) > 0 && vm.NICs[0].MAC != pinned {
		c.refuse("%s would be replaced for its MAC address: pin %s to %s", vm.Name, c.Mark.Node, vm.NICs[0].MAC)
	}
	if plan.KeepsDisk() {
		c.refuse("%s: a kept disk is known by its volume's name, which cannot change: take keep out of set %s", vm.Name, c.set.Name)
	}
	if vm.NoAutostart != plan.NoAutostart {
		c.Differences = append(c.Differences, fmt.Sprintf("autostart: it is %t, and the next sync changes that", !vm.NoAutostart))
	}
}

// claim refuses a part that carries the mark of another cluster, or of another node that exists.
func (c *comparison) claim(what string, owner providers.Mark) {
	if _, built := c.nodes[owner.Node]; owner.Fleet != "" && (!c.ours(owner) || built) {
		c.refuse("%s", Owned(what+" of "+c.VM.Name, owner))
	}
}

func (c *comparison) takeNICs() {
	existing := c.Cluster.Network.Existing
	if existing == "" {
		return // the cluster is refused for that
	}
	free := slices.Clone(c.VM.NICs)
	for n, network := range append([]string{existing}, c.plan.Networks...) {
		i := slices.IndexFunc(free, func(nic providers.Part) bool { return nic.Network.Is(network) })
		switch {
		case n == 0 && (i < 0 || i > 0 && !c.can.Ports):
			c.refuse("%s does not have its first interface on the plan's network %s: fix network.existing", c.VM.Name, existing)
			return
		case i < 0:
			c.differs("no interface on "+network, "one", "networks")
			c.NICs = append(c.NICs, providers.Part{})
			continue
		}
		c.NICs = append(c.NICs, c.takeNIC(free[i], n == 0))
		free = slices.Delete(free, i, i+1)
	}
	for _, nic := range free {
		c.differs("an interface on "+nic.Network.String(), "none", "networks")
		if c.can.Ports {
			c.Unmanaged = append(c.Unmanaged, fmt.Sprintf("port %s, which is not in the plan; Nova deletes it with the server if Nova made it", nic.ID))
		}
	}
}

func (c *comparison) takeNIC(nic providers.Part, first bool) providers.Part {
	c.claim("port "+nic.ID, nic.Owner)
	var named []providers.Named
	for _, ref := range c.set.SecurityGroups {
		if i := slices.IndexFunc(nic.Groups, func(g providers.Named) bool { return g.Is(ref) }); i >= 0 {
			named = append(named, nic.Groups[i])
		} else if nic.Groups != nil {
			c.Differences = append(c.Differences, fmt.Sprintf("securityGroups: port %s is not in %s, and the next sync adds it", nic.ID, ref))
		}
	}
	nic.Groups = named
	switch address, planned := nic.Floating, c.set.Floating; {
	case address.ID != "" && first && planned.Allocate:
		c.claim("floating IP "+address.Address.String(), address.Owner)
		return nic
	case address.ID != "":
		c.Unmanaged = append(c.Unmanaged, fmt.Sprintf("floating IP %s, which stays in the project when the node goes", address.Address))
	case first && planned.Wanted() && c.can.FloatingIPs:
		c.Differences = append(c.Differences, "floatingIP: it has none, and the next sync gives it one")
	}
	nic.Floating = providers.FloatingIP{}
	return nic
}

// takeDisks takes the root disk, a disk for each of the plan's, and whatever the site deletes with the VM anyway.
func (c *comparison) takeDisks() {
	missing := slices.Clone(c.plan.Disks)
	for n, disk := range c.VM.Disks {
		i := slices.IndexFunc(missing, func(planned schema.Disk) bool { return meets(disk, planned.Volume) })
		var as string
		switch {
		case disk.Foreign != "" && disk.Tied:
			c.refuse("the site would delete disk %s with %s, though %s: turn off its delete_on_termination", disk, c.VM.Name, disk.Foreign)
		case disk.Foreign != "":
			c.Unmanaged = append(c.Unmanaged, fmt.Sprintf("disk %s, as %s", disk, disk.Foreign))
		case disk.Root:
			as = providers.RootDisk
		case i >= 0 && missing[i].Keep && disk.Tied:
			c.refuse("the site would delete disk %s with %s, though the plan keeps it: turn off its delete_on_termination", disk, c.VM.Name)
		case i >= 0:
			as = missing[i].Name
			missing = slices.Delete(missing, i, i+1)
		case disk.Tied:
			as = providers.TiedDisk + strconv.Itoa(n)
			c.differs(fmt.Sprintf("disk %s, which the site deletes with it", disk), "none", "disks")
		default:
			c.Unmanaged = append(c.Unmanaged, fmt.Sprintf("disk %s, which is not in the plan and outlives the node", disk))
		}
		if as != "" {
			c.claim("disk "+disk.String(), disk.Owner)
			c.Disks = append(c.Disks, providers.TakenDisk{Part: disk, As: as})
		}
	}
	for _, planned := range missing {
		c.differs("no disk "+planned.Name, volumeText(planned.SizeGiB, planned.Types.At(0)), "disks")
	}
}
