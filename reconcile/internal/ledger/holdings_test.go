package ledger

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func TestTheLargestClusterLeavesRoomInItsRecordAndNamesItsVoters(t *testing.T) {
	vm := func(role schema.Role, index int) providers.Object {
		name := fmt.Sprintf("edge-%s-%d", role, index)
		return providers.Object{Key: providers.Key{Kind: providers.KindNode, Name: name}, ID: uuid.NewString(), Mark: providers.Mark{Node: name, Role: role}}
	}
	var objects []providers.Object
	for i := range 5000 {
		objects = append(objects, vm(schema.RoleWorker, i))
	}
	voter := vm(schema.RoleCtlplane, 0)
	holdings := Holdings(append(objects, voter))
	stored, err := providers.Record{Holdings: holdings}.Encode()
	if named := slices.Contains(holdings.VMs, voter.ID); err != nil || len(stored) > 65535/3 || !named {
		t.Errorf("the record has %d bytes (%v), and whether it names the voter is %t", len(stored), err, named)
	}
}
