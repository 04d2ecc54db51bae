package kubeadm

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The first ctlplane makes the CAs. planctl gets them as a joining ctlplane would, with the first one's own secrets.

var errNotYet = errors.New("kubeadm init has not ended")

// Unfinished implements guest.Installer. Once there is a way in, the rest is up to the nodes and the pod network.
func (Distribution) Unfinished(planner.View) bool { return false }

// Install implements guest.Installer.
func (d Distribution) Install(ctx context.Context, view planner.View) (found planner.GuestState, underWay bool) {
	state := view.State()
	if rebuilding(view) {
		return d.followRestore(ctx, view)
	}
	// A cluster whose record was lost has no Initialized yet, and must not pass for one that is starting.
	started := state.Kubeadm.Initialized || state.Formed || view.Home().Record == nil
	if started && len(view.VMs()) > 0 {
		return found, false
	}
	found = planner.GuestState{Health: map[string]planner.Health{}, Joins: map[string]planner.Join{}, Etcd: &planner.Etcd{Err: errNotYet}}
	envelope, err := view.Keys()
	for _, vm := range joiners(view) {
		switch {
		case err != nil:
			found.Unchecked = []string{"kubeadm init cannot be followed: " + err.Error()}
		case envelope == nil: // The planner tells of nodes without keys.
		case !slices.Contains(state.Voters, vm.Name):
			found.Health[vm.ID] = planner.Health{Detail: "it has not joined Kubernetes"}
			found.Joins[vm.ID] = planner.Join{Waits: afterCtlplanes}
		case vm.Phase == providers.Ready:
			keys, err := d.collect(ctx, state.API, envelope.Keys, identity(vm))
			found.Health[vm.ID], found.Collected = planner.Health{Detail: "kubeadm init has made the CAs"}, keys
			if err != nil {
				found.Health[vm.ID] = planner.Health{Detail: fmt.Sprintf("it runs kubeadm init, and %v", err)}
			}
		}
	}
	return found, true
}

// collect returns the keys with the CAs that a VM has made.
func (d Distribution) collect(ctx context.Context, api providers.API, keys clusterkeys.Keys, first clusterkeys.VM) (*clusterkeys.Keys, error) {
	token := keys.Token(first)
	ca, err := d.discover(ctx, api, token)
	if err != nil {
		return nil, err
	}
	config := endpoint(api, ca)
	config.BearerToken = token.Bearer()
	var secret *corev1.Secret
	err = d.once(config, func(core *typedcorev1.CoreV1Client) (err error) {
		secret, err = core.Secrets(metav1.NamespaceSystem).Get(ctx, certsName, metav1.GetOptions{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the Secret %s cannot be read: %s", certsName, kubeconfig.Brief(err))
	}
	// The node removes the owner once init has succeeded. Until then it may fail, and must stay replaceable.
	if len(secret.OwnerReferences) > 0 {
		return nil, errors.New("that is in its last phases")
	}
	if keys.PKI, err = clusterkeys.DecryptPKI(secret.Data, keys.CertificateKey(first)); err != nil {
		return nil, fmt.Errorf("the Secret %s is refused, as %w", certsName, err)
	}
	keys.First = first
	return &keys, nil
}

// discover returns the CA of the API, once that has proven that it knows a token. Nothing secret is sent before.
func (d Distribution) discover(ctx context.Context, api providers.API, token clusterkeys.Token) (ca []byte, err error) {
	config := endpoint(api, nil)
	config.Insecure = true
	var info map[string]string
	err = d.once(config, func(core *typedcorev1.CoreV1Client) error {
		published, err := core.ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
		if err == nil {
			info = published.Data
		}
		return err
	})
	signature := info["jws-kubeconfig-"+token.ID]
	switch {
	case err != nil && kubeconfig.Status(err) == 0:
		return nil, fmt.Errorf("the API at %s does not answer yet (%s)", api.Public, kubeconfig.Outage(err))
	case signature == "":
		return nil, fmt.Errorf("the API at %s has not signed cluster-info for it yet", api.Public)
	case !signs(signature, info["kubeconfig"], token):
		return nil, fmt.Errorf("the API at %s does not know its token, so that address may lead to another cluster", api.Public)
	}
	published, err := clientcmd.Load([]byte(info["kubeconfig"]))
	if err == nil {
		for _, cluster := range published.Clusters {
			ca = cluster.CertificateAuthorityData
		}
	}
	if len(ca) == 0 {
		return nil, errors.New("its cluster-info has no CA")
	}
	return ca, nil
}

// signs checks a detached JWS in HS256, whose key is the token's secret.
func signs(jws, content string, token clusterkeys.Token) bool {
	header, signature, _ := strings.Cut(jws, "..")
	h := hmac.New(sha256.New, []byte(token.Secret))
	h.Write([]byte(header + "." + base64.RawURLEncoding.EncodeToString([]byte(content))))
	return hmac.Equal([]byte(signature), []byte(base64.RawURLEncoding.EncodeToString(h.Sum(nil))))
}

// once gives a function a connection of its own.
func (d Distribution) once(config *rest.Config, use func(*typedcorev1.CoreV1Client) error) error {
	config.Wrap(d.WrapTransport)
	api, err := kubeconfig.Connect(config)
	if err != nil {
		return err
	}
	defer api.Close()
	core, err := typedcorev1.NewForConfigAndClient(api.Config, api.HTTP)
	if err != nil {
		return err
	}
	return use(core)
}
