package openshift

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// OpenShift's operator adds and promotes a member for each control plane Node whose etcd waits for
// one, be it a new node or one just removed. Without the Machine API it removes none, so planctl
// does, as the manual has a person do: with etcdctl in an etcd pod.

// A member is as etcdctl lists it. One that has never started has no name.
type member struct {
	ID        uint64
	Name      string
	PeerURLs  []string
	IsLearner bool

	node string
	// endpoint is where it answered, if it is healthy.
	endpoint string
	leads    bool
}

func (m member) healthy() bool { return m.endpoint != "" }
func (m member) hexID() string { return strconv.FormatUint(m.ID, 16) }

func (m member) peerAddresses() (addresses []netip.Addr) {
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil {
			address, _ := netip.ParseAddr(parsed.Hostname())
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// belongsTo reports whether the member is one that the operator has added, or would, for a Node.
func (m member) belongsTo(node corev1.Node) bool {
	return m.Name == node.Name || slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
		address, err := netip.ParseAddr(a.Address)
		return err == nil && slices.Contains(m.peerAddresses(), address)
	})
}

func (s session) inspectEtcd(ctx context.Context, nodes []corev1.Node) (found planner.GuestState) {
	operator, err := s.readOperator(ctx)
	if apierrors.IsNotFound(err) {
		return found
	}
	etcd := &planner.Etcd{SelfManaged: true, Err: err}
	found.Etcd = etcd
	if err != nil {
		return found
	}
	_, members, err := s.members(ctx, "")
	if err == nil {
		found.Actions, err = s.staleSecrets(ctx, members, nodes)
	}
	etcd.Err = err
	for _, m := range members {
		stray := m.IsLearner && !m.healthy() && !slices.ContainsFunc(nodes, m.belongsTo)
		etcd.Members = append(etcd.Members, planner.Member{Node: m.node, Learner: m.IsLearner, Healthy: m.healthy(), Stray: stray})
	}
	for _, n := range operator.Status.NodeStatuses {
		if latest := operator.Status.LatestAvailableRevision; n.CurrentRevision != latest {
			etcd.Settling = fmt.Sprintf("etcd's revision %d has not reached %s", latest, n.NodeName)
		}
	}
	s.findGuard(operator, members, &found)
	return found
}

// members asks etcd itself, through a pod that is not on the node to avoid. It fails without a quorum.
func (s session) members(ctx context.Context, avoid string) (etcdctl, []member, error) {
	ctl, err := s.findEtcdctl(ctx, avoid)
	if err != nil {
		return ctl, nil, err
	}
	var listed struct{ Members []member }
	if err := ctl.read(ctx, &listed, "member", "list"); err != nil {
		return ctl, nil, err
	}
	var answers []struct {
		Endpoint string
		Status   struct {
			Header struct {
				ID uint64 `json:"member_id"`
			}
			Leader uint64
			Errors []string
		}
	}
	if err := ctl.read(ctx, &answers, "endpoint", "status", "--cluster"); err != nil {
		return ctl, nil, err
	}
	members := listed.Members
	for i := range members {
		m := &members[i]
		m.node = s.nodeName(*m)
		for _, a := range answers {
			if a.Status.Header.ID == m.ID && a.Status.Leader != 0 && len(a.Status.Errors) == 0 {
				m.endpoint, m.leads = a.Endpoint, a.Status.Leader == m.ID
			}
		}
	}
	if voters, healthy := countVoters(members); healthy <= voters/2 {
		return ctl, nil, fmt.Errorf("quorum is lost, with %d of %d voters healthy: bring them back, or restore etcd from a backup; %s", healthy, voters, schema.RecoveryGuide)
	}
	return ctl, members, nil
}

func countVoters(members []member) (voters, healthy int) {
	for _, m := range members {
		if !m.IsLearner {
			voters++
			if m.healthy() {
				healthy++
			}
		}
	}
	return voters, healthy
}

func (s session) nodeName(m member) string {
	if m.Name != "" {
		return s.nodeCalled(guest.ShortName(m.Name))
	}
	vms := s.view.VMs()
	for _, address := range m.peerAddresses() {
		if i := slices.IndexFunc(vms, func(vm providers.Object) bool { return slices.Contains(vm.Addresses, address) }); i >= 0 {
			return vms[i].Name
		}
	}
	return m.hexID()
}

// nodeCalled returns the node of the voter that has, or had, a host name.
func (s session) nodeCalled(host string) string {
	for vmName, node := range s.view.State().Adopted {
		if guest.ShortName(strings.ToLower(vmName)) == host {
			return node
		}
	}
	return host
}
