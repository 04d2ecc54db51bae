//go:build lab

package player

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gorilla/websocket"
)

const (
	etcdNamespace = "openshift-etcd"
	etcdPods      = "/api/v1/namespaces/" + etcdNamespace + "/pods"
)

// An etcd is the cluster's as etcdctl shows it in a pod. Its members only join: the tests of
// reconcile/guest/kubernetes change those of a real one.
type etcd struct {
	kubelet *httptest.Server
	members []*machine
	// answers holds what etcdctl prints, by its command.
	answers atomic.Pointer[map[string][]byte]
}

func (e *etcd) port() int { return e.kubelet.Listener.Addr().(*net.TCPAddr).Port }

func (c *Cluster) startEtcd() {
	c.t.Helper()
	c.etcd = &etcd{}
	c.etcd.answers.Store(new(map[string][]byte))
	c.etcd.kubelet = httptest.NewTLSServer(http.HandlerFunc(c.etcd.serveExec))
	c.t.Cleanup(c.etcd.kubelet.Close)
	etcdOperators.create(c.t, c.API, "cluster", "{managementState: Managed}")
}

func (c *Cluster) runEtcdOperator() {
	const pod = `{metadata: {name: etcd-%s, labels: {k8s-app: etcd}, annotations: {kubernetes.io/config.mirror: x}},
  spec: {nodeName: %[1]s, containers: [{name: etcdctl, image: etcd}]}}`
	e := c.etcd
	for _, m := range c.nodes {
		if m.pool != workers && m.ready() && !slices.Contains(e.members, m) && c.do(http.MethodPost, etcdPods, fmt.Sprintf(pod, m.name), nil) {
			e.members = append(e.members, m)
		}
	}
	members := e.members
	if c.stage < bootstrapRemoved {
		members = append(slices.Clone(members), &machine{name: "etcd-bootstrap", registered: true, on: c.bootstrapNode.on})
	}
	c.errors = append(c.errors, e.publish(members))

	revisions := []fields{}
	for _, m := range e.members {
		c.setStatus(etcdPods+"/etcd-"+m.name, fields{"phase": "Running"}, is("Ready", m.ready()))
		revisions = append(revisions, fields{"nodeName": m.name, "currentRevision": 1})
	}
	c.setStatus(etcdOperators.path("cluster"), fields{"latestAvailableRevision": 1, "nodeStatuses": revisions},
		is("EtcdRunningInCluster", c.stage > bootstrapping), is("EtcdBootstrapMemberRemoved", c.stage >= bootstrapRemoved))
}

func (e *etcd) publish(members []*machine) error {
	var listed, statuses []fields
	leader := slices.IndexFunc(members, (*machine).ready) + 1
	for i, m := range members {
		endpoint := "https://" + m.name + ":2379"
		listed = append(listed, fields{"ID": i + 1, "name": m.name, "peerURLs": []string{"https://" + m.name + ":2380"}, "clientURLs": []string{endpoint}})
		if m.ready() {
			statuses = append(statuses, fields{"Endpoint": endpoint, "Status": fields{"header": fields{"member_id": i + 1}, "leader": leader}})
		}
	}
	list, err := json.Marshal(fields{"members": listed})
	if err != nil {
		return err
	}
	status, err := json.Marshal(statuses)
	e.answers.Store(&map[string][]byte{"member list": list, "endpoint status": status})
	return err
}

// serveExec is the kubelet's side of an exec. The first byte of a message names its channel.
func (e *etcd) serveExec(out http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{Subprotocols: []string{"v4.channel.k8s.io"}}).Upgrade(out, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	messages := []string{"\x03" + `{"status": "Failure", "message": "the player does not know this command"}`}
	for command, answer := range *e.answers.Load() {
		if strings.Contains(strings.Join(r.URL.Query()["command"], " "), command) {
			messages = []string{"\x01" + string(answer), "\x03" + `{"status": "Success"}`}
		}
	}
	for _, message := range messages {
		_ = conn.WriteMessage(websocket.BinaryMessage, []byte(message)) // The caller sees a stream that breaks off.
	}
}
