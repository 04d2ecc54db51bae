package boot

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func TestMemberFile(t *testing.T) {
	port := func(node string) providers.Key { return providers.Key{Kind: "port", Name: node} }
	for name, c := range map[string]struct {
		domain string
		joins  bool
		ports  map[string]string
		want   []string
	}{
		"a founder": {ports: map[string]string{"a": "10.0.0.1", "b": "10.0.0.2"}, want: []string{
			"NAME=b\n", "CLUSTER=a=https://10.0.0.1:2380,b=https://10.0.0.2:2380\n", "STATE=new\n", "TOKEN=acme.db\n",
			"LISTEN_CLIENT_URLS=http://10.0.0.2:2379,http://127.0.0.1:2379\n",
		}},
		"joining over IPv6": {joins: true, ports: map[string]string{"a": "fd00::1", "b": "fd00::2"}, want: []string{
			"STATE=existing\n", "ADVERTISE_PEER_URLS=https://[fd00::2]:2380\n",
		}},
		"by name": {domain: "example.com", want: []string{
			"CLUSTER=a=https://a.example.com:2380,b=https://b.example.com:2380\n", "LISTEN_PEER_URLS=https://0.0.0.0:2380\n",
		}},
		"a peer elsewhere": {ports: map[string]string{"b": "10.0.0.2"}, want: []string{"no address for the etcd peer a"}},
	} {
		plan := &schema.Etcd{ClientPort: 2379, PeerPort: 2380, PeerTLS: true, PeerDomain: c.domain}
		intent := providers.Intent{Name: "b", Set: &schema.NodeSet{}, Peers: []string{"a", "b"}, Joins: c.joins}
		needs := providers.Needs{}
		for node, address := range c.ports {
			needs[port(node)] = providers.Object{Addresses: []netip.Addr{netip.MustParseAddr(address)}}
		}
		request := providers.Request{Fleet: "acme", Cluster: &schema.Cluster{Name: "db", Etcd: plan}}
		config, _ := NewBuilder(request, Site{AddressKind: "port"}).Prepare(&providers.Resource{}, intent)
		var got string
		if data, err := config.Render(needs); err != nil {
			got = err.Error()
		} else {
			got = contents(t, read(t, data.Bytes))[MemberFile]
		}
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: want %q in:\n%s", name, want, got)
			}
		}
	}
}
