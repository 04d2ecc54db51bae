package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An inspection is one look at etcd, through every VM that votes or is joining.
type inspection struct {
	view planner.View
	plan *schema.Etcd
	// tunnel is nil where the members are dialled directly.
	tunnel *Tunnel
	state  providers.State
	conns  []*conn
	// members is empty where err says why they are unknown.
	members []*member
	err     error
}

// A member is one of etcd's, matched with its node.
type member struct {
	*pb.Member
	node string
	// conn is the VM that answered as this very member, or nil.
	conn    *conn
	healthy bool
}

// isForeign reports whether another machine seems to have answered for the VM. Private
// addresses repeat from site to site, and planctl reaches only one of each. An adopted VM's
// member may have any name.
func (m *member) isForeign() bool {
	name := guest.ShortName(m.Name)
	return m.conn != nil && m.conn.vm.Mark.Adopted == "" && name != "" && name != m.node
}

// A permanentError will not pass until a person fixes it.
type permanentError struct{ error }

func permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

// inspect returns an inspection whose connections are open.
func inspect(ctx context.Context, view planner.View, tunnel *Tunnel) *inspection {
	s := inspectDespiteAlarms(ctx, view, tunnel)
	if alarms := s.alarms(); len(alarms) > 0 {
		s.members, s.err = nil, permanentf("etcd has an alarm (%s): fix its cause, then run etcdctl alarm disarm", strings.Join(alarms, ", "))
	}
	return s
}

func inspectDespiteAlarms(ctx context.Context, view planner.View, tunnel *Tunnel) *inspection {
	s := &inspection{view: view, plan: view.Cluster.Etcd, tunnel: tunnel, state: view.State()}
	if tunnel != nil {
		s.plan = &schema.Etcd{} // All that it would say is for dialling and adding.
	}
	var tlsConfig *tls.Config
	if s.plan.TLS != nil {
		tlsConfig, s.err = s.plan.TLS.Config()
		if s.err != nil {
			s.err = fmt.Errorf("etcd cannot be asked: %w", s.err)
			return s
		}
	}
	var queries sync.WaitGroup
	for _, vm := range view.VMs() {
		set := view.Cluster.Set(vm.Mark.Set)
		votes := set != nil && set.Voter || s.recorded(vm.Name)
		if !votes || vm.Phase == providers.Deleting || vm.Phase == providers.Failed {
			continue
		}
		c := &conn{vm: vm}
		s.conns = append(s.conns, c)
		queries.Go(func() {
			c.err = c.connect(s.plan, tlsConfig, tunnel)
			if c.err == nil {
				c.err = c.query(ctx, answerLimit+tunnel.delay())
			}
		})
	}
	queries.Wait()
	slices.SortFunc(s.conns, func(a, b *conn) int { return strings.Compare(a.vm.Name, b.vm.Name) })
	s.members, s.err = s.listMembers()
	return s
}

func (s *inspection) close() {
	for _, c := range s.conns {
		if c.client != nil {
			c.client.Close()
		}
	}
}

// voters returns those in the record. Any other VM may have started an etcd of its own, in which
// all the real members would seem to be gone.
func (s *inspection) voters() []*conn {
	return slices.DeleteFunc(slices.Clone(s.conns), func(c *conn) bool {
		return len(s.state.Voters) > 0 && !slices.Contains(s.state.Voters, c.vm.Name)
	})
}

// alarms returns those that the first voter with any tells of.
func (s *inspection) alarms() []string {
	for _, c := range s.voters() {
		if alarms := c.alarms(); len(alarms) > 0 {
			return alarms
		}
	}
	return nil
}

// listMembers believes only the voters, and only if they agree.
func (s *inspection) listMembers() ([]*member, error) {
	voters := s.voters()
	var source *conn
	for _, c := range voters {
		switch {
		case c.members == nil:
		case source == nil:
			source = c
		case c.status.Header.ClusterId != source.status.Header.ClusterId:
			return nil, permanentf("%s and %s run different etcd clusters: stop the one that is not the cluster's", source.vm.Name, c.vm.Name)
		}
	}
	if source == nil {
		return nil, s.whyNoMembers(voters)
	}

	var members []*member
	recorded := 0
	for _, listed := range source.members {
		m := s.match(listed, source)
		if m.isForeign() {
			return nil, permanentf("the etcd at the address of %s is named %s, so that address may lead to another cluster: "+
				"check the route from planctl, or start the member with ETCD_NAME=%[1]s", m.node, m.Name)
		}
		if i := slices.IndexFunc(members, func(other *member) bool { return other.node == m.node }); i >= 0 {
			return nil, permanentf("etcd has the members %x and %x for %s: remove the stale one with etcdctl member remove", members[i].ID, m.ID, m.node)
		}
		if slices.Contains(s.state.Voters, m.node) {
			recorded++
		}
		members = append(members, m)
	}
	if 2*recorded < len(s.state.Voters) {
		return nil, permanentf("the etcd on %s has only %d of the cluster's %d voters as members: add the others with etcdctl, or stop it if it is not the cluster's",
			source.vm.Name, recorded, len(s.state.Voters))
	}
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.node, b.node) })
	return members, nil
}

