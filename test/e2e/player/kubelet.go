//go:build lab

package player

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
)

const (
	nodes    = "/api/v1/nodes"
	requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

	bootstrapper      = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	bootstrapperGroup = "system:serviceaccounts:openshift-machine-config-operator"
)

// A machine is a server that has run.
type machine struct {
	id, name string
	on, gone bool
	userData []byte
	config   *bootConfig

	// The rest is set once a cluster has given it its config.
	cluster *Cluster
	pool    string
	// rendered is the machine config that it runs.
	rendered string
	// registered is true once it has a Node, and served once it has a serving certificate too.
	registered, served bool
	rebooting, broken  bool
}

func byName(a, b *machine) int { return cmp.Compare(a.name, b.name) }

func (m *machine) ready() bool { return m.registered && m.on && !m.rebooting && !m.broken }

// Break makes a node's kubelet fall silent for as long as its server lasts.
func (c *Cluster) Break(node string) error {
	i := slices.IndexFunc(c.nodes, func(m *machine) bool { return m.name == node })
	if i < 0 {
		return fmt.Errorf("%s is none of the cluster's nodes", node)
	}
	c.nodes[i].broken = true
	return c.step()
}

func (c *Cluster) runKubelet(m *machine) {
	// Bootstrap approves every request. After it, nothing in a cluster without Machines does.
	founder := c.stage == bootstrapping
	if m.on && !m.registered && (founder || c.approved(clientRequest(m))) {
		c.register(m)
	}
	if m.ready() && !m.served {
		m.served = founder || c.approved(servingRequest(m))
	}
	if !m.registered {
		return
	}
	ready := is("Ready", true).because("KubeletReady", "kubelet is posting ready status")
	if !m.ready() {
		ready = condition{Type: "Ready", Status: "Unknown"}.because("NodeStatusUnknown", "Kubelet stopped posting node status.")
	}
	c.setStatus(nodes+"/"+m.name, fields{}, ready)
}

// register gives the Node an address on loopback, as the API server dials it.
func (c *Cluster) register(m *machine) {
	path := nodes + "/" + m.name
	m.registered = c.do(http.MethodPost, nodes, fmt.Sprintf(`
metadata: {name: %s, labels: {node-role.kubernetes.io/%s: ""}}
status:
  nodeInfo: {systemUUID: %q}
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: %d}}
`, m.name, m.pool, m.id, c.etcd.port()), nil)
	delete(c.sent, path)
	delete(c.sent, path+"/status")
	if pool := c.pools[m.pool]; pool != nil {
		m.rendered = pool.current
	}
}

// A request is a kubelet's for a certificate.
type request struct {
	name, signer string
	usage        certificatesv1.KeyUsage
	user         string
	groups       []string
	subject      x509.CertificateRequest
}

func clientRequest(m *machine) request {
	return request{
		name: "csr-client-" + m.id[:8], signer: certificatesv1.KubeAPIServerClientKubeletSignerName, usage: certificatesv1.UsageClientAuth,
		user: bootstrapper, groups: []string{"system:serviceaccounts", bootstrapperGroup, "system:authenticated"},
		subject: x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + m.name, Organization: []string{"system:nodes"}}},
	}
}

func servingRequest(m *machine) request {
	r := clientRequest(m)
	r.name, r.signer, r.usage = "csr-serving-"+m.id[:8], certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth
	r.user, r.groups, r.subject.DNSNames = r.subject.Subject.CommonName, []string{"system:nodes", "system:authenticated"}, []string{m.name}
	return r
}

// approved makes a request if it is new, and reports whether somebody has approved it.
func (c *Cluster) approved(r request) bool {
	if body, err := c.API.Do(http.MethodGet, requests+"/"+r.name, "", nil); err == nil {
		return strings.Contains(string(body), `"type":"Approved"`)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		c.t.Fatal(err)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &r.subject, key)
	if err != nil {
		c.t.Fatal(err)
	}
	text := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	c.do(http.MethodPost, requests,
		fmt.Sprintf("{metadata: {name: %s}, spec: {signerName: %s, usages: [digital signature, %s], request: %q}}", r.name, r.signer, r.usage, text),
		http.Header{"Impersonate-User": {r.user}, "Impersonate-Group": r.groups})
	return false
}
