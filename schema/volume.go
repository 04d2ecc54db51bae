package schema

import (
	"slices"
	"strconv"
	"strings"
)

// A Volume is a node's boot volume, or the volume of one of its disks.
type Volume struct {
	SizeGiB int
	// Types and Zones are empty where the site chooses.
	Types, Zones PerZone
}

// A Disk is a further, blank disk of a node.
type Disk struct {
	// Name tells it from the node's other disks. It is never empty, nor "root".
	Name string
	Volume
	// Keep lets it outlive its node, for the next one of that name. Of such a disk only the
	// name is in the machine's inputs, as no replacement could change the rest.
	Keep bool
}

// PerZone holds one value for each slot of a machine, or one for all of them.
type PerZone []string

// At returns the value of a slot, or "" when there are none. At a first creation,
// a node's slot is its index.
func (p PerZone) At(slot int) string {
	if len(p) == 0 {
		return ""
	}
	return p[slot%len(p)]
}

// Slots returns the number of places over which the nodes are spread: the length
// that the machine's lists of zones and types share.
func (m Machine) Slots() int {
	slots := max(len(m.Zones), 1)
	if root := m.RootVolume; root != nil {
		slots = max(slots, len(root.Types), len(root.Zones))
	}
	for _, disk := range m.Disks {
		slots = max(slots, len(disk.Types), len(disk.Zones))
	}
	return slots
}

// KeepsDisk reports whether a disk outlives the replacement of its node.
func (m Machine) KeepsDisk() bool {
	return slices.ContainsFunc(m.Disks, func(disk Disk) bool { return disk.Keep })
}

// InputText is the volume as a machine's inputs have it. Marks store it, so it must not change.
func (v Volume) InputText() string {
	text := strconv.Itoa(v.SizeGiB) + " GiB"
	if len(v.Types) > 0 {
		text += ", type " + strings.Join(v.Types, "/")
	}
	if len(v.Zones) > 0 {
		text += ", zone " + strings.Join(v.Zones, "/")
	}
	return text
}

const (
	diskSeparator = " + "
	keptWord      = "kept"
)

// DisksInputText reads "data kept + scratch 10 GiB". It is the input "disks", unless it is so long that it is hashed.
func DisksInputText(disks []Disk) string {
	var texts []string
	for _, disk := range disks {
		if disk.Keep {
			texts = append(texts, disk.Name+" "+keptWord)
		} else {
			texts = append(texts, disk.Name+" "+disk.InputText())
		}
	}
	return strings.Join(texts, diskSeparator)
}

// KeptAtCreation reports whether a machine with these inputs kept a disk, if they say.
func KeptAtCreation(inputs []Input, disk string) (kept, known bool) {
	for _, input := range inputs {
		if input.Field != "disks" {
			continue
		}
		for text := range strings.SplitSeq(input.Value, diskSeparator) {
			if name, rest, _ := strings.Cut(text, " "); name == disk {
				return rest == keptWord, true
			}
		}
	}
	return false, false
}
