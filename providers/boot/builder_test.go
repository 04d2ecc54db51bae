package boot

import (
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func TestAVoterNeedsTheAddressesOfItsPeersOnTheSite(t *testing.T) {
	own, peer := providers.Key{Kind: "port", Name: "a"}, providers.Key{Kind: "port", Name: "b"}
	for name, c := range map[string]struct {
		etcd *schema.Etcd
		site Site
		want []providers.Key
	}{
		"by address":        {&schema.Etcd{}, Site{AddressKind: "port"}, []providers.Key{own, peer}},
		"by name":           {&schema.Etcd{PeerDomain: "example.com"}, Site{AddressKind: "port"}, []providers.Key{own}},
		"no plain etcd":     {nil, Site{AddressKind: "port"}, []providers.Key{own}},
		"unknown addresses": {&schema.Etcd{}, Site{}, []providers.Key{own}},
	} {
		set, peers := &schema.NodeSet{}, []string{"a", "b", "elsewhere"}
		request := providers.Request{
			Cluster: &schema.Cluster{Etcd: c.etcd},
			Intents: []providers.Intent{{Name: "a", Set: set, Peers: peers}, {Name: "b", Set: set, Peers: peers}},
		}
		vm := providers.Resource{Needs: []providers.Key{own}}
		NewBuilder(request, c.site).Prepare(&vm, request.Intents[0])
		equal(t, name, vm.Needs, c.want)
	}
}

func TestPrepareKeepsAnEarlierReason(t *testing.T) {
	builder := NewBuilder(providers.Request{Cluster: &schema.Cluster{}}, Site{})
	for name, c := range map[string]struct {
		base         *schema.File
		before, want Status
	}{
		"a fault":        {schema.NewFile("a.ign", []byte(" ")), Status{}, Status{Fault: "a.ign is empty"}},
		"a second fault": {schema.NewFile("a.ign", []byte(" ")), Status{Fault: "no image"}, Status{Fault: "no image"}},
		"a block":        {&schema.File{Unavailable: "no key"}, Status{}, Status{Blocked: "no key"}},
		"a second block": {&schema.File{Unavailable: "no key"}, Status{Blocked: "no room"}, Status{Blocked: "no room"}},
	} {
		vm := providers.Resource{Blocked: c.before.Blocked, Fault: c.before.Fault}
		_, size := builder.Prepare(&vm, providers.Intent{Name: "a", Set: &schema.NodeSet{Machine: schema.Machine{Ignition: c.base}}})
		equal(t, name, Status{vm.Blocked, vm.Fault, size}, c.want)
	}
}

func TestAConfigThatWasNotPreparedDoesNotRender(t *testing.T) {
	if data, err := (Config{}).Render(nil); err == nil {
		t.Errorf("it gives %v", data)
	}
}
