package openshift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/transport/websocket"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
)

// An etcdctl is the container of that name in one of OpenShift's etcd pods. Its environment
// has the endpoints and the certificates.
type etcdctl struct {
	*client
	pod string
}

// findEtcdctl picks a pod that is ready, on a VM that is on.
func (s session) findEtcdctl(ctx context.Context, avoid string) (etcdctl, error) {
	pods, _, err := kubeconfig.List[corev1.Pod](ctx, s.core.Pods(etcdNamespace).List, metav1.ListOptions{LabelSelector: "k8s-app=etcd"})
	if err != nil {
		return etcdctl{}, err
	}
	vms := s.view.VMs()
	for _, p := range pods {
		host := guest.ShortName(p.Spec.NodeName)
		on := slices.ContainsFunc(vms, func(vm providers.Object) bool {
			return guest.HostName(vm) == host && vm.Name != avoid && vm.Phase == providers.Ready
		})
		if on && guest.IsPodReady(&p) {
			return etcdctl{s.client, p.Name}, nil
		}
	}
	return etcdctl{}, errors.New("no etcd pod in " + etcdNamespace + " is ready")
}

// read decodes what a command prints. With a member down it fails, but prints the others' answers.
func (e etcdctl) read(ctx context.Context, into any, args ...string) error {
	output, err := e.exec(ctx, slices.Concat([]string{"etcdctl", "--command-timeout=2s", "--write-out=json"}, args))
	if malformed := json.Unmarshal(output, into); malformed != nil {
		return fmt.Errorf("etcdctl %s in %s: %w", strings.Join(args, " "), e.pod, cmp.Or(err, malformed))
	}
	return nil
}

// runAt sends a command to one member. etcdctl refuses a flag that is in its environment too.
func (e etcdctl) runAt(ctx context.Context, endpoint string, args ...string) error {
	_, err := e.exec(ctx, slices.Concat([]string{"env", "-u", "ETCDCTL_ENDPOINTS", "etcdctl", "--endpoints=" + endpoint}, args))
	if err != nil {
		return fmt.Errorf("etcdctl %s in %s: %w", strings.Join(args, " "), e.pod, err)
	}
	return nil
}

// The first byte of each message of an exec names its channel.
const (
	stdoutChannel = 1
	stderrChannel = 2
	statusChannel = 3
)

// exec succeeds only if the kubelet says that the command has. client-go's remotecommand would
// take a stream that closes without a status for a success.
func (e etcdctl) exec(ctx context.Context, command []string) (stdout []byte, err error) {
	options := &corev1.PodExecOptions{Container: "etcdctl", Command: command, Stdout: true, Stderr: true}
	target := e.core.RESTClient().Get().Namespace(etcdNamespace).Resource("pods").Name(e.pod).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec).Timeout(0).URL()
	call, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(e.api.Config)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, call, "v4.channel.k8s.io")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var channels [statusChannel + 1][]byte
	for err == nil {
		var message []byte
		_, message, err = conn.ReadMessage()
		if len(message) > 0 && message[0] <= statusChannel {
			channels[message[0]] = append(channels[message[0]], message[1:]...)
		}
	}
	var status metav1.Status
	if json.Unmarshal(channels[statusChannel], &status) != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if status.Status != metav1.StatusSuccess {
		stderr := bytes.TrimSpace(channels[stderrChannel])
		lastLine := string(stderr[bytes.LastIndexByte(stderr, '\n')+1:])
		return channels[stdoutChannel], fmt.Errorf("%.300s", cmp.Or(lastLine, status.Message))
	}
	return channels[stdoutChannel], nil
}
