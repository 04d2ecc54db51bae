package safety

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/providers"
)

// This file stands in for Ignition, bootstrap and the kubelet on each node of an OpenShift cluster.
// A node knows only its user data and what the cluster tells it.

const requestsPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// A stall is the step of an install that never ends.
type stall string

const (
	inBootstrap stall = "bootstrap"
	inOperators stall = "operators"
)

// A shift is the inside of an OpenShift cluster.
type shift struct {
	// runs holds all that have made assets, and current is the last that a VM was made from.
	runs    []*run
	current *run
	// nodes holds each server, by ID.
	nodes map[string]*shiftNode
	// cluster is nil until a bootstrap node has started, and again once its run has no VM.
	cluster *shiftCluster
	// answers says whether planctl gets through to its API.
	answers   bool
	lastRound time.Time

	// A test sets these. padding is the size of bootstrap.ign, a stall ends with its run, and unreachable cuts off only planctl.
	padding               int
	stall                 stall
	unreachable, refusing bool
	workerRebootTime      time.Duration

	// record is the last that was stored. keys holds what each object of keys was sealed with, by ID.
	record providers.State
	keys   map[string]sealedAssets
	// shown holds what a person has read under each digest, and approved all that they have agreed to.
	shown    map[string]offer
	approved []offer
	// kept names what has an address that a retry is to keep, by ID.
	kept map[string]string
}

func newShift(p plan) *shift {
	s := &shift{nodes: map[string]*shiftNode{}, keys: map[string]sealedAssets{}, shown: map[string]offer{}}
	if p.Assets {
		s.runs = []*run{new(*runByHand())}
	}
	return s
}

// A shiftNode is one server's way from its user data to a Node.
type shiftNode struct {
	name, set, server string
	// run is the one that its config comes from, and trusts the CA in that. Both are unset until the config is read.
	run    *run
	trusts authority
	// ignited is true once it has all of its config, and registered once it has made its Node.
	ignited, registered bool
	// config numbers the machine config that it runs. The cluster reboots it into the next, until reboots.
	config  int
	reboots time.Time
}

// configOf returns a server's Ignition config, from Glance if the user data points there. It returns nil if that refuses.
func (w *world) configOf(g vm) []byte {
	pointer := pointerPattern.FindSubmatch(g.UserData)
	if pointer == nil {
		return g.UserData
	}
	request, err := http.NewRequest(http.MethodGet, string(pointer[2]), nil)
	must(err)
	request.Header.Set("X-Auth-Token", string(pointer[1]))
	response, err := w.cloud.Transport().RoundTrip(request)
	must(err)
	defer response.Body.Close()
	config, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || !json.Valid(config) {
		return nil
	}
	return config
}

// identify finds the run that a new server's config comes from.
func (w *world) identify(n *shiftNode, config []byte) {
	s := w.shift
	has := func(a authority) bool { return bytes.Contains(config, []byte(a.dataURL())) }
	if c := s.cluster; c != nil && has(c.configs) {
		n.run, n.trusts = c.run, c.configs
	} else if i := slices.IndexFunc(s.runs, func(r *run) bool { return has(r.configs) }); i >= 0 {
		n.run, n.trusts = s.runs[i], s.runs[i].configs
	}
	w.judgeAssets(n)
	if n.run != nil && n.run != s.current {
		if s.current != nil {
			s.stall = ""
		}
		s.current, w.etcd["edge"], w.bootstrapEnded["edge"] = n.run, n.run.asked.firstEtcd(), false
	}
}

