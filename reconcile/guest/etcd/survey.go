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
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A survey is one look at etcd, through every VM that votes or is joining.
type survey struct {
	view     planner.View
	plan     *schema.Etcd
	facts    providers.State
	contacts []*contact
	// members is empty where err says why they are unknown.
	members []*member
	err     error
}

// A member is one of etcd's, matched with its node.
type member struct {
	*pb.Member
	node string
	// contact is the VM that answered as this very member, or nil.
	contact *contact
	healthy bool
}

// isStranger reports whether another machine seems to have answered for the VM. Private
// addresses repeat from site to site, and planctl reaches only one of each. An adopted VM's
// member may have any name.
func (m *member) isStranger() bool {
	name, _, _ := strings.Cut(m.Name, ".")
	return m.contact != nil && m.contact.vm.Mark.Adopted == "" && name != "" && name != m.node
}

// A faultError will not pass until a person fixes it.
type faultError struct{ error }

func faultf(format string, args ...any) error { return faultError{fmt.Errorf(format, args...)} }

// look returns a survey whose connections are open.
func look(ctx context.Context, view planner.View) *survey {
	s := &survey{view: view, plan: view.Cluster.Etcd}
	if record := view.Home().Record; record != nil {
		s.facts = record.State
	}
	var secure *tls.Config
	if s.plan.TLS != nil {
		if secure, s.err = s.plan.TLS.Config(); s.err != nil {
			s.err = fmt.Errorf("etcd cannot be asked: %w", s.err)
			return s
		}
	}
	var asking sync.WaitGroup
	for _, vm := range view.VMs() {
		set := view.Cluster.Set(vm.Mark.Set)
		if votes := set != nil && set.Voter || s.recorded(vm.Name); !votes || vm.Phase == providers.Deleting || vm.Phase == providers.Failed {
			continue
		}
		c := &contact{vm: vm}
		s.contacts = append(s.contacts, c)
		asking.Go(func() {
			if c.err = c.connect(s.plan, secure); c.err == nil {
				c.err = c.ask(ctx)
			}
		})
	}
	asking.Wait()
	slices.SortFunc(s.contacts, func(a, b *contact) int { return strings.Compare(a.vm.Name, b.vm.Name) })
	s.members, s.err = s.conclude()
	return s
}

func (s *survey) close() {
	for _, c := range s.contacts {
		if c.client != nil {
			c.client.Close()
		}
	}
}

// conclude believes only the voters in the record, and only if they agree. Any other VM may
// have started an etcd of its own, in which all the real members would seem to be gone.
func (s *survey) conclude() ([]*member, error) {
	witnesses := slices.DeleteFunc(slices.Clone(s.contacts), func(c *contact) bool {
		return len(s.facts.Voters) > 0 && !slices.Contains(s.facts.Voters, c.vm.Name)
	})
	var source *contact
	for _, c := range witnesses {
		switch {
		case len(c.alarms()) > 0:
			return nil, faultf("etcd has an alarm (%s): fix its cause, then run etcdctl alarm disarm", strings.Join(c.alarms(), ", "))
		case c.members == nil:
		case source == nil:
			source = c
		case c.status.Header.ClusterId != source.status.Header.ClusterId:
			return nil, faultf("%s and %s run different etcd clusters: stop the one that is not the cluster's", source.vm.Name, c.vm.Name)
		}
	}
	if source == nil {
		return nil, silence(witnesses)
	}

	var members []*member
	recorded := 0
	for _, listed := range source.members {
		m := s.match(listed, source)
		if m.isStranger() {
			return nil, faultf("the etcd at the address of %s is named %s, so that address may lead to another cluster: "+
				"check the route from planctl, or start the member with ETCD_NAME=%[1]s", m.node, m.Name)
		}
		if i := slices.IndexFunc(members, func(other *member) bool { return other.node == m.node }); i >= 0 {
			return nil, faultf("etcd has the members %x and %x for %s: remove the stale one with etcdctl member remove", members[i].ID, m.ID, m.node)
		}
		if slices.Contains(s.facts.Voters, m.node) {
			recorded++
		}
		members = append(members, m)
	}
	if 2*recorded < len(s.facts.Voters) {
		return nil, faultf("the etcd on %s has only %d of the cluster's %d voters as members: add the others with etcdctl, or stop it if it is not the cluster's",
			source.vm.Name, recorded, len(s.facts.Voters))
	}
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.node, b.node) })
	return members, nil
}

// silence says why no voter has listed the members.
func silence(voters []*contact) error {
	if len(voters) == 0 {
		return errors.New("no voter has a VM")
	}
	if i := slices.IndexFunc(voters, func(c *contact) bool { return errors.Is(c.err, errNoLeader) }); i >= 0 {
		return fmt.Errorf("etcd has no quorum, as %s reaches no leader: bring the other voters back, or restore etcd from a backup", voters[i].vm.Name)
	}
	if i := slices.IndexFunc(voters, (*contact).refusedTLS); i >= 0 {
		return faultf("TLS with etcd on %s fails (%v): check etcd.tls", voters[i].vm.Name, voters[i].err)
	}
	c := voters[max(slices.IndexFunc(voters, (*contact).answered), 0)]
	return fmt.Errorf("no etcd voter answers; %s: %w", c.vm.Name, cmp.Or(c.err, errors.New("it is a learner")))
}

// match finds a member's node: the VM that answers for it, or else by its name, or else by its
// peer URL, which is all that one has that has never started.
func (s *survey) match(listed *pb.Member, source *contact) *member {
	m := &member{Member: listed}
	for _, c := range s.contacts {
		if c.answered() && c.status.Header.MemberId == m.ID && c.status.Header.ClusterId == source.status.Header.ClusterId {
			m.node, m.contact = c.vm.Name, c
			m.healthy = c.members != nil || m.IsLearner && caughtUp(c.status, source.status)
			return m
		}
	}
	if name, _, _ := strings.Cut(m.Name, "."); s.knows(name) {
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
func (s *survey) nodeAt(host string) string {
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
func (s *survey) recorded(node string) bool {
	return slices.Contains(s.facts.Voters, node) || s.facts.VoterChange != nil && s.facts.VoterChange.Node == node
}

func (s *survey) knows(node string) bool { return s.recorded(node) || s.contact(node) != nil }

func (s *survey) contact(node string) *contact {
	if i := slices.IndexFunc(s.contacts, func(c *contact) bool { return c.vm.Name == node }); i >= 0 {
		return s.contacts[i]
	}
	return nil
}

func (s *survey) member(node string) *member {
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.node == node }); i >= 0 {
		return s.members[i]
	}
	return nil
}

// peerURL is the one in the Ignition config of a VM that has an address.
func (s *survey) peerURL(vm providers.Object) string {
	return s.plan.PeerURL(s.plan.Host(vm.Name, vm.Addresses[0]))
}
