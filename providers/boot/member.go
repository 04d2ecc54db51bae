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

// standIn is as long as an address gets, so that a size judged with it is never too small.
var standIn = netip.MustParseAddr("2001:db8f:ffff:ffff:ffff:ffff:ffff:ffff")

// A Member is a node's place in a plain etcd.
type Member struct {
	Plan *schema.Etcd
	// Token tells this etcd from any other with the same peers.
	Token string
	// Peers includes the node itself.
	Peers []string
	Joins bool
	// Addresses is by peer. It is nil until Addressed, and where the peers go by name.
	Addresses map[string]netip.Addr
}

// AsMember adds MemberFile to a voter of a cluster with a plain etcd. A provider that calls
// it makes the node wait for the addresses of AwaitedPeers, and calls Addressed before Render.
func (n Node) AsMember(request providers.Request, node providers.Intent) Node {
	if plan := request.Cluster.Etcd; plan != nil && len(node.Peers) > 0 {
		n.Member = &Member{Plan: plan, Token: request.Fleet + "." + request.Cluster.Name, Peers: node.Peers, Joins: node.Joins}
	}
	return n
}

// AwaitedPeers names the nodes whose addresses the config holds.
func (n Node) AwaitedPeers() []string {
	if n.Member == nil || n.Member.Plan.PeerDomain != "" {
		return nil
	}
	return n.Member.Peers
}

// Addressed fills in the peers' addresses, from the objects that hold them.
func (n Node) Addressed(needs providers.Needs, holder func(node string) providers.Key) (Node, error) {
	if n.AwaitedPeers() == nil {
		return n, nil
	}
	member := *n.Member
	member.Addresses = map[string]netip.Addr{}
	for _, peer := range member.Peers {
		addresses := needs[holder(peer)].Addresses
		if len(addresses) == 0 {
			return n, fmt.Errorf("this site has no address for the etcd peer %s: if it lies on another, state etcd.peerDomain", peer)
		}
		member.Addresses[peer] = addresses[0]
	}
	n.Member = &member
	return n, nil
}

func (m *Member) host(node string) string {
	if m.Addresses == nil {
		return m.Plan.Host(node, standIn)
	}
	return m.Plan.Host(node, m.Addresses[node])
}

// environment needs no quotes, so systemd, Podman and a shell all read it alike.
func (m *Member) environment(node string) []byte {
	plan, host := m.Plan, m.host(node)
	peers := make([]string, len(m.Peers))
	for i, peer := range m.Peers {
		peers[i] = peer + "=" + plan.PeerURL(m.host(peer))
	}
	state := "new"
	if m.Joins {
		state = "existing"
	}
	forPeers, forClients := plan.PeerURL(host), plan.ClientURL(host)+","+plan.ClientURL("127.0.0.1")
	if plan.PeerDomain != "" {
		// etcd binds to addresses only.
		forPeers, forClients = plan.PeerURL("0.0.0.0"), plan.ClientURL("0.0.0.0")
	}
	return fmt.Appendf(nil, `ETCD_NAME=%s
ETCD_INITIAL_CLUSTER=%s
ETCD_INITIAL_CLUSTER_STATE=%s
ETCD_INITIAL_CLUSTER_TOKEN=%s
ETCD_INITIAL_ADVERTISE_PEER_URLS=%s
ETCD_ADVERTISE_CLIENT_URLS=%s
ETCD_LISTEN_PEER_URLS=%s
ETCD_LISTEN_CLIENT_URLS=%s
`, node, strings.Join(peers, ","), state, m.Token, plan.PeerURL(host), plan.ClientURL(host), forPeers, forClients)
}
