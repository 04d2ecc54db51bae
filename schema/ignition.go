package schema

import (
	"strings"

	"github.com/planctl/planctl/internal/ignition"
)

// MaxInlineIgnition is the size of the largest config that goes into Nova's user data. A node
// fetches a larger one through a pointer.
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

// AddToConfig writes files and units into an Ignition config.
func AddToConfig(config *ignition.Config, files []NodeFile, units []Unit) error {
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
