//go:build lab

package openstack

import "testing"

func TestLabNetworking(t *testing.T) {
	for name, test := range networkingTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, labSite())
		})
	}
}
