package kubernetes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const (
	// clockNoise is the least difference between two clocks that HTTP dates can prove.
	clockNoise = 5 * time.Second
	// rounding is by how much two times in whole seconds can be out of order.
	rounding = 2 * time.Second

	conflictTries = 5
)

func (s *inspection) readNodes(ctx context.Context) error {
	began := time.Now()
	nodes, now, err := s.listNodes(ctx)
	if err != nil {
		return err
	}
	if skew := now.Sub(s.view.Now); !now.IsZero() && skew.Abs() > clockNoise+time.Since(began) {
		s.skew = skew
	}
	s.nodes = nodes
	byHost := map[string][]*corev1.Node{}
	for i := range nodes {
		host := guest.ShortName(nodes[i].Name)
		byHost[host] = append(byHost[host], &nodes[i])
	}
	for _, vm := range s.vms {
		for _, n := range slices.Concat(byHost[guest.HostName(vm)], adoptedNodes(nodes, vm)) {
			// A VM whose host name has gained or lost a domain has two, and one of them works.
			if other := s.nodeOf[vm.ID]; s.belongs(n, vm) && (other == nil || guest.IsNodeReady(n) && !guest.IsNodeReady(other)) {
				s.nodeOf[vm.ID] = n
			}
		}
	}
	return nil
}

// createdAfter returns how long after a VM an object was created.
func (s *inspection) createdAfter(object metav1.ObjectMeta, vm providers.Object) time.Duration {
	return object.CreationTimestamp.Add(-s.skew).Sub(vm.Created)
}

// belongs reports whether a Node with a VM's name is that very VM's, and no leftover.
func (s *inspection) belongs(n *corev1.Node, vm providers.Object) bool {
	uuid, marked := n.Status.NodeInfo.SystemUUID, n.Annotations[markVM]
	// A libvirt VM's ID is a UUID, which its successors share, and after a slash what is its own.
	site, instance, _ := strings.Cut(n.Spec.ProviderID, "://")
	namesVM := site == "openstack" || site == "libvirt" && strings.Count(instance, "/") > 1
	switch {
	case vm.ID == "":
		return false
	case namesVM && marked != vm.ID && s.view.State().Kubeadm.Restore.Rebuilding():
		// A kubelet that runs on writes its UUID into whichever Node of its name the backup has brought back.
		return strings.HasSuffix(instance, "/"+vm.ID)
	case strings.EqualFold(uuid, vm.ID) || runsOnAdopted(n, vm):
		return true
	case marked != "":
		return marked == vm.ID
	case namesVM:
		return strings.HasSuffix(instance, "/"+vm.ID)
	case vm.Created.IsZero(), n.Name != guest.HostName(vm) && !looksLike(n, vm):
		return false
	case uuid != "":
		// Not every hypervisor shows a guest its ID. But the name has had no other VM since this one.
		return s.createdAfter(n.ObjectMeta, vm) > rounding
	}
	return s.createdAfter(n.ObjectMeta, vm) > -rounding
}

func (s *inspection) findHealth() {
	s.found.ProviderIDs = map[string]string{}
	for _, vm := range s.vms {
		if n := s.nodeOf[vm.ID]; n != nil && n.Spec.ProviderID != "" {
			s.found.ProviderIDs[vm.ID] = n.Spec.ProviderID
		}
		if s.silentSinceChange(vm) {
			s.found.Health[vm.ID] = planner.Health{Detail: "its kubelet has not reported since the VM changed"}
		} else if s.checks(vm) {
			s.found.Health[vm.ID] = healthOf(s.nodeOf[vm.ID])
		}
	}
}

// checks reports whether a VM's readiness is its Node's.
func (s *inspection) checks(vm providers.Object) bool {
	set := s.cluster.Set(vm.Mark.Set)
	return set != nil && set.Ready.Check == schema.CheckKubernetes
}

// silentSinceChange reports whether a Node's condition is older than its VM's last stop or, if it is drained, its last
// change. Kubernetes takes most of a minute to miss a kubelet, and a resize or a reboot can be over by then.
func (s *inspection) silentSinceChange(vm providers.Object) bool {
	n, since := s.nodeOf[vm.ID], s.view.Restarted(vm)
	if n == nil || !s.checks(vm) {
		return false
	}
	if began, draining := drainBegan(n); since.IsZero() && draining && !vm.Changed.Before(began) {
		since = vm.Changed
	}
	return s.silentSince(n, since)
}

