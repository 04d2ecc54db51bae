package openshift

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

// OpenShift's operator adds and promotes the member of a new control plane node. Without the
// Machine API it removes none, so planctl does, as the manual has a person do: with etcdctl
// in an etcd pod.

// removeLimit bounds the removal of a member, as an exec has no limit of its own.
const removeLimit = time.Minute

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

func (s session) inspectEtcd(ctx context.Context, nodes []string) (found planner.GuestState) {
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
		etcd.Members = append(etcd.Members, planner.Member{Node: m.node, Learner: m.IsLearner, Healthy: m.healthy()})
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
		return ctl, nil, fmt.Errorf("quorum is lost, with %d of %d voters healthy: bring them back, or restore etcd from a backup", healthy, voters)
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
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil {
			address, _ := netip.ParseAddr(parsed.Hostname())
			vms := s.view.VMs()
			if i := slices.IndexFunc(vms, func(vm providers.Object) bool { return slices.Contains(vm.Addresses, address) }); i >= 0 {
				return vms[i].Name
			}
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

// removeMember looks at etcd once more, as the plan behind it is some seconds old.
func (s session) removeMember(ctx context.Context, a planner.Action) error {
	if a.Verb != planner.Delete {
		return errors.New("OpenShift adds and promotes members itself")
	}
	ctx, cancel := context.WithTimeout(ctx, removeLimit)
	defer cancel()
	ctl, members, err := s.members(ctx, a.Name)
	i := slices.IndexFunc(members, func(m member) bool { return m.node == a.Name })
	if err != nil || i < 0 {
		return err
	}
	leaving, rest := members[i], slices.Delete(slices.Clone(members), i, i+1)
	if voters, healthy := countVoters(rest); healthy < voters && !leaving.IsLearner || voters == 0 {
		return fmt.Errorf("only %d of the other %d voters are healthy", healthy, voters)
	}
	successor := rest[slices.IndexFunc(rest, func(m member) bool { return !m.IsLearner && m.healthy() })]
	if leaving.leads {
		if err := ctl.runAt(ctx, leaving.endpoint, "move-leader", successor.hexID()); err != nil {
			return err
		}
	}
	return ctl.runAt(ctx, successor.endpoint, "member", "remove", leaving.hexID())
}
