package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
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

func (s *survey) readNodes(ctx context.Context) error {
	began := time.Now()
	nodes, now, err := list[node](ctx, s.client, request{path: nodesPath})
	if err != nil {
		return err
	}
	if skew := now.Sub(s.view.Now); !now.IsZero() && skew.Abs() > clockNoise+time.Since(began) {
		s.skew = skew
	}
	s.nodes = nodes
	byHost := map[string][]*node{}
	for i := range nodes {
		host := hostOf(nodes[i].Metadata.Name)
		byHost[host] = append(byHost[host], &nodes[i])
	}
	for _, vm := range s.vms {
		for _, n := range slices.Concat(byHost[hostName(vm)], adoptedNodes(nodes, vm)) {
			// A VM whose host name has gained or lost a domain has two, and one of them works.
			if other := s.nodeOf[vm.ID]; s.belongs(n, vm) && (other == nil || n.ready() && !other.ready()) {
				s.nodeOf[vm.ID] = n
			}
		}
	}
	return nil
}

// hostOf returns a Node's name without the domain that a cloud may add.
func hostOf(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return host
}

// sinceBirth returns how long after a VM an object was created.
func (s *survey) sinceBirth(object metadata, vm providers.Object) time.Duration {
	return object.CreationTimestamp.Add(-s.skew).Sub(vm.Created)
}

// belongs reports whether a Node with a VM's name is that very VM's, and no leftover.
func (s *survey) belongs(n *node, vm providers.Object) bool {
	uuid, marked := n.Status.NodeInfo.SystemUUID, n.Metadata.Annotations[markVM]
	instance, onNova := strings.CutPrefix(n.Spec.ProviderID, "openstack://")
	switch {
	case vm.ID == "":
		return false
	case strings.EqualFold(uuid, vm.ID) || runsOnAdopted(n, vm):
		return true
	case marked != "":
		return marked == vm.ID
	case onNova:
		return strings.HasSuffix(instance, "/"+vm.ID)
	case n.Metadata.Name != hostName(vm) || vm.Created.IsZero():
		return false
	case uuid != "":
		// Not every hypervisor shows a guest its ID. But the name has had no other VM since this one.
		return s.sinceBirth(n.Metadata, vm) > rounding
	}
	return s.sinceBirth(n.Metadata, vm) > -rounding
}

func (s *survey) findHealth() {
	for _, vm := range s.vms {
		if s.silentSinceResize(vm) {
			s.found.Health[vm.ID] = planner.Health{Detail: "its kubelet has not reported since the VM changed"}
		} else if s.checks(vm) {
			s.found.Health[vm.ID] = healthOf(s.nodeOf[vm.ID])
		}
	}
}

// checks reports whether a VM's readiness is its Node's.
func (s *survey) checks(vm providers.Object) bool {
	set := s.cluster.Set(vm.Mark.Set)
	return set != nil && set.Ready.Check == schema.CheckKubernetes
}

// silentSinceResize reports whether a drained Node's condition is older than the last change
// of its VM. Kubernetes takes most of a minute to miss a kubelet, and a resize can be over by then.
func (s *survey) silentSinceResize(vm providers.Object) bool {
	n := s.nodeOf[vm.ID]
	if n == nil || !s.checks(vm) {
		return false
	}
	if began, draining := n.drainBegan(); !draining || vm.Changed.Before(began) {
		return false
	}
	for _, c := range n.Status.Conditions {
		if c.Type == "Ready" && !c.LastHeartbeatTime.IsZero() {
			return c.LastHeartbeatTime.Add(-s.skew).Before(vm.Changed)
		}
	}
	return false
}

func healthOf(n *node) planner.Health {
	if n == nil {
		return planner.Health{Detail: "it has not joined Kubernetes"}
	}
	if n.ready() {
		return planner.Health{Ready: true}
	}
	detail := "its Node is not Ready"
	for _, c := range n.Status.Conditions {
		if c.Type == "Ready" && c.Message != "" {
			detail += ": " + c.Message
		}
	}
	return planner.Health{Detail: detail}
}

// findLeftovers deletes the Nodes whose VM is gone. Only planctl's mark proves that a Node
// was one of its VMs'. One without it goes only if it is in the way of a name.
func (s *survey) findLeftovers() {
	if slices.ContainsFunc(s.view.Sites, func(site planner.SiteView) bool { return site.Down }) {
		return
	}
	taken, unsure, owned := map[string]bool{}, map[string]bool{}, map[*node]bool{}
	for _, vm := range s.vms {
		taken[vm.Name], owned[s.nodeOf[vm.ID]] = true, true
		unsure[vm.Name] = unsure[vm.Name] || vm.ID == ""
	}
	next := s.nextNames(taken)
	for i := range s.nodes {
		n := &s.nodes[i]
		name, owner := n.Metadata.Name, n.Metadata.Annotations[markOwner]
		step := actionOn(planner.Delete, kindNode, n.Metadata, "its VM is gone")
		step.Node = hostOf(name)
		switch {
		case owned[n] || unsure[step.Node]:
			continue
		case owner == s.owner():
		case owner != "" || !taken[name] && !slices.Contains(next, name):
			continue
		case n.ready():
			step.Reason = "it has the name of a node, but belongs to none of the cluster's VMs"
			step.Hold = planner.ApprovalHold("the Node is Ready, so it may be another machine: check the kubeconfig, "+
				"then retire the name or approve", "delete Node", n.Metadata.UID)
		default:
			step.Reason = "left by an earlier machine of that name"
		}
		if !n.Metadata.DeletionTimestamp.IsZero() {
			step.Verb, step.Hold = planner.Report, &planner.Hold{Code: planner.HoldStuck, Message: "a finalizer keeps the Node: look at its controller"}
		}
		s.step(step)
	}
}

// nextNames returns those that the sets' missing nodes would get.
func (s *survey) nextNames(taken map[string]bool) (names []string) {
	have := map[string]int{}
	for _, vm := range s.vms {
		have[vm.Mark.Set]++
	}
	for _, set := range s.cluster.Sets {
		names = append(names, s.cluster.FreeNames(set, set.Replicas-have[set.Name], func(name string) bool { return taken[name] })...)
	}
	return names
}

func (s session) changeNode(ctx context.Context, a planner.Action) error {
	if a.Verb == planner.Delete {
		return s.remove(ctx, nodesPath+"/"+a.Name, a.Object.ID)
	}
	return s.label(ctx, a)
}

// editNode patches an action's Node on the strength of a fresh copy, which it reads again
// if a kubelet or a controller writes in between.
func (s session) editNode(ctx context.Context, a planner.Action, edit func(*node) (meta, spec doc)) (err error) {
	path := nodesPath + "/" + a.Name
	for range conflictTries {
		var n node
		if n, err = get[node](ctx, s.client, path); err != nil {
			return err
		}
		if n.Metadata.UID != a.Object.ID {
			return errors.New("another Node has taken its name")
		}
		meta, spec := edit(&n)
		meta["resourceVersion"] = n.Metadata.ResourceVersion
		if err = s.patch(ctx, path, doc{"metadata": meta, "spec": spec}); statusOf(err) != http.StatusConflict {
			break
		}
	}
	return err
}
