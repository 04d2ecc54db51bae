package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/transport/websocket"

	"github.com/planctl/planctl/providers"
)

// An etcdctl is the container of that name in one of OpenShift's etcd pods. Its environment
// has the endpoints and the certificates.
type etcdctl struct {
	*client
	pod string
}

// findEtcdctl picks a pod that is ready, on a VM that is on.
func (s session) findEtcdctl(ctx context.Context, avoid string) (etcdctl, error) {
	pods, _, err := list[pod](ctx, s.client, request{path: namespaced(etcdNamespace, "pods"), query: url.Values{"labelSelector": {"k8s-app=etcd"}}})
	if err != nil {
		return etcdctl{}, err
	}
	vms := s.view.VMs()
	for _, p := range pods {
		host := hostOf(p.Spec.NodeName)
		on := slices.ContainsFunc(vms, func(vm providers.Object) bool {
			return hostName(vm) == host && vm.Name != avoid && vm.Phase == providers.Ready
		})
		if on && p.Status.Conditions.holds("Ready") {
			return etcdctl{s.client, p.Metadata.Name}, nil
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

func (e etcdctl) exec(ctx context.Context, command []string) (stdout []byte, err error) {
	query := url.Values{"container": {"etcdctl"}, "command": command, "stdout": {"true"}, "stderr": {"true"}}
	call, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url(namespaced(etcdNamespace, "pods/"+e.pod+"/exec"), query), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(e.config)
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
		if _, message, err = conn.ReadMessage(); len(message) > 0 && message[0] <= statusChannel {
			channels[message[0]] = append(channels[message[0]], message[1:]...)
		}
	}
	var status struct{ Status, Message string }
	if json.Unmarshal(channels[statusChannel], &status) != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if status.Status != "Success" {
		stderr := bytes.TrimSpace(channels[stderrChannel])
		lastLine := string(stderr[bytes.LastIndexByte(stderr, '\n')+1:])
		return channels[stdoutChannel], fmt.Errorf("%.300s", cmp.Or(lastLine, status.Message))
	}
	return channels[stdoutChannel], nil
}
