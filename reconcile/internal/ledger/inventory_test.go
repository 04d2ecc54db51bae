package ledger

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// node returns a VM with its port and its DNS record.
func node(role schema.Role, index int) []providers.Object {
	name := fmt.Sprintf("edge-%s-%d", role, index)
	object := func(kind providers.Kind) providers.Object {
		return providers.Object{Key: providers.Key{Kind: kind, Name: name}, ID: uuid.NewString(), Mark: providers.Mark{Node: name, Role: role}}
	}
	vm, port, record := object(providers.KindNode), object("port"), object("dns-record")
	vm.Needs, record.Parent = []providers.Key{port.Key}, uuid.NewString()
	return []providers.Object{vm, port, record}
}

func TestTheInventoryFitsInTheRecord(t *testing.T) {
	for workers, want := range map[int]struct{ vms, parts int }{100: {101, 101}, 800: {801, 9}, 5000: {840, 0}} {
		var objects []providers.Object
		for i := range workers {
			objects = append(objects, node(schema.RoleWorker, i)...)
		}
		voter := node(schema.RoleCtlplane, 0)
		inventory := Inventory(append(objects, voter...))
		if stored, err := (providers.Record{Inventory: inventory}).Encode(); err != nil || len(stored) > 33000 {
			t.Errorf("with %d workers the record has %d bytes (%v)", workers, len(stored), err)
		}
		if len(inventory.VMs) != want.vms || len(inventory.Parts) != want.parts || !slices.Contains(inventory.VMs, voter[0].ID) {
			t.Errorf("with %d workers it names %d VMs and %d parts, want %+v and the voter", workers, len(inventory.VMs), len(inventory.Parts), want)
		}
	}
}
