package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

const forceAdvice = "to take it down all the same, add force: [%q] to the cluster"

// findDrains says what each Node still needs before its VM may go down. The planner decides
// which do go, so pods are listed only where it has begun a drain.
func (s *survey) findDrains(ctx context.Context) {
	for _, vm := range s.vms {
		if other := s.namesake(vm); other != nil {
			why := fmt.Sprintf("the Node %s is Ready, and not known to be this VM's", other.Metadata.Name)
			s.found.Workloads[vm.ID] = planner.Workload{Drain: cannotDrain(vm.Name, why)}
		}
		n := s.nodeOf[vm.ID]
		if n == nil || vm.Phase == providers.Deleting {
			continue
		}
		var work planner.Workload
		var err error
		began, draining := n.drainBegan()
		if draining && !s.silentSinceResize(vm) {
			work.Uncordon = []planner.Action{actionOn(planner.Delete, kindCordon, n.Metadata, "the node stays")}
		}
		if !draining || !n.Spec.Unschedulable {
			work.Drain = []planner.Action{actionOn(planner.Create, kindCordon, n.Metadata, "begins the drain")}
		} else if work.Drain, err = s.newDrain(vm, n, began).steps(ctx); err != nil {
			work.Drain = cannotDrain(vm.Name, s.failed(err))
		}
		s.found.Workloads[vm.ID] = work
	}
}

func (n *node) drainBegan() (began time.Time, draining bool) {
	began, err := time.Parse(time.RFC3339, n.Metadata.Annotations[markDraining])
	return began, err == nil
}

func cannotDrain(name, why string) []planner.Action {
	return []planner.Action{report(kindDrain, name, why, planner.HoldDrain, fmt.Sprintf("it cannot be drained; "+forceAdvice, name))}
}

// A drain is what is left to do on one cordoned Node.
type drain struct {
	*survey
	name string
	node *node
	// dead is true when no kubelet will ever confirm that a pod has ended.
	dead, late bool
	budgets    budgets
}

func (s *survey) newDrain(vm providers.Object, n *node, began time.Time) *drain {
	return &drain{
		survey: s, name: vm.Name, node: n, budgets: budgets{},
		dead: vm.Phase == providers.Stopped || n.Status.Conditions.status("Ready") == "Unknown",
		late: s.view.Now.Sub(began) > s.cluster.Kubernetes.DrainTimeout,
	}
}

func (d *drain) steps(ctx context.Context) (steps []planner.Action, err error) {
	onNode := url.Values{"fieldSelector": {"spec.nodeName=" + d.node.Metadata.Name}}
	pods, _, err := list[pod](ctx, d.client, request{path: "/api/v1/pods", query: onNode})
	if err != nil {
		return nil, err
	}
	volumesStay := false
	for _, p := range pods {
		name := p.Metadata.Namespace + "/" + p.Metadata.Name
		stays, err := d.stays(ctx, p)
		switch {
		case err != nil:
			return nil, err
		case stays:
			volumesStay = volumesStay || p.hasClaims()
		case p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		case p.Metadata.DeletionTimestamp.IsZero():
			obstacle, err := d.budgets.take(ctx, d.client, p)
			if err != nil {
				return nil, err
			}
			step := actionOn(planner.Delete, kindPod, p.Metadata, "ask for its eviction from "+d.name)
			if step.Name = name; obstacle != "" {
				step = d.wait(kindPod, name, obstacle)
			}
			steps = append(steps, step)
		case !d.dead:
			steps = append(steps, d.wait(kindPod, name, "it is terminating"))
		}
	}
	if attached := d.node.Status.VolumesAttached; len(steps) == 0 && len(attached) > 0 && !d.dead && !volumesStay {
		steps = append(steps, d.wait(kindDrain, d.name, "volume "+attached[0].Name+" is still attached"))
	}
	return steps, nil
}

// wait turns into a hold after the timeout. Either ends when its cause does.
func (d *drain) wait(kind providers.Kind, name, reason string) planner.Action {
	if !d.late {
		return action(planner.Wait, kind, name, reason)
	}
	return report(kind, name, reason, planner.HoldDrain, fmt.Sprintf("the drain has taken over %s, at %s %s: %s; "+forceAdvice,
		d.cluster.Kubernetes.DrainTimeout, kind, name, reason, d.name))
}

// stays reports whether a pod would only come back: a static one, or that of a DaemonSet that exists.
func (d *drain) stays(ctx context.Context, p pod) (bool, error) {
	if _, mirror := p.Metadata.Annotations["kubernetes.io/config.mirror"]; mirror {
		return true, nil
	}
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Kind == "DaemonSet" {
			err := d.send(ctx, request{path: "/apis/apps/v1/namespaces/" + p.Metadata.Namespace + "/daemonsets/" + owner.Name})
			if !notFound(err) {
				return true, err
			}
		}
	}
	return false, nil
}

func (p pod) hasClaims() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v podVolume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// changeCordon marks the cordon as planctl's in the write that sets it, and lifts no other.
func (s session) changeCordon(ctx context.Context, a planner.Action) error {
	return s.editNode(ctx, a, func(n *node) (meta, spec doc) {
		marks := doc{markDraining: nil, markCordoned: nil}
		ours := n.Metadata.Annotations[markCordoned] != ""
		if a.Verb == planner.Delete {
			return doc{"annotations": marks}, doc{"unschedulable": n.Spec.Unschedulable && !ours}
		}
		marks[markDraining] = s.view.Now.UTC().Format(time.RFC3339)
		if ours || !n.Spec.Unschedulable {
			marks[markCordoned] = "true"
		}
		return doc{"annotations": marks}, doc{"unschedulable": true}
	})
}

func (s session) evict(ctx context.Context, a planner.Action) error {
	namespace, name, _ := strings.Cut(a.Name, "/")
	err := s.send(ctx, request{method: http.MethodPost, path: namespaced(namespace, "pods/"+name+"/eviction"), body: doc{
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": doc{"namespace": namespace, "name": name},
		"deleteOptions": doc{"preconditions": doc{"uid": a.Object.ID}},
	}})
	switch statusOf(err) {
	case http.StatusNotFound, http.StatusConflict:
		return nil
	case http.StatusTooManyRequests:
		return nil // Another drain has used up its budget, which the next inspection names.
	}
	return err
}