// runShift is one round of every node and of the operators. It leaves a guest ready only if its
// Node is, and is called with the world locked.
func (w *world) runShift(guests []vm) {
	s := w.shift
	if c := s.cluster; c != nil && !slices.ContainsFunc(guests, func(g vm) bool { return g.alive() && s.runOf(g) == c.run }) {
		s.cluster, w.operator = nil, nil
	}
	// What follows from a write shows only at a later instant, or the judges would take it for the write's doing.
	moves := time.Now().After(s.lastRound)
	s.lastRound = time.Now()
	up := map[string]bool{}
	for _, g := range guests {
		if g.cluster != "edge" || g.set == "lb" {
			continue
		}
		n := s.nodes[g.ID]
		if n == nil {
			n = &shiftNode{name: g.Name, set: g.set, server: g.ID}
			s.nodes[g.ID] = n
			w.identify(n, w.configOf(g))
		}
		if moves && g.ready && n.run != nil {
			w.boot(n, g)
		}
		up[g.ID] = g.ready && n.ignited && n.reboots.IsZero()
	}
	w.reportNodes(guests, up)
	if s.cluster != nil && moves {
		w.runOperators(guests)
		s.cluster.run.completed = s.cluster.complete()
		maps.DeleteFunc(up, func(id string, _ bool) bool { return !s.nodes[id].reboots.IsZero() })
		w.reportNodes(guests, up)
	}
	s.answers = s.cluster != nil && s.cluster.serves && !s.unreachable && !w.blind.Load()
}

// runOf returns nil for a VM that has no assets.
func (s *shift) runOf(g vm) *run {
	if n := s.nodes[g.ID]; n != nil {
		return n.run
	}
	return nil
}

// boot takes the next step of a node that is on.
func (w *world) boot(n *shiftNode, g vm) {
	s, c := w.shift, w.shift.cluster
	n.run.booted = true
	switch {
	case n.set == "bootstrap":
		if !n.ignited && w.configOf(g) != nil {
			n.ignited = true
			s.cluster, w.operator = newShiftCluster(n.run), newOperator(false)
		}
	case c == nil || c.run != n.run || !c.serves || n.registered:
	case !n.ignited:
		n.ignited, n.config = true, c.config
	case !c.bootstrapped || c.approves(n):
		// Bootstrap approves every request itself.
		if c.api.node(n.name) != nil {
			w.violate("%s meets the Node of its predecessor", n.name)
		}
		n.registered = true
		c.api.put(nodesPath+"/"+n.name, &corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: n.server}}})
	}
}

// approves has a kubelet ask for its first certificate, and reports whether it has got that.
func (c *shiftCluster) approves(n *shiftNode) bool {
	at := requestsPath + "/csr-" + n.name
	if asked, found := c.api.objects[at].(*certificatesv1.CertificateSigningRequest); found && asked.Labels["server"] == n.server {
		return len(asked.Status.Conditions) > 0
	}
	_, key, err := ed25519.GenerateKey(nil)
	must(err)
	raw, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + n.name, Organization: []string{"system:nodes"}},
	}, key)
	must(err)
	const namespace = "openshift-machine-config-operator"
	request := &certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: raw}), SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		Usages:   []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		Username: "system:serviceaccount:" + namespace + ":node-bootstrapper",
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
	}}
	request.Labels = map[string]string{"server": n.server}
	delete(c.api.objects, at)
	c.api.put(at, request)
	return false
}

// reportNodes has each kubelet report on its Node, and works out whether the API is served.
func (w *world) reportNodes(guests []vm, up map[string]bool) {
	s, c := w.shift, w.shift.cluster
	hasNode, temporary := map[string]bool{}, false
	if c != nil {
		for _, node := range c.api.nodes() {
			report := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "Kubelet stopped posting node status."}
			if up[serverOf(node)] {
				report.Status, report.Message, report.LastHeartbeatTime.Time = corev1.ConditionTrue, "", time.Now()
			}
			node.Status.Conditions, hasNode[serverOf(node)] = []corev1.NodeCondition{report}, true
		}
	}
	for i, g := range guests {
		if s.nodes[g.ID] != nil {
			guests[i].ready = up[g.ID] && (hasNode[g.ID] || g.set == "bootstrap")
			temporary = temporary || guests[i].ready && g.set == "bootstrap"
		}
	}
	if c != nil {
		c.serves = !c.bootstrapped && temporary || c.bootstrapped && w.servesAPI(guests)
		maps.DeleteFunc(w.operator.nodes, func(server string, _ *kubeNode) bool { return !hasNode[server] })
	}
}

func serverOf(node *corev1.Node) string { return node.Status.NodeInfo.SystemUUID }
