//go:build lab

package openstack

import (
	"cmp"
	"os"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/providers/conformance"
)

func labSite() conformance.Site { return testSite(labOptions()) }

func labOptions() Options {
	return Options{Env: clouds.FromFile(cmp.Or(os.Getenv("OS_CLIENT_CONFIG_FILE"), "/tmp/openstack-lab/clouds.yaml"))}
}

func TestLabConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T, test func(*testing.T, conformance.Site)) { test(t, labSite()) })
}

func TestLabCloud(t *testing.T) {
	for name, test := range cloudTests {
		t.Run(name, func(t *testing.T) { test(t, labSite()) })
	}
}

func TestLabApplicationCredential(t *testing.T) { testApplicationCredential(t, labOptions()) }

func TestLabOmittedNode(t *testing.T) { testOmittedNode(t, labOptions()) }

func TestLabEndpoints(t *testing.T) {
	for name, test := range endpointTests {
		t.Run(name, func(t *testing.T) { test(t, labSite()) })
	}
}
