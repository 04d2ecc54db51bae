package libvirt

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// A host cannot see another's domains. In a folder that two share, each would take the disks
// of the other's running nodes for strays, and delete them. So an instance ID names its host.

const instanceLetters, hostDigits = 8, 4

func (h host) tag() string { return shortHash(h.Name)[:hostDigits] }

func (h host) newInstanceID() string { return strings.ToLower(rand.Text()[:instanceLetters]) + h.tag() }

// checkUnshared fails for a volume that no domain here uses, if it was made on another host.
func (inv *inventory) checkUnshared(unused part) error {
	if len(unused.instance) != instanceLetters+hostDigits || strings.HasSuffix(unused.instance, inv.host.tag()) {
		return nil
	}
	return fmt.Errorf("pool %s holds %s, which was made on another host and may be in use there: give each host a folder "+
		"of its own; if this host has only been renamed, delete the volume or move it out", inv.site.Pool, unused.volume())
}
