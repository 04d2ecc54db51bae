package libvirt

import (
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/schema"
)

const (
	// logDir is where libvirt keeps its own log of each domain, and rotates both.
	logDir = "/var/log/libvirt/qemu"
	// serialLength is the most that a virtio disk tells of its serial number.
	serialLength = 20
)

// definition returns a new node's domain. Its disks are named as files, as AppArmor's helper
// cannot find those that are named as volumes.
func (s *nodeSpec) definition(m *mark, poolDir string, format schema.BootFormat) *libvirtxml.Domain {
	file := func(name, instance string) string {
		return path.Join(poolDir, part{m.owner(), name, instance}.volume())
	}
	d := &libvirtxml.Domain{
		Type: s.Host.Engine, Name: m.Node, UUID: uuidText(stableUUID(m.owner())),
		Metadata: &libvirtxml.DomainMetadata{XML: m.metadata()},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Arch: s.Host.Arch, Machine: s.Host.Machine, Type: "hvm"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		Devices: &libvirtxml.DomainDeviceList{
			Disks: []libvirtxml.DomainDisk{virtioDisk(0, rootPart, file(rootPart, m.Instance))},
			Serials: []libvirtxml.DomainSerial{{
				Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}},
				Log:    &libvirtxml.DomainChardevLog{File: path.Join(logDir, m.Node+"-serial.log"), Append: "on"},
			}},
			RNGs: []libvirtxml.DomainRNG{{
				Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
			}},
			Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
			MemBalloon:  &libvirtxml.DomainMemBalloon{Model: "none"},
		},
	}
	s.size(d)
	if s.UEFI {
		d.OS.Firmware = "efi"
	}
	if s.Agent {
		d.Devices.Channels = []libvirtxml.DomainChannel{agentChannel()}
	}
	if s.Host.CPUMode != "" {
		d.CPU = &libvirtxml.DomainCPU{Mode: s.Host.CPUMode}
	}
	for i, disk := range s.Disks {
		instance := m.Instance
		if disk.Keep {
			instance = kept
		}
		d.Devices.Disks = append(d.Devices.Disks, virtioDisk(i+1, disk.Name, file(disk.Name, instance)))
	}
	via := deliveries[format]
	via.attach(d, file(via.part, m.Instance))
	if m.Nonce != "" {
		attachReport(d, file(reportPart, m.Instance))
	}
	for _, c := range s.NICs {
		source := &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: c.Network}}
		if c.Bridge != "" {
			source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: c.Bridge}}
		}
		d.Devices.Interfaces = append(d.Devices.Interfaces, libvirtxml.DomainInterface{
			MAC: &libvirtxml.DomainInterfaceMAC{Address: c.MAC}, Source: source, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"},
		})
	}
	return d
}

// size gives a domain the spec's CPUs and memory.
func (s *nodeSpec) size(d *libvirtxml.Domain) {
	d.VCPU = &libvirtxml.DomainVCPU{Value: uint(s.Size.CPUs)}
	d.Memory, d.CurrentMemory = &libvirtxml.DomainMemory{Value: uint(s.Size.MemoryMiB), Unit: "MiB"}, nil
}

// virtioDisk shows in the guest as /dev/disk/by-id/virtio-NAME.
func virtioDisk(index int, name, file string) libvirtxml.DomainDisk {
	letters := ""
	for n := index + 1; n > 0; n = (n - 1) / 26 {
		letters = string(rune('a'+(n-1)%26)) + letters
	}
	return libvirtxml.DomainDisk{
		Device: "disk", Serial: name[:min(len(name), serialLength)],
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "qcow2", Discard: "unmap"},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		Target: &libvirtxml.DomainDiskTarget{Dev: "vd" + letters, Bus: "virtio"},
	}
}

// rawDisk is a virtioDisk whose content QEMU takes as it is, whatever a guest writes there.
func rawDisk(index int, name, file string) libvirtxml.DomainDisk {
	disk := virtioDisk(index, name, file)
	disk.Driver = &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"}
	return disk
}
