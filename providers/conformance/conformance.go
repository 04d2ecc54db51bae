// Package conformance tests a provider against the contract in package providers.
// The same tests run against a simulation and against the real thing.
package conformance

import (
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Site is a place to run the tests, and what they may ask of it.
type Site struct {
	// Connect returns a provider that shares no memory with earlier ones.
	Connect func() (providers.Provider, error)
	Network schema.Network
	// Plan, if set, adds to each cluster's plan.
	Plan func(*schema.Cluster)
	// Machines are the sorts of machine to try, by a name for the test. Their Inputs are filled in.
	Machines map[string]schema.Machine
	// Enlarge changes a machine's size, or is nil if the provider cannot resize.
	Enlarge func(*schema.Machine)
	// OtherImage exists and is no machine's image.
	OtherImage string
}

// Run runs each test through within, which supplies the site and may set up a virtual clock.
// Each test uses a fleet name of its own, and removes what it makes.
func Run(t *testing.T, within func(t *testing.T, test func(*testing.T, Site))) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Site)
	}{
		{"Life", Life},
		{"VanishedNode", testVanishedNode},
		{"Drift", testDrift},
		{"Resize", testResize},
		{"UnknownImage", testUnknownImage},
		{"Fleets", testFleets},
		{"Record", testRecord},
		{"RecordRace", testRecordRace},
	} {
		t.Run(test.name, func(t *testing.T) { within(t, test.run) })
	}
}