// whyNoMembers says why no voter has listed the members.
func (s *inspection) whyNoMembers(voters []*conn) error {
	if len(voters) == 0 {
		return errors.New("no voter has a VM")
	}
	if i := slices.IndexFunc(voters, func(c *conn) bool { return errors.Is(c.err, errNoLeader) }); i >= 0 {
		return fmt.Errorf("etcd has no quorum, as %s reaches no leader: bring the other voters back, or restore etcd from a backup; %s",
			voters[i].vm.Name, schema.RecoveryGuide)
	}
	if i := slices.IndexFunc(voters, (*conn).refusedTLS); i >= 0 && s.tunnel == nil {
		return permanentf("TLS with etcd on %s fails (%v): check etcd.tls", voters[i].vm.Name, voters[i].err)
	}
	c := voters[max(slices.IndexFunc(voters, (*conn).answered), 0)]
	return fmt.Errorf("no etcd voter answers; %s: %w", c.vm.Name, cmp.Or(c.err, errors.New("it is a learner")))
}

// match finds a member's node: the VM that answers for it, or else by its name, or else by its
// peer URL, which is all that one has that has never started.
func (s *inspection) match(listed *pb.Member, source *conn) *member {
	m := &member{Member: listed}
	for _, c := range s.conns {
		if c.answered() && c.status.Header.MemberId == m.ID && c.status.Header.ClusterId == source.status.Header.ClusterId {
			m.node, m.conn = c.vm.Name, c
			m.healthy = c.members != nil || m.IsLearner && caughtUp(c.status, source.status)
			return m
		}
	}
	if name := guest.ShortName(m.Name); s.knows(name) {
		m.node = name
		return m
	}
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil && m.node == "" {
			m.node = s.nodeAt(parsed.Hostname())
		}
	}
	m.node = cmp.Or(m.node, m.Name, strconv.FormatUint(m.ID, 16))
	return m
}

// caughtUp is etcd's own rule for a promotion: nine tenths of the log.
func caughtUp(learner, voter *pb.StatusResponse) bool {
	return learner.Leader != 0 && 10*learner.RaftAppliedIndex >= 9*voter.RaftIndex
}

// nodeAt also looks at ports and reservations, as they outlast a VM that has vanished.
func (s *inspection) nodeAt(host string) string {
	if name, inDomain := strings.CutSuffix(host, "."+s.plan.PeerDomain); inDomain && s.knows(name) {
		return name
	}
	address, _ := netip.ParseAddr(host)
	for _, site := range s.view.Sites {
		for _, object := range site.Objects {
			if s.knows(object.Mark.Node) && slices.Contains(object.Addresses, address) {
				return object.Mark.Node
			}
		}
	}
	return ""
}

// recorded reports whether the record has a node as a voter, or as one that is changing.
func (s *inspection) recorded(node string) bool {
	return slices.Contains(s.state.Voters, node) || s.state.VoterChange != nil && s.state.VoterChange.Node == node
}

func (s *inspection) knows(node string) bool { return s.recorded(node) || s.conn(node) != nil }

func (s *inspection) conn(node string) *conn {
	if i := slices.IndexFunc(s.conns, func(c *conn) bool { return c.vm.Name == node }); i >= 0 {
		return s.conns[i]
	}
	return nil
}

func (s *inspection) member(node string) *member {
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.node == node }); i >= 0 {
		return s.members[i]
	}
	return nil
}

// peerURL is the one in the boot data of a VM that has an address.
func (s *inspection) peerURL(vm providers.Object) string {
	return s.plan.PeerURL(s.plan.Host(vm.Name, vm.Addresses[0]))
}
