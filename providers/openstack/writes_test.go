package openstack

import (
	"encoding/json"
	"errors"
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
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

// What an update leaves out stays as it is, so what is to become empty has to be sent.
func TestWhatIsEmptiedIsSent(t *testing.T) {
	check := func(body api.Body, want string) {
		t.Helper()
		built, err := body()
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(built); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	spec := &portSpec{RemoveGroups: []string{"g"}, Unpair: []netip.Addr{netip.MustParseAddr("10.0.0.5")}}
	current := port{SecurityGroups: []string{"g"}, Pairs: []ports.AddressPair{{IPAddress: "10.0.0.5"}}}
	check(spec.updateOptions(current, nil).ToPortUpdateMap, `{"port":{"allowed_address_pairs":[],"description":"","security_groups":[]}}`)

	tree := &balancerTree{
		pools:   map[string]balancerPool{"api": {octaviaItem: octaviaItem{ID: "p"}, MonitorID: "m"}},
		members: map[string][]backend{"api": {{netip.MustParseAddr("10.0.0.7"), 6443}}},
	}
	check(tree.branchWrite(branch{name: "api"}).Body, `{"members":[]}`)

	for _, d := range described {
		want := `{"description":""}`
		if d.member != "" {
			want = `{"` + d.member + `":` + want + `}`
		}
		check(d.update(new("")), want)
	}
}
