package boot

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// MemberFile tells a voter's etcd who it is and whom it joins, in etcd's own variables.
const MemberFile = "/etc/planctl/etcd.env"

// longestAddress is as long as an address gets, so that a size measured with it is never too small.
var longestAddress = netip.MustParseAddr("2001:db8f:ffff:ffff:ffff:ffff:ffff:ffff")

// An etcdMember is a node's place in a plain etcd. It is nil for any other node.
type etcdMember struct {
	plan *schema.Etcd
	// token tells this etcd from any other with the same peers.
	token string
	// peers includes the node itself.
	peers       []string
	joins       bool
	addressKind providers.Kind
}

// peerAddresses is by node. It is empty where the peers go by name.
type peerAddresses map[string]netip.Addr

func newEtcdMember(request providers.Request, node providers.Intent, addressKind providers.Kind) *etcdMember {
	if request.Cluster.Etcd == nil || len(node.Peers) == 0 {
		return nil
	}
	return &etcdMember{
		plan: request.Cluster.Etcd, token: request.Fleet + "." + request.Cluster.Name,
		peers: node.Peers, joins: node.Joins, addressKind: addressKind,
	}
}

// addressKeys returns the resources whose addresses MemberFile holds.
func (m *etcdMember) addressKeys() (keys []providers.Key) {
	if m == nil || m.plan.PeerDomain != "" {
		return nil
	}
	for _, peer := range m.peers {
		keys = append(keys, providers.Key{Kind: m.addressKind, Name: peer})
	}
	return keys
}

func (m *etcdMember) addresses(needs providers.Needs) (peerAddresses, error) {
	addresses := peerAddresses{}
	for _, key := range m.addressKeys() {
		if len(needs[key].Addresses) == 0 {
			return nil, fmt.Errorf("this site has no address for the etcd peer %s: if it lies on another, state etcd.peerDomain", key.Name)
		}
		addresses[key.Name] = needs[key].Addresses[0]
	}
	return addresses, nil
}

func (m *etcdMember) placeholders() peerAddresses {
	addresses := peerAddresses{}
	for _, key := range m.addressKeys() {
		addresses[key.Name] = longestAddress
	}
	return addresses
}

func (c Config) withMemberFile(addresses peerAddresses) Config {
	if c.member == nil {
		return c
	}
	return c.with([]schema.NodeFile{generatedFile(MemberFile, 0o644, c.member.environment(c.hostName, addresses))}, nil)
}

// environment needs no quotes, so systemd, Podman and a shell all read it alike.
func (m *etcdMember) environment(node string, addresses peerAddresses) string {
	plan, host := m.plan, m.plan.Host(node, addresses[node])
	peers := make([]string, len(m.peers))
	for i, peer := range m.peers {
		peers[i] = peer + "=" + plan.PeerURL(plan.Host(peer, addresses[peer]))
	}
	state := "new"
	if m.joins {
		state = "existing"
	}
	forPeers, forClients := plan.PeerURL(host), plan.ClientURL(host)+","+plan.ClientURL("127.0.0.1")
	if plan.PeerDomain != "" {
		// etcd binds to addresses only.
		forPeers, forClients = plan.PeerURL("0.0.0.0"), plan.ClientURL("0.0.0.0")
	}
	return fmt.Sprintf(`ETCD_NAME=%s
ETCD_INITIAL_CLUSTER=%s
ETCD_INITIAL_CLUSTER_STATE=%s
ETCD_INITIAL_CLUSTER_TOKEN=%s
ETCD_INITIAL_ADVERTISE_PEER_URLS=%s
ETCD_ADVERTISE_CLIENT_URLS=%s
ETCD_LISTEN_PEER_URLS=%s
ETCD_LISTEN_CLIENT_URLS=%s
`, node, strings.Join(peers, ","), state, m.token, plan.PeerURL(host), plan.ClientURL(host), forPeers, forClients)
}
