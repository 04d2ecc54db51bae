package kubernetes

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// The cluster keeps a receipt for each entry of postInstall, with a hash of each object. That
// makes the diff one read, and leaves the objects to their controllers until Git changes.
// The receipts are in a Secret, as the hash of a short secret gives it away.

const (
	receiptsName = "planctl-post-install"
	// maxNamed is the most objects that a reason names.
	maxNamed = 4
)

// A receipt holds the hash of each object that was applied, by its kind and name.
type receipt map[string]string

func shortHash(content []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(content)) }

func receiptOf(manifest schema.Manifest) receipt {
	r := receipt{}
	for _, object := range manifest.Objects {
		content, _ := object.Content.Bytes()
		// Two API groups can have a kind of the same name.
		r[object.String()] += shortHash(content)
	}
	return r
}

func (s session) receiptKey(manifest schema.Manifest) string {
	return shortHash([]byte(s.owner() + "/" + manifest.Path))
}

func (s *inspection) findManifests(ctx context.Context) {
	if len(s.cluster.Kubernetes.PostInstall) == 0 {
		return
	}
	var stored map[string][]byte
	secret, err := s.core.Secrets(metav1.NamespaceSystem).Get(ctx, receiptsName, metav1.GetOptions{})
	if err == nil {
		stored = secret.Data
	} else if !apierrors.IsNotFound(err) {
		s.uncheckedManifests(s.readFailed(err))
		return
	}
	s.installed = len(stored) > 0
	if first := s.cluster.Kubernetes.PostInstall[0]; first.PodNetwork && stored[s.receiptKey(first)] != nil {
		s.installed = len(stored) > 1
	}
	for _, manifest := range s.cluster.Kubernetes.PostInstall {
		var old receipt
		_ = json.Unmarshal(stored[s.receiptKey(manifest)], &old) // Without one, it is applied.
		switch next := receiptOf(manifest); {
		case manifest.Unavailable != "":
			s.manifests = append(s.manifests, report(kindManifest, manifest.Path, "cannot be read", planner.HoldBlocked, manifest.Unavailable))
		case old == nil:
			s.manifests = append(s.manifests, action(planner.Create, kindManifest, manifest.Path, describe(old, next)))
		case !maps.Equal(old, next):
			s.manifests = append(s.manifests, action(planner.Update, kindManifest, manifest.Path, describe(old, next)))
		}
	}
}

func (s *inspection) uncheckedManifests(why string) {
	for _, manifest := range s.cluster.Kubernetes.PostInstall {
		a := s.unchecked(kindManifest, manifest.Path, why)
		if manifest.PodNetwork && a.Verb == planner.Create {
			a.Hold.Message = "waits until the API answers"
		}
		s.add(a)
	}
}

func describe(old, next receipt) string {
	var added, changed, dropped, parts []string
	for name, hash := range next {
		if before, found := old[name]; !found {
			added = append(added, name)
		} else if before != hash {
			changed = append(changed, name)
		}
	}
	for name := range old {
		if _, kept := next[name]; !kept {
			dropped = append(dropped, name)
		}
	}
	tell := func(what string, names []string) {
		for i, name := range names {
			names[i] = manifests.HideHashes(name)
		}
		slices.Sort(names)
		if len(names) > maxNamed {
			names = append(names[:maxNamed-1], fmt.Sprintf("%d more", len(names)-maxNamed+1))
		}
		if len(names) > 0 {
			parts = append(parts, what+" "+strings.Join(names, ", "))
		}
	}
	tell("adds", added)
	tell("changes", changed)
	tell("no longer has, and leaves in place,", dropped)
	return strings.Join(parts, "; ")
}

// manifestActions lets only the first entry go ahead. No node is ready without the pod network. The
// very first of the others waits for the whole cluster; after that, a sick node keeps no change out.
func (s *inspection) manifestActions(health map[string]planner.Health) []planner.Action {
	actions := s.afterInstall(slices.Clone(s.manifests)...)
	for i := range actions {
		switch a := &actions[i]; {
		case a.Hold != nil || s.isPodNetwork(a.Name):
		case !s.installed && !s.allReady(health):
			a.Hold = untilReady()
		case i > 0:
			a.Hold = &planner.Hold{Code: planner.HoldTurn, Message: "postInstall is applied in order"}
		}
	}
	return actions
}

func (s session) isPodNetwork(path string) bool {
	return slices.ContainsFunc(s.cluster.Kubernetes.PostInstall, func(m schema.Manifest) bool { return m.PodNetwork && m.Path == path })
}

func untilReady() *planner.Hold {
	return &planner.Hold{Code: planner.HoldTurn, Message: "waits until the cluster is ready"}
}

func (s *inspection) allReady(health map[string]planner.Health) bool {
	ready := map[string]int{}
	for _, vm := range s.vms {
		set := s.cluster.Set(vm.Mark.Set)
		if set != nil && vm.Phase == providers.Ready && (set.Ready.Check == schema.CheckRunning || health[vm.ID].Ready) {
			ready[set.Name]++
		}
	}
	return !slices.ContainsFunc(s.cluster.Sets, func(set *schema.NodeSet) bool {
		if set.Role == schema.RoleBootstrap {
			return !s.view.State().BootstrapEnded
		}
		return ready[set.Name] < s.view.DesiredCount(set)
	})
}

// applyManifest writes the receipt last, so an entry that was cut short is applied again.
func (s session) applyManifest(ctx context.Context, a planner.Action) error {
	all := s.cluster.Kubernetes.PostInstall
	i := slices.IndexFunc(all, func(m schema.Manifest) bool { return m.Path == a.Name })
	if i < 0 {
		return fmt.Errorf("postInstall has no %s", a.Name)
	}
	key := s.receiptKey(all[i])
	if a.Verb == planner.Update {
		// A change that fails half way and is then reverted must not look applied.
		if err := s.storeReceipt(ctx, key, nil); err != nil {
			return err
		}
	}
	if err := s.applyAll(ctx, all[i]); err != nil {
		return err
	}
	return s.storeReceipt(ctx, key, receiptOf(all[i]))
}

func (s session) storeReceipt(ctx context.Context, key string, r receipt) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: receiptsName}, Data: map[string][]byte{key: encoded}}
	patch, err := json.Marshal(secret)
	if err != nil {
		return err
	}
	secrets := s.core.Secrets(metav1.NamespaceSystem)
	_, err = secrets.Patch(ctx, receiptsName, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	return err
}
