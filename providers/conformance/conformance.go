// Package conformance tests a provider against the contract in package providers.
// The same tests run against a simulation and against the real thing.
//
// Every provider runs the tests of clusters.go and records.go. One that writes each node itself
// adds those of nodes.go, keys.go and install.go, and a providers.SetManager those of sets.go.
package conformance

import (
	"slices"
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
	// Purge, if set, ends the site's removal of deleted records, which keep their names until then.
	Purge func()
}

type namedTest struct {
	name string
	run  func(*testing.T, Site)
}

var commonTests = []namedTest{
	{"Life", Life},
	{"UnknownImage", testUnknownImage},
	{"Record", testRecord},
	{"RecordRace", testRecordRace},
	{"FullRecord", testFullRecord},
}

// Run tests a provider that writes each node itself. It runs each test through within, which supplies
// the site and may set up a virtual clock. Each test uses a fleet name of its own, and removes what it makes.
func Run(t *testing.T, within func(t *testing.T, test func(*testing.T, Site))) {
	run(t, nodeTests, within)
}

// RunSetManager is Run for a provider whose Expander is a providers.SetManager.
func RunSetManager(t *testing.T, within func(t *testing.T, test func(*testing.T, Site))) {
	run(t, setTests, within)
}

func run(t *testing.T, own []namedTest, within func(t *testing.T, test func(*testing.T, Site))) {
	for _, test := range slices.Concat(commonTests, own) {
		t.Run(test.name, func(t *testing.T) { within(t, test.run) })
	}
}
