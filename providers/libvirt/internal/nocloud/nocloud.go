// Package nocloud makes the disk from which cloud-init's NoCloud source reads a node's boot data.
package nocloud

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kdomanski/iso9660"
)

// Metadata tells a guest who it is. cloud-init runs its first boot again when InstanceID changes.
type Metadata struct {
	InstanceID string `json:"instance-id"`
	Hostname   string `json:"local-hostname"`
}

// Disk returns an ISO 9660 image with the label and the two files that cloud-init looks for.
func Disk(metadata Metadata, userData []byte) ([]byte, error) {
	document, err := json.Marshal(metadata) // JSON is YAML
	if err != nil {
		return nil, err
	}
	// Linux drops the version from a name, and takes a hyphen though the standard has none.
	return image("CIDATA", file{"meta-data;1", document}, file{"user-data;1", userData})
}

type file struct {
	name    string
	content []byte
}

// An image has 16 unused sectors, two volume descriptors, the root directory and then the files.
const (
	sectorSize    = 2048
	unusedSectors = 16
	rootSector    = unusedSectors + 2

	// A volume descriptor begins with its type, the standard's name and its version.
	primaryHeader    = "\x01CD001\x01"
	terminatorHeader = "\xffCD001\x01"
	directoryFlag    = 2
)

// image lays out a few files, sorted by name. The library's ImageWriter would stage them in
// $TMPDIR, and boot data is secret.
func image(label string, files ...file) ([]byte, error) {
	entry := func(name string, sector, size int, flags byte) iso9660.DirectoryEntry {
		return iso9660.DirectoryEntry{
			Identifier: name, ExtentLocation: int32(sector), ExtentLength: uint32(size), FileFlags: flags,
			VolumeSequenceNumber: 1, RecordingDateTime: iso9660.RecordingTimestamp(time.Unix(0, 0).UTC()),
		}
	}
	root, parent := entry("\x00", rootSector, sectorSize, directoryFlag), entry("\x01", rootSector, sectorSize, directoryFlag)
	entries := []iso9660.DirectoryEntry{root, parent}
	var contents, directory []byte
	nextSector := func() int { return rootSector + 1 + len(contents)/sectorSize }
	for _, f := range files {
		entries = append(entries, entry(f.name, nextSector(), len(f.content), 0))
		contents = padded(append(contents, f.content...))
	}
	for _, e := range entries {
		record, err := e.MarshalBinary()
		if err != nil {
			return nil, err
		}
		directory = append(directory, record...)
	}
	primary, err := iso9660.PrimaryVolumeDescriptorBody{
		VolumeIdentifier: label, VolumeSpaceSize: int32(nextSector()), RootDirectoryEntry: &root,
		VolumeSetSize: 1, VolumeSequenceNumber: 1, LogicalBlockSize: sectorSize, FileStructureVersion: 1,
	}.MarshalBinary()
	if err != nil {
		return nil, err
	}
	copy(primary, primaryHeader)
	return slices.Concat(make([]byte, unusedSectors*sectorSize), primary, padded([]byte(terminatorHeader)), padded(directory), contents), nil
}

// padded fills the last sector with zeros.
func padded(data []byte) []byte {
	return append(data, make([]byte, (sectorSize-len(data)%sectorSize)%sectorSize)...)
}
