package libvirt

import (
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// machineTypes has the architectures on which Ignition reads fw_cfg.
var machineTypes = map[string]string{"x86_64": "q35", "aarch64": "virt"}

// A host is what a hypervisor can run.
type host struct {
	ID, Name string
	// Engine is "kvm", or "qemu" for emulation.
	Engine, Arch, Machine string
	// CPUMode is empty where QEMU's default CPU is all there is.
	CPUMode   string
	UEFI      bool
	MemoryMiB int
}

func readHost(l *virt.Libvirt) (host, error) {
	name, err := l.ConnectGetHostname()
	if err != nil {
		return host{}, err
	}
	_, memoryKiB, _, _, _, _, _, _, err := l.NodeGetInfo()
	if err != nil {
		return host{}, err
	}
	var caps libvirtxml.Caps
	if err := parse(&caps)(l.ConnectGetCapabilities()); err != nil {
		return host{}, fmt.Errorf("reading the host's capabilities: %w", err)
	}
	h, err := hostOf(caps)
	if err != nil {
		return host{}, err
	}
	// Some firmware gives every board the same UUID.
	h.ID, h.Name, h.MemoryMiB = name+" "+caps.Host.UUID, name, int(memoryKiB>>10)

	var offered libvirtxml.DomainCaps
	err = parse(&offered)(l.ConnectGetDomainCapabilities(nil, virt.OptString{h.Arch}, virt.OptString{h.Machine}, virt.OptString{h.Engine}, 0))
	if err != nil {
		return host{}, fmt.Errorf("reading what the host offers to guests: %w", err)
	}
	h.choose(offered)
	return h, nil
}

func hostOf(caps libvirtxml.Caps) (host, error) {
	var h host
	if caps.Host.CPU != nil {
		h.Arch = caps.Host.CPU.Arch
	}
	h.Machine = machineTypes[h.Arch]
	if h.Machine == "" {
		return h, fmt.Errorf("the host is %s, and planctl runs guests on x86_64 and aarch64 only", h.Arch)
	}
	for _, guest := range caps.Guests {
		for _, domain := range guest.Arch.Domains {
			if guest.Arch.Name == h.Arch && (domain.Type == "kvm" || domain.Type == "qemu" && h.Engine == "") {
				h.Engine = domain.Type
			}
		}
	}
	if h.Engine == "" {
		return h, fmt.Errorf("the host has no QEMU for %s: install it there", h.Arch)
	}
	return h, nil
}

// choose takes the richest CPU, as RHEL 9 does not start on QEMU's default.
func (h *host) choose(offered libvirtxml.DomainCaps) {
	for _, mode := range []string{"maximum", "host-model", "host-passthrough"} {
		if offered.CPU != nil && (h.Engine == "kvm" || mode == "maximum") && slices.ContainsFunc(offered.CPU.Modes,
			func(m libvirtxml.DomainCapsCPUMode) bool { return m.Name == mode && m.Supported == "yes" }) {
			h.CPUMode = mode
		}
	}
	h.UEFI = offered.OS != nil && slices.ContainsFunc(offered.OS.Enums, func(e libvirtxml.DomainCapsEnum) bool {
		return e.Name == "firmware" && slices.Contains(e.Values, "efi")
	})
}

// parse reads the answer of a call that returns XML: parse(&pool)(l.StoragePoolGetXMLDesc(...)).
func parse(into libvirtxml.Document) func(document string, err error) error {
	return func(document string, err error) error {
		if err != nil {
			return err
		}
		return into.Unmarshal(document)
	}
}
