package kubeadm

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/handover"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The new ctlplane of a restore waits at the endpoint for the backup, restores etcd, and runs kubeadm init.

// askLimit is for each of the two questions to the endpoint, so that an inspection has time for both.
const askLimit = 12 * time.Second

// A Receiver is the way to the VM that waits for a backup.
type Receiver interface {
	// Listens returns nil if the endpoint leads to that very VM, and it waits.
	Listens(ctx context.Context, view planner.View, vm providers.Object) error
	Receive(ctx context.Context, view planner.View, vm providers.Object, pki *clusterkeys.PKI, snapshot io.Reader) error
}

func (d Distribution) receiver(keys clusterkeys.Keys) Receiver {
	if d.Receiver != nil {
		return d.Receiver
	}
	return sshReceiver{keys}
}

type sshReceiver struct{ keys clusterkeys.Keys }

func (r sshReceiver) node(view planner.View, vm providers.Object) handover.Node {
	host, client := r.keys.HandoverKeys(identity(vm))
	return handover.Node{Address: view.State().API.Public, HostKey: host.Public().(ed25519.PublicKey), Client: client}
}

func (r sshReceiver) Listens(ctx context.Context, view planner.View, vm providers.Object) error {
	return r.node(view, vm).Listens(ctx)
}

func (r sshReceiver) Receive(ctx context.Context, view planner.View, vm providers.Object, pki *clusterkeys.PKI, snapshot io.Reader) error {
	return r.node(view, vm).Send(ctx, pki, snapshot)
}

// HandOver gives the CAs and etcd's snapshot to the VM that waits for them. The node takes neither
// unless the snapshot was read to its end without an error. Repeating it is harmless.
func (d Distribution) HandOver(ctx context.Context, view planner.View, vm providers.Object, snapshot io.Reader) error {
	keys, err := completeKeys(view)
	if err == nil {
		err = d.receiver(keys).Receive(ctx, view, vm, keys.PKI, snapshot)
	}
	if err != nil {
		return fmt.Errorf("%s has not taken the backup at %s: %w", vm.Name, view.State().API.Public, err)
	}
	return nil
}

func rebuilding(view planner.View) bool { return view.State().Kubeadm.Restore.Rebuilding() }

// isRestored reports whether a VM has done all its part of a restore. node may be nil.
func isRestored(node *corev1.Node, vm providers.Object) bool {
	return node != nil && node.Annotations[providers.RestoredMark] == vm.Mark.Nonce
}

// followRestore is Install for such a cluster. It is under way until the new ctlplane's API answers.
func (d Distribution) followRestore(ctx context.Context, view planner.View) (found planner.GuestState, underWay bool) {
	found = planner.GuestState{Health: map[string]planner.Health{}, Joins: map[string]planner.Join{}, Etcd: &planner.Etcd{Err: errNotYet}}
	for _, vm := range joiners(view) {
		if !view.State().Kubeadm.Restore.Rebuilds(vm.Name) || vm.Phase != providers.Ready {
			continue
		}
		keys, err := completeKeys(view)
		if err != nil {
			found.Unchecked = []string{"the restore cannot be followed: " + err.Error()}
			break
		}
		noAPI := d.askAPI(ctx, view)
		if noAPI == nil {
			return planner.GuestState{}, false
		}
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		err = d.receiver(keys).Listens(ctx, view, vm)
		cancel()
		detail := "it waits for the backup"
		if err != nil {
			detail = fmt.Sprintf("it boots, or restores etcd: at %s it neither asks for the backup (%s) nor has an API (%s)",
				view.State().API.Public, kubeconfig.Outage(err), kubeconfig.Outage(noAPI))
		}
		found.Health[vm.ID], found.Joins[vm.ID] = planner.Health{Detail: detail}, planner.Join{AwaitsBackup: err == nil}
	}
	return found, true
}

// askAPI returns nil once the API lets planctl in. One that has just started refuses everybody for a moment.
func (d Distribution) askAPI(ctx context.Context, view planner.View) error {
	config, err := Issue(view, ownUser, []string{AdminGroup}, ownLife)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return d.once(config, func(core *typedcorev1.CoreV1Client) error {
		_, err := core.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
}
