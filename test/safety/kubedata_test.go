package safety

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"testing/iotest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// This file is the data in a kubeadm cluster's etcd: its clients, its snapshots, and the node that starts from one.

const usersObjectsPath = "/api/v1/namespaces/default/configmaps"

// runClient makes one write, which reaches the members that run.
func (w *world) runClient(guests []vm) {
	api := w.kube.api
	if !api.answers {
		api.refused++
		return
	}
	api.acknowledged++
	for _, g := range guests {
		if name := api.members.on(g.ID); name != "" && g.ready {
			api.members[name].applied = api.acknowledged
		}
	}
}

// lostWrites counts those that were acknowledged, and that no voter's disk has. It takes a nil kube.
func (k *kube) lostWrites(guests []vm) int {
	if k == nil || k.api == nil || !k.api.collected {
		return 0
	}
	kept := 0
	for _, g := range guests {
		if m := k.api.members[k.api.members.on(g.ID)]; m != nil && !m.learner && g.alive() {
			kept = max(kept, m.applied)
		}
	}
	return k.api.acknowledged - kept
}

// store has a user create an object.
func (w *world) store(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kube.api.put(usersObjectsPath+"/"+name, new(corev1.ConfigMap))
}

// stored names the users' objects that the cluster has.
func (w *world) stored() (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, at := range slices.Sorted(maps.Keys(w.kube.api.objects)) {
		if path.Dir(at) == usersObjectsPath {
			names = append(names, path.Base(at))
		}
	}
	return names
}

// A saved is what one snapshot stands for.
type saved struct {
	of      *kubeAPI
	objects map[string]metav1.Object
	// voters and version are those at the time.
	voters  []string
	version string
	// stream ends in its own hash, as etcd's does.
	stream []byte
}

func copyObjects(objects map[string]metav1.Object) map[string]metav1.Object {
	copies := map[string]metav1.Object{}
	for at, object := range objects {
		copies[at] = object.(runtime.Object).DeepCopyObject().(metav1.Object)
	}
	return copies
}

// voters returns their servers.
func (e etcd) voters() (servers []string) {
	for _, m := range e {
		if !m.learner {
			servers = append(servers, m.server)
		}
	}
	slices.Sort(servers)
	return servers
}

// Snapshot counts as a write, so that it meets the faults. One of them cuts the stream short.
func (t tunnel) Snapshot(ctx context.Context, _ planner.View) (io.ReadCloser, error) {
	var s *saved
	err := t.write(ctx, "snapshot etcd", func() error {
		k := t.world.kube
		if k.api == nil || !k.api.answers || t.world.blind.Load() {
			return errRefused
		}
		data := fmt.Appendf(nil, "%-512d", len(k.saved))
		hash := sha256.Sum256(data)
		s = &saved{k.api, copyObjects(k.api.objects), k.api.members.voters(), k.api.settings().version(), append(data, hash[:]...)}
		k.saved, t.lastSaved = append(k.saved, s), s
		return nil
	})
	switch {
	case s == nil:
		return nil, err
	case err != nil:
		return io.NopCloser(io.MultiReader(bytes.NewReader(s.stream[:100]), iotest.ErrReader(err))), nil
	}
	return io.NopCloser(bytes.NewReader(s.stream)), nil
}

// A receiver is one process's way to the node that waits for a backup.
type receiver struct{ *process }

// listener is called with the world locked.
func (r receiver) listener(view planner.View, vm providers.Object) (*joiner, error) {
	w := r.world
	w.snapshot()
	j := w.kube.joiners[vm.ID]
	_, on := w.onSince[vm.ID]
	routed := !w.tip.edge().Full || slices.Contains(w.members(), vm.Name)
	if !on || !routed || !j.listens || j.endpoint != view.State().API.Internal.String() || w.blind.Load() {
		return nil, errRefused
	}
	return j, nil
}

func (r receiver) Listens(_ context.Context, view planner.View, vm providers.Object) error {
	r.sleep(latency)
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	_, err := r.listener(view, vm)
	return err
}

func (r receiver) Receive(ctx context.Context, view planner.View, vm providers.Object, pki *clusterkeys.PKI, snapshot io.Reader) error {
	r.sleep(latency)
	stream, err := io.ReadAll(snapshot)
	if err != nil {
		return err
	}
	return r.write(ctx, "hand over to "+vm.Name, func() error {
		w := r.world
		j, err := r.listener(view, vm)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(w.kube.saved, func(s *saved) bool { return bytes.Equal(s.stream, stream) })
		if i < 0 || pki.CA.Private != string(w.kube.saved[i].of.pki["ca.key"]) {
			w.violate("%s is given what is no snapshot, or the CAs of another cluster", j.name)
			return errors.New("this is no backup from planctl")
		}
		j.received, j.listens, j.due = w.kube.saved[i], false, time.Now().Add(phaseTime)
		return nil
	})
}

// listen is the phase after which a node has passed its checks, and waits.
func (*world) listen(j *joiner) string {
	j.listens = true
	return ""
}

// restoreEtcd starts an API with all that the snapshot has, but for any Node of the node's own name.
func (w *world) restoreEtcd(j *joiner) string {
	api, old := newKubeAPI(j.endpoint), j.received.of
	api.pki, api.ca, api.roots, api.objects = old.pki, old.ca, old.roots, copyObjects(j.received.objects)
	api.collected, api.restoredBy = true, j
	delete(api.objects, nodesPath+"/"+j.name)
	w.found(api, j)
	return ""
}

// initRestored is kubeadm init on that API.
func (w *world) initRestored(j *joiner) string {
	w.kube.api.upload(j.settings)
	w.kube.api.addNode(j)
	return w.startControlPlane(j)
}

func (w *world) markRestored(j *joiner) string {
	metav1.SetMetaDataAnnotation(&w.kube.api.node(j.name).ObjectMeta, providers.RestoredMark, j.nonce)
	return ""
}

// found makes a node the only member of a new etcd. An earlier one stays on its members' disks.
func (w *world) found(api *kubeAPI, j *joiner) {
	k := w.kube
	if k.api != nil && api.restoredBy != nil {
		k.former = append(k.former, k.api)
	}
	api.members = etcd{j.name: {server: j.server}}
	k.api, w.etcd["edge"] = api, api.members
}

// runFormer lets an earlier etcd come back when one of its members is started.
func (w *world) runFormer() {
	k := w.kube
	runs := func(api *kubeAPI) bool {
		return api != nil && slices.ContainsFunc(api.members.voters(), func(server string) bool { return !w.onSince[server].IsZero() })
	}
	switch i := slices.IndexFunc(k.former, runs); {
	case i < 0:
	case runs(k.api):
		w.violate("two clusters run, on %v and on %v", slices.Sorted(maps.Keys(k.former[i].members)), slices.Sorted(maps.Keys(k.api.members)))
		k.former = slices.Delete(k.former, i, i+1)
	default:
		k.api, k.former[i] = k.former[i], k.api
		w.etcd["edge"] = k.api.members
	}
}
