package openstack

import (
	"errors"
	"testing"

	"github.com/planctl/planctl/providers"
)

// In gophercloud's options an empty ID can mean "remove", so one that is merely missing must not get that far.
func TestAWriteThatLacksAnIDIsRefusedUnsent(t *testing.T) {
	simulate(t, fromImage, 0, func(t *testing.T, r rig) {
		update := func(key providers.Key, spec providers.Spec) error {
			return r.Provider.Update(t.Context(), providers.Object{Key: key, ID: "some-id"}, providers.Resource{Key: key, Spec: spec}, nil, nil)
		}
		r.cloud.ResetRequests()
		_, createErr := r.Provider.Create(t.Context(), providers.Resource{Key: portKey("edge-api"), Spec: &portSpec{}}, nil)
		for what, err := range map[string]error{
			"a floating IP without a port":         update(floatingIPKey("edge-api"), &floatingIPSpec{}),
			"a router without an external network": update(routerKey("edge"), &routerSpec{}),
			"a port without a network":             createErr,
		} {
			if !errors.Is(err, providers.ErrRefused) {
				t.Errorf("%s: got %v, want a refusal", what, err)
			}
		}
		if writes := r.cloud.Writes(); len(writes) > 0 {
			t.Errorf("sent %v", writes)
		}
	})
}