func (s *inspection) silentSince(n *corev1.Node, t time.Time) bool {
	heartbeat := guest.ReadyCondition(n).LastHeartbeatTime
	return !heartbeat.IsZero() && heartbeat.Add(-s.skew).Before(t)
}

func healthOf(n *corev1.Node) planner.Health {
	if n == nil {
		return planner.Health{Detail: "it has not joined Kubernetes"}
	}
	if guest.IsNodeReady(n) {
		return planner.Health{Ready: true}
	}
	detail := "its Node is not Ready"
	if message := guest.ReadyCondition(n).Message; message != "" {
		detail += ": " + message
	}
	return planner.Health{Detail: detail}
}

// findLeftovers deletes the Nodes whose VM is gone. Only planctl's mark proves that a Node
// was one of its VMs'. One without it goes only if it is in the way of a name.
func (s *inspection) findLeftovers() {
	if s.view.HasSiteDown() {
		return
	}
	taken, unsure, owned := map[string]bool{}, map[string]bool{}, map[*corev1.Node]bool{}
	for _, vm := range s.vms {
		taken[vm.Name], owned[s.nodeOf[vm.ID]] = true, true
		unsure[vm.Name] = unsure[vm.Name] || vm.ID == ""
	}
	next, domains := s.nextNames(taken), s.ownDomains()
	for i := range s.nodes {
		n := &s.nodes[i]
		name, owner := n.Name, n.Annotations[markOwner]
		a := actionOn(planner.Delete, kindNode, n.ObjectMeta, "its VM is gone")
		a.Node = guest.ShortName(name)
		inTheWay := domains[domainOf(name)] && (taken[a.Node] || slices.Contains(next, a.Node))
		switch {
		case owned[n] || unsure[a.Node]:
			continue
		case owner == s.owner() || owner == "" && s.wasGivenItsName(n):
		case owner != "" || !inTheWay:
			continue
		case guest.IsNodeReady(n):
			a.Reason = "it has the name of a node, but belongs to none of the cluster's VMs"
			a.Hold = planner.ApprovalHold("the Node is Ready, so it may be another machine: check the kubeconfig, "+
				"then retire the name or approve", "delete Node", string(n.UID))
		default:
			a.Reason = "left by an earlier machine of that name"
		}
		if n.DeletionTimestamp != nil {
			a.Verb, a.Hold = planner.Report, &planner.Hold{Code: planner.HoldStuck, Message: "a finalizer keeps the Node: look at its controller"}
		}
		s.add(a)
	}
}

// wasGivenItsName reports whether a Node that is down has come from planctl's own boot data. Its VM
// may have gone before planctl saw it.
func (s *inspection) wasGivenItsName(n *corev1.Node) bool {
	named := func(set *schema.NodeSet) bool { return n.Name == s.cluster.NodeName(set, schema.NodeIndex(n.Name)) }
	return s.cluster.Kubeadm != nil && n.Spec.ProviderID != "" && !guest.IsNodeReady(n) && slices.ContainsFunc(s.cluster.Sets, named)
}

// nextNames returns those that the sets' missing nodes would get.
func (s *inspection) nextNames(taken map[string]bool) (names []string) {
	have := map[string]int{}
	for _, vm := range s.vms {
		have[vm.Mark.Set]++
	}
	for _, set := range s.cluster.Sets {
		names = append(names, s.cluster.FreeNames(set, s.view.DesiredCount(set)-have[set.Name], func(name string) bool { return taken[name] })...)
	}
	return names
}

func (s session) changeNode(ctx context.Context, a planner.Action) error {
	if a.Verb == planner.Delete {
		return ignoreGone(s.core.Nodes().Delete(ctx, a.Name, onlyUID(a.Object.ID)))
	}
	return s.label(ctx, a)
}

// editNode patches an action's Node on the strength of a fresh copy, which it reads again
// if a kubelet or a controller writes in between.
func (s session) editNode(ctx context.Context, a planner.Action, edit func(*corev1.Node)) error {
	nodes := s.core.Nodes()
	for try := 1; ; try++ {
		n, err := nodes.Get(ctx, a.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if string(n.UID) != a.Object.ID {
			return errors.New("another Node has taken its name")
		}
		patch, err := patchFor(n, edit)
		if err != nil {
			return err
		}
		_, err = nodes.Patch(ctx, a.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
	}
}
