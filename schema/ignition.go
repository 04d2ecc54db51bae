package schema

import "strings"

// MaxInlineIgnition is the size of the largest config that goes into Nova's user data. A node
// fetches a larger Ignition config through a pointer. Larger data for cloud-init is compressed.
const MaxInlineIgnition = 48125

// A NodeFile is a file that a node has from its first boot.
type NodeFile struct {
	Path    string
	Mode    int
	Content *File
}

// A Unit is a systemd unit, or a drop-in of one, that a node has from its first boot.
type Unit struct {
	Name string
	// DropIn names the drop-in that Content is, if it is one.
	DropIn string
	// Content is nil for a unit that the image has.
	Content *File
	// Enabled is nil to leave that as it is.
	Enabled *bool
}

// Text returns the unit's content as systemd wants it, however it was saved.
func (u Unit) Text() (string, error) {
	if u.Content == nil {
		return "", nil
	}
	data, err := u.Content.Bytes()
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n"), err
}

// A BootConfig is boot data that is being put together, in either format.
type BootConfig interface {
	SetFile(path string, mode int, content []byte)
	SetUnit(name, text string, enabled *bool)
	SetDropIn(unit, name, text string)
}

// AddToConfig writes files and units into boot data.
func AddToConfig(config BootConfig, files []NodeFile, units []Unit) error {
	for _, file := range files {
		content, err := file.Content.Bytes()
		if err != nil {
			return err
		}
		config.SetFile(file.Path, file.Mode, content)
	}
	for _, unit := range units {
		text, err := unit.Text()
		if err != nil {
			return err
		}
		if unit.DropIn != "" {
			config.SetDropIn(unit.Name, unit.DropIn, text)
			text = ""
		}
		config.SetUnit(unit.Name, text, unit.Enabled)
	}
	return nil
}
