package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Drift implements providers.Expander.
func (inv *inventory) Drift(cluster *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	d := inv.domainOf(cluster.Name, vm.Name)
	if d == nil {
		return nil, nil // it is not listed yet
	}
	machine := set.Machine
	// Sizes are compared with the domain's own, which also shows a change by hand or to the site's flavors.
	changes := slices.DeleteFunc(providers.InputChanges(machine, vm.Mark), func(c providers.Change) bool {
		return c.Effect == providers.Resize || schema.LibvirtCapabilities.IgnoresInput(c.Field)
	})
	size, err := inv.site.SizeOf(machine)
	if err != nil {
		return nil, err
	}
	if vm.Mark.Adopted != "" && !vm.Mark.Has("cpus") {
		size = schema.Size{CPUs: d.cpus(), MemoryMiB: d.memoryMiB()} // it was adopted at another size
	}
	changes = slices.Concat(changes, inv.createOnlyChanges(cluster, set, d, vm), d.sizeChanges(size))

	pending := providers.Pending(set, changes)
	if slices.ContainsFunc(pending, func(c providers.Change) bool { return c.Effect == providers.Recreate }) {
		// A node must not go when no other could be made.
		api := cmp.Or(cluster.LoadBalancer.API.Address, inv.clusterNetwork(cluster.Name).apiAddress())
		if fault := cmp.Or(inv.machineFault(cluster, machine), pinObstacle(cluster, set, vm.Name, api)); fault != "" {
			return nil, errors.New(fault)
		}
	} else if more, free := size.MemoryMiB-d.memoryMiB(), inv.freeMemoryMiB(); more > max(free, 0) && len(pending) > 0 && d.mark.Step == "" && set.Update != schema.UpdateOnCreate {
		return nil, fmt.Errorf("%s cannot grow by %d MiB, as the host has %d free", vm.Name, more, max(free, 0))
	}
	return changes, nil
}

// createOnlyChanges compares the settings that only a new VM can change, and that are not among the machine's inputs.
func (inv *inventory) createOnlyChanges(cluster *schema.Cluster, set *schema.NodeSet, d *domain, vm providers.Object) (changes []providers.Change) {
	compare := func(field, have, want string) {
		if have != want {
			changes = append(changes, providers.Change{Field: field, From: have, To: want, Effect: providers.Recreate})
		}
	}
	compare("uefi", fmt.Sprint(d.bootsUEFI()), fmt.Sprint(inv.bootsUEFI(set.Machine)))
	if have, want := d.mark.Members, inv.markMembers(cluster, set); have != nil && want != nil && have.Domain != "" && want.Domain != "" {
		compare("dns.domain", have.Domain, want.Domain)
	}
	nics := d.nics()
	if len(nics) == 0 {
		return changes
	}
	pin, want := set.Pins[vm.Name], firstNIC(cluster, vm.Mark)
	compare("network", nics[0].place(), want.place())
	compare("mac", nics[0].MAC, cmp.Or(pin.MAC, nics[0].MAC))
	if cluster.Network.CIDR == "" || len(vm.Addresses) == 0 {
		return changes
	}
	if set.Proxy {
		pin.Address = cmp.Or(pin.Address, cluster.LoadBalancer.API.Address)
	}
	compare("address", vm.Addresses[0].String(), cmp.Or(pin.Address, vm.Addresses[0]).String())
	return changes
}

func (d *domain) sizeChanges(want schema.Size) (changes []providers.Change) {
	compare := func(field string, have, want int, effect providers.Effect) {
		if have != want {
			changes = append(changes, providers.Change{Field: field, From: strconv.Itoa(have), To: strconv.Itoa(want), Effect: effect})
		}
	}
	compare("cpus", d.cpus(), want.CPUs, providers.Resize)
	compare("memoryMiB", d.memoryMiB(), want.MemoryMiB, providers.Resize)
	if want.DiskGiB > d.mark.RootGiB {
		compare("diskGiB", d.mark.RootGiB, want.DiskGiB, providers.Resize)
	} else if want.DiskGiB > 0 {
		compare("diskGiB", d.mark.RootGiB, want.DiskGiB, providers.Recreate) // a disk cannot shrink
	}
	return changes
}
