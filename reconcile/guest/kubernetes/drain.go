package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

const forceAdvice = "to take it down all the same, add force: [%q] to the cluster"

// findDrains says what each Node still needs before its VM may go down. The planner decides
// which do go, so pods are listed only where it has begun a drain.
func (s *inspection) findDrains(ctx context.Context) {
	for _, vm := range s.vms {
		if other := s.unprovenNode(vm); other != nil {
			why := fmt.Sprintf("the Node %s is Ready, and not known to be this VM's", other.Name)
			s.found.Workloads[vm.ID] = planner.Workload{Drain: cannotDrain(vm.Name, why)}
		}
		n := s.nodeOf[vm.ID]
		if n == nil || vm.Phase == providers.Deleting {
			continue
		}
		var work planner.Workload
		began, draining := drainBegan(n)
		if draining && !s.silentSinceChange(vm) {
			work.Uncordon = []planner.Action{actionOn(planner.Delete, kindCordon, n.ObjectMeta, "the node stays")}
		}
		if !draining || !n.Spec.Unschedulable {
			work.Drain = []planner.Action{actionOn(planner.Create, kindCordon, n.ObjectMeta, "begins the drain")}
		} else if actions, err := s.newDrain(vm, n, began).actions(ctx); err != nil {
			work.Drain = cannotDrain(vm.Name, s.readFailed(err))
		} else {
			work.Drain = actions
		}
		s.found.Workloads[vm.ID] = work
	}
}

func drainBegan(n *corev1.Node) (began time.Time, draining bool) {
	began, err := time.Parse(time.RFC3339, n.Annotations[markDraining])
	return began, err == nil
}

func cannotDrain(name, why string) []planner.Action {
	return []planner.Action{report(kindDrain, name, why, planner.HoldDrain, fmt.Sprintf("it cannot be drained; "+forceAdvice, name))}
}

// A drain is what is left to do on one cordoned Node.
type drain struct {
	*inspection
	name string
	node *corev1.Node
	// dead is true when no kubelet will ever confirm that a pod has ended.
	dead, late bool
	budgets    budgets
}

func (s *inspection) newDrain(vm providers.Object, n *corev1.Node, began time.Time) *drain {
	return &drain{
		inspection: s, name: vm.Name, node: n, budgets: budgets{},
		dead: vm.Phase == providers.Stopped || guest.ReadyCondition(n).Status == corev1.ConditionUnknown,
		late: s.view.Now.Sub(began) > s.cluster.Kubernetes.DrainTimeout,
	}
}

func (d *drain) actions(ctx context.Context) (actions []planner.Action, err error) {
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", d.node.Name).String()}
	pods, _, err := kubeconfig.List[corev1.Pod](ctx, d.core.Pods(metav1.NamespaceAll).List, onNode)
	if err != nil {
		return nil, err
	}
	volumesStay := false
	for i := range pods {
		p := &pods[i]
		name := p.Namespace + "/" + p.Name
		stays, err := d.stays(ctx, p)
		switch {
		case err != nil:
			return nil, err
		case stays:
			volumesStay = volumesStay || hasClaims(p)
		case p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed:
		case p.DeletionTimestamp == nil:
			obstacle, err := d.budgets.take(ctx, d.client, p)
			if err != nil {
				return nil, err
			}
			a := actionOn(planner.Delete, kindPod, p.ObjectMeta, "ask for its eviction from "+d.name)
			a.Name = name
			if obstacle != "" {
				a = d.wait(kindPod, name, obstacle)
			}
			actions = append(actions, a)
		case !d.dead:
			actions = append(actions, d.wait(kindPod, name, "it is terminating"))
		}
	}
	if attached := d.node.Status.VolumesAttached; len(actions) == 0 && len(attached) > 0 && !d.dead && !volumesStay {
		actions = append(actions, d.wait(kindDrain, d.name, "volume "+string(attached[0].Name)+" is still attached"))
	}
	return actions, nil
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
func (d *drain) stays(ctx context.Context, p *corev1.Pod) (bool, error) {
	if _, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return true, nil
	}
	for _, owner := range p.OwnerReferences {
		if owner.Kind == "DaemonSet" {
			_, err := d.apps.DaemonSets(p.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
			if !apierrors.IsNotFound(err) {
				return true, err
			}
		}
	}
	return false, nil
}

func hasClaims(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// changeCordon marks the cordon as planctl's in the write that sets it, and lifts no other.
func (s session) changeCordon(ctx context.Context, a planner.Action) error {
	return s.editNode(ctx, a, func(n *corev1.Node) {
		ours := n.Annotations[markCordoned] != ""
		delete(n.Annotations, markDraining)
		delete(n.Annotations, markCordoned)
		if a.Verb == planner.Delete {
			n.Spec.Unschedulable = n.Spec.Unschedulable && !ours
			return
		}
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, markDraining, s.view.Now.UTC().Format(time.RFC3339))
		if ours || !n.Spec.Unschedulable {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, markCordoned, "true")
		}
		n.Spec.Unschedulable = true
	})
}

func (s session) evict(ctx context.Context, a planner.Action) error {
	namespace, name, _ := strings.Cut(a.Name, "/")
	err := s.core.Pods(namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name},
		DeleteOptions: new(onlyUID(a.Object.ID)),
	})
	if apierrors.IsTooManyRequests(err) {
		return nil // Another drain has used up its budget, which the next inspection names.
	}
	return ignoreGone(err)
}
