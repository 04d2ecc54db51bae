package sandbox

import (
	"fmt"
	"net/netip"

	"github.com/google/uuid"
)

// The methods here are what someone else does to the cloud. They take effect at
// once and leave no entry in Requests.

// DeleteServer removes the one server with that name or ID, whatever its BuildOutcome.
func (c *Cloud) DeleteServer(nameOrID string) error { return c.changeServer(nameOrID, c.destroy) }

// StopServer turns off the one server with that name or ID.
func (c *Cloud) StopServer(nameOrID string) error {
	return c.changeServer(nameOrID, func(s *server) { c.settle(s, "SHUTOFF") })
}

// BreakServer puts the one server with that name or ID in ERROR, with a fault.
func (c *Cloud) BreakServer(nameOrID, fault string) error {
	return c.changeServer(nameOrID, func(s *server) { c.failBuild(s, fault) })
}

func (c *Cloud) changeServer(nameOrID string, change func(*server)) error {
	defer c.enter()()
	var found []*server
	for s := range c.servers.all() {
		if s.ID == nameOrID || s.Name == nameOrID {
			found = append(found, s)
		}
	}
	if len(found) != 1 {
		return fmt.Errorf("sandbox: %d servers are called %q", len(found), nameOrID)
	}
	change(found[0])
	return nil
}

// AddImage adds a public image, even if the name is taken, and returns its ID.
func (c *Cloud) AddImage(name string) string {
	defer c.enter()()
	return c.addPublicImage(header{ID: uuid.NewString(), Name: name, builtin: true}).ID
}

// DeleteImage removes the oldest public image with that name or ID.
func (c *Cloud) DeleteImage(nameOrID string) error {
	defer c.enter()()
	i, err := c.images.named(nil, nameOrID)
	if err == nil {
		c.images.remove(i)
	}
	return err
}

// AddFlavor adds a public flavor, even if the name is taken, and returns its ID.
func (c *Cloud) AddFlavor(name string, cpus, memoryMiB, diskGiB int) string {
	defer c.enter()()
	return c.addFlavor(header{ID: uuid.NewString(), Name: name}, cpus, memoryMiB, diskGiB).ID
}

// AddSharedNetwork adds a provider network with one subnet, on which every
// project may make ports, and returns its ID.
func (c *Cloud) AddSharedNetwork(name string, cidr netip.Prefix) string {
	defer c.enter()()
	n, _ := c.addOperatorNetwork(header{ID: uuid.NewString(), Name: name, builtin: true}, cidr)
	n.Shared = true
	return n.ID
}
