package kubeadm

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A VM's boot data keeps its token for life, so the cluster keeps a list of those that are spent,
// and none is issued twice. The names here are a stored format.
const (
	// certsName is kubeadm's name for the Secret that holds the CAs.
	certsName = "kubeadm-certs"
	// labelNode and labelNonce name the VM that one of planctl's Secrets is for.
	labelNode  = "planctl/node"
	labelNonce = "planctl/nonce"

	// spentName is a ConfigMap. It has "NONCE TIME" under each node's name, and the two keys below.
	spentName  = "planctl-spent-tokens"
	spentInit  = "init"
	spentFirst = "firstWorker"

	// tokenMargin is how long a token outlasts its node's timeout. If no planctl has revoked it by then,
	// none has seen the node fail either, so it is issued again.
	tokenMargin = 30 * time.Minute
)

// tokens is what the cluster holds of them.
type tokens struct {
	live map[clusterkeys.VM]time.Time
	// certsFor is the voter for which planctl has put the CAs into the cluster, if any.
	certsFor *clusterkeys.VM
	list     map[string]string
}

func (s session) readTokens(ctx context.Context) (tokens, error) {
	t := tokens{live: map[clusterkeys.VM]time.Time{}}
	secrets, _, err := kubeconfig.List[corev1.Secret](ctx, s.core.Secrets(metav1.NamespaceSystem).List, metav1.ListOptions{LabelSelector: labelNonce})
	if err != nil {
		return t, err
	}
	for _, secret := range secrets {
		if vm := holderOf(&secret); secret.Name == certsName {
			t.certsFor = &vm
		} else {
			t.live[vm] = secret.CreationTimestamp.Time
		}
	}
	spent, err := s.core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, spentName, metav1.GetOptions{})
	if err == nil {
		t.list = spent.Data
	}
	return t, unlessGone(err)
}

func holderOf(secret *corev1.Secret) clusterkeys.VM {
	return clusterkeys.VM{Node: secret.Labels[labelNode], Nonce: secret.Labels[labelNonce]}
}

// holders returns the VMs that have anything in the cluster.
func (t tokens) holders() (vms []clusterkeys.VM) {
	for vm := range t.live {
		vms = append(vms, vm)
	}
	if t.certsFor != nil && t.live[*t.certsFor].IsZero() {
		vms = append(vms, *t.certsFor)
	}
	return vms
}

func (t tokens) issued(vm clusterkeys.VM) (at time.Time, issued bool) {
	at, issued = t.live[vm]
	return at, issued
}

func (t tokens) spent(vm clusterkeys.VM) (at time.Time, spent bool) {
	text, spent := strings.CutPrefix(t.list[vm.Node], vm.Nonce+" ")
	at, _ = time.Parse(time.RFC3339, text) // It only dates the node's start.
	return at, spent
}

func (t tokens) initEnded() bool  { return t.list[spentInit] != "" }
func (t tokens) hadWorkers() bool { return t.list[spentFirst] != "" }

// issue writes the token last, as the node starts on it.
func (s session) issue(ctx context.Context, object providers.Object) error {
	vm, secrets := identity(object), s.core.Secrets(metav1.NamespaceSystem)
	labels := map[string]string{labelNode: vm.Node, labelNonce: vm.Nonce}
	if object.Mark.Role != schema.RoleWorker {
		data, err := s.keys.PKI.Encrypt(s.keys.CertificateKey(vm))
		if err != nil {
			return err
		}
		certs := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: certsName, Labels: labels}, Data: data}
		if _, err = secrets.Create(ctx, certs, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			_, err = secrets.Update(ctx, certs, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	token := s.keys.Token(vm)
	_, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName(token), Labels: labels},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": token.ID, "token-secret": token.Secret, "description": "lets " + vm.Node + " join",
			"expiration":                     s.view.Now.Add(s.patience(object) + tokenMargin).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func secretName(token clusterkeys.Token) string { return "bootstrap-token-" + token.ID }

// revoke deletes what a VM has in the cluster, and lists its token as spent last, so that a kill leaves nothing behind.
func (s session) revoke(ctx context.Context, object providers.Object) error {
	vm, secrets := identity(object), s.core.Secrets(metav1.NamespaceSystem)
	first := vm == s.keys.First
	if object.Mark.Role != schema.RoleWorker {
		certs, err := secrets.Get(ctx, certsName, metav1.GetOptions{})
		if err == nil && (holderOf(certs) == vm || first && holderOf(certs) == clusterkeys.VM{}) {
			err = secrets.Delete(ctx, certsName, *metav1.NewPreconditionDeleteOptions(string(certs.UID)))
		}
		if err := unlessGone(err); err != nil {
			return err
		}
	}
	if err := unlessGone(secrets.Delete(ctx, secretName(s.keys.Token(vm)), metav1.DeleteOptions{})); err != nil {
		return err
	}
	// One that only a listing lacks has to be able to join after all.
	if object.ID == "" && !first {
		return nil
	}
	spent := map[string]string{vm.Node: vm.Nonce + " " + s.view.Now.UTC().Format(time.RFC3339)}
	if first {
		spent[spentInit] = vm.Node
	} else if object.Mark.Role == schema.RoleWorker {
		spent[spentFirst] = "joined"
	}
	return s.addSpent(ctx, spent)
}

func (s session) addSpent(ctx context.Context, entries map[string]string) error {
	list := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: spentName}, Data: entries}
	patch, err := json.Marshal(list)
	if err != nil {
		return err
	}
	maps := s.core.ConfigMaps(metav1.NamespaceSystem)
	if _, err = maps.Patch(ctx, spentName, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	if _, err = maps.Create(ctx, list, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		_, err = maps.Patch(ctx, spentName, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
