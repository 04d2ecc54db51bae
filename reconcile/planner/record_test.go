package planner

import (
	"reflect"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
)

// A change of the state that has no description would never be stored.
func TestEachFieldOfTheStateIsAReasonToWrite(t *testing.T) {
	full := providers.State{
		Kinds: []providers.Kind{"port"}, BootstrapEnded: true, Voters: []string{"a"}, NeverStarted: []string{"a"}, Formed: true,
		VoterChange: &providers.VoterChange{Op: providers.AddVoter}, Attempts: []providers.Attempt{{Count: 1}},
		Endpoint: providers.EndpointState{LBNode: true}, Protected: true, Rollouts: providers.Rollouts{Rolling: true}, TearingDown: true, TornDown: time.Unix(1, 0),
		OverBudget: "plan", Approval: &providers.Approval{}, Approvals: 1, Kubeadm: providers.Kubeadm{Initialized: true},
		Keys: providers.KeysReference{ID: "a"}, API: providers.API{Public: standInAPI}, Install: providers.Install{Complete: true},
		Requests: providers.Requests{Counts: map[string]int{"worker": 1}}, Sleep: providers.Sleep{Since: time.Unix(1, 0)},
	}
	// Adoption writes the first two, storesAddresses decides on the third, and the others go with an approval.
	elsewhere := map[string]bool{"Adopted": true, "Halted": true, "Addresses": true, "Skips": true, "Approver": true, "Used": true}
	for field := range reflect.TypeFor[providers.State]().Fields() {
		var only providers.State
		reflect.ValueOf(&only).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(full).FieldByIndex(field.Index))
		if !elsewhere[field.Name] && describeStateChange(only, providers.State{}) == "" {
			t.Errorf("%s needs a value above, and a line in describeStateChange", field.Name)
		}
	}
}
