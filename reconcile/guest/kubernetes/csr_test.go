//go:build lab

package kubernetes_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

const csrs = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// A certRequest is a certificate request, and who makes it.
type certRequest struct {
	x509.CertificateRequest
	signer, user, usages string
	groups               []string
}

func clientRequest(node string) *certRequest {
	return &certRequest{
		CertificateRequest: x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}},
		signer:             "kubernetes.io/kube-apiserver-client-kubelet", usages: "digital signature, client auth",
		user:   "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
		groups: []string{"system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator", "system:authenticated"},
	}
}

func servingRequest(node string, address net.IP) *certRequest {
	p := clientRequest(node)
	p.signer, p.usages = "kubernetes.io/kubelet-serving", "digital signature, key encipherment, server auth"
	p.user, p.groups = "system:node:"+node, []string{"system:nodes", "system:authenticated"}
	p.DNSNames, p.IPAddresses = []string{node}, []net.IP{address}
	return p
}

func (w *world) submit(name string, p *certRequest) {
	w.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		w.Fatal(err)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &p.CertificateRequest, key)
	if err != nil {
		w.Fatal(err)
	}
	const binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
	if !w.api.Has(binding + "/anyone-asks") {
		w.api.Create(w, binding, `{metadata: {name: anyone-asks}, roleRef: {kind: ClusterRole, name: "system:node-bootstrapper"},
  subjects: [{kind: Group, name: "system:authenticated"}]}`)
	}
	body := fmt.Sprintf(`{metadata: {name: %s}, spec: {signerName: %s, usages: [%s], request: %q}}`, name, p.signer, p.usages,
		base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})))
	kubetest.Eventually(w, "the binding has taken effect", func() bool {
		_, err = w.api.Do(http.MethodPost, csrs, body, http.Header{"Impersonate-User": {p.user}, "Impersonate-Group": p.groups})
		return err == nil || !strings.Contains(err.Error(), "cannot create resource")
	})
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) awaitSignature(name string) {
	w.Helper()
	w.expect(name+" is approved", strings.Contains(w.api.Field(w, csrs+"/"+name, "status", "conditions"), `"Approved"`))
	kubetest.Eventually(w, name+" is signed", func() bool { return w.api.Field(w, csrs+"/"+name, "status", "certificate") != "" })
}

func certificates(w *world) {
	w.api.RunControllers(w, "csrsigning")
	w.plan("nodes: {worker: {}, etcd: {}}")
	w.create("c-ctlplane-0", "c-worker-0")
	w.join("c-ctlplane-0")
	own, others := w.status("c-ctlplane-0").Addresses[0].AsSlice(), w.status("c-worker-0").Addresses[0].AsSlice()
	client := func() *certRequest { return clientRequest("c-worker-0") }
	serving := func() *certRequest { return servingRequest("c-ctlplane-0", own) }
	bad := []struct {
		certRequest *certRequest
		spoil       func(*certRequest)
		why         string
	}{
		{client(), func(p *certRequest) { p.signer = "kubernetes.io/kube-apiserver-client" }, "its signer"},
		{client(), func(p *certRequest) { p.user = "system:serviceaccount:default:default" }, "not from the node bootstrapper"},
		{client(), func(p *certRequest) { p.groups = append(p.groups, "more") }, "groups are not exactly"},
		{client(), func(p *certRequest) { p.usages += ", server auth" }, "its usages"},
		{client(), func(p *certRequest) { p.DNSNames = []string{"c-worker-0"} }, "no alternative names"},
		{client(), func(p *certRequest) { p.Subject.Organization = []string{"system:nodes", "system:masters"} }, "its subject"},
		{client(), func(p *certRequest) { p.Subject.CommonName = "c-worker-0" }, "its subject"},
		{clientRequest("c-worker-1"), nil, "exactly one of the cluster's VMs"},
		{clientRequest("c-worker-0.example.com:x"), nil, "cannot be the name of a Node"},
		{clientRequest("c-ctlplane-0.example.com"), nil, "has a Node already"},
		{serving(), func(p *certRequest) { p.DNSNames = append(p.DNSNames, "c-ctlplane-0.default.svc") }, "is not a name of"},
		{clientRequest("c-ctlplane-0"), nil, "has a Node already"},
		{clientRequest("c-etcd-0"), nil, "is to be no Node"},
		{serving(), func(p *certRequest) { p.user = "system:node:c-worker-0" }, "not from the node that it names"},
		{serving(), func(p *certRequest) { p.groups = p.groups[1:] }, "its groups lack"},
		{serving(), func(p *certRequest) { p.usages = "digital signature, client auth" }, "its usages"},
		{serving(), func(p *certRequest) { p.DNSNames = append(p.DNSNames, "kubernetes.default") }, "is not a name of"},
		{serving(), func(p *certRequest) { p.IPAddresses = append(p.IPAddresses, others) }, "is not an address of"},
		{serving(), func(p *certRequest) { p.EmailAddresses = []string{"a@example.com"} }, "e-mail"},
		{servingRequest("c-worker-0", others), nil, "has no Node"},
	}
	var notes []string
	for i, c := range bad {
		if c.spoil != nil {
			c.spoil(c.certRequest)
		}
		w.submit(fmt.Sprint("bad-", i), c.certRequest)
		notes = append(notes, fmt.Sprintf("^note: csr bad-%d is left alone: .*%s", i, c.why))
	}
	w.submit("client", client())
	w.submit("serving", serving())
	w.diff(append(notes, "^update csr client: .*c-worker-0$", "^update csr serving: .*c-ctlplane-0$")...)

	w.syncUntil(`\Await node c-worker-0: .*\nc-ctlplane-0 is`)
	w.awaitSignature("client")
	w.awaitSignature("serving")
	for i := range bad {
		w.equal("the status of a bad request", w.api.Field(w, fmt.Sprint(csrs, "/bad-", i), "status"), "{}")
	}
}

// joinWithDomain has each kubelet add a domain to its name, on a hypervisor that hides the VM's ID.
func joinWithDomain(w *world) {
	w.api.RunControllers(w, "csrsigning")
	w.register("c-worker-0.novalocal", "an-earlier-machine", "Unknown")
	w.register("c-worker-0.example.org", "another-machine", "Unknown")
	w.plan(`dns: domain: "example.com", nodes: worker: labels: tier: "gold"`)
	w.create("c-ctlplane-0", "c-worker-0")
	w.age(time.Minute)
	for _, vm := range []string{"c-ctlplane-0", "c-worker-0"} {
		node, address := vm+".novalocal", w.status(vm).Addresses[0]
		w.submit("client-"+vm, clientRequest(node))
		w.syncUntil(`\Await node ` + vm + `: `)
		w.awaitSignature("client-" + vm)

		w.api.Create(w, nodes, `{metadata: {name: %s}, status: {nodeInfo: {systemUUID: hardware},
  addresses: [{type: InternalIP, address: %q}], conditions: [{type: Ready, status: "True"}]}}`, node, address)
		serving := servingRequest(node, address.AsSlice())
		serving.DNSNames = append(serving.DNSNames, vm, vm+".c.example.com")
		w.submit("serving-"+vm, serving)
	}
	w.converge()
	w.awaitSignature("serving-c-ctlplane-0")
	w.awaitSignature("serving-c-worker-0")
	w.equal("the labels", w.api.Field(w, nodes+"/c-worker-0.novalocal", "metadata", "labels"), `{"tier":"gold"}`)

	w.plan(`dns: domain: "example.com", nodes: worker: replicas: 0`)
	w.converge()
	w.expect("the Node goes with its VM", !w.api.Has(nodes+"/c-worker-0.novalocal"))
	w.expect("the Node of another domain is left", w.api.Has(nodes+"/c-worker-0.example.org"))
}

// aged shows an inspector VMs that were created earlier than they were.
type aged struct {
	guest.Inspector
	by time.Duration
}

func (a aged) Inspect(ctx context.Context, view planner.View) planner.GuestState {
	view.Sites = slices.Clone(view.Sites)
	objects := slices.Clone(view.Sites[0].Objects)
	for i := range objects {
		objects[i].Created = objects[i].Created.Add(-a.by)
	}
	view.Sites[0].Objects = objects
	return a.Inspector.Inspect(ctx, view)
}

func (w *world) age(by time.Duration) {
	w.wrap = func(inspector guest.Inspector) guest.Inspector { return aged{inspector, by} }
}

func lateCertificate(w *world) {
	w.api.RunControllers(w, "csrsigning")
	w.plan("")
	w.create("c-ctlplane-0")
	w.submit("late", clientRequest("c-ctlplane-0"))
	w.age(-10 * time.Minute)
	w.diff("^note: csr late is left alone: it is older than the VM")

	w.age(2*time.Hour + time.Minute)
	digest := w.syncUntil(`^update csr late: .*\[approval\]`).Clusters[0].Digest
	w.equal("the status of the late request", w.api.Field(w, csrs+"/late", "status"), "{}")
	w.approve = digest
	w.syncUntil(`\Await node c-ctlplane-0: .*\nc-ctlplane-0 is`)
	w.awaitSignature("late")
}

func certificateAfterASleep(w *world) {
	const stopped = `state: "stopped"`
	report := func(name string, at time.Time) {
		w.api.Patch(w, nodes+"/"+name+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, at.Format(time.RFC3339))
	}
	w.api.RunControllers(w, "csrsigning")
	w.plan("nodes: worker: {}")
	w.build("c-ctlplane-0", "c-worker-0")
	report("c-ctlplane-0", time.Now().Add(-time.Minute))
	report("c-worker-0", time.Now().Add(-time.Minute))
	w.plan("nodes: worker: {}, " + stopped)
	w.converge()

	// Both Nodes still say Ready, and the worker waits for a quorum all the same.
	w.plan("nodes: worker: {}")
	w.age(90 * 24 * time.Hour)
	w.syncUntil("^wait node c-ctlplane-0: waking: its kubelet has not reported", `^update power c-worker-0: .*\[turn\]`)
	w.submit("early", clientRequest("c-worker-0"))
	w.submit("expired", clientRequest("c-ctlplane-0"))
	w.syncUntil(`\Await node c-ctlplane-0: waking: .*\nupdate power c-worker-0: .*\[turn\].*\n[^u]`)
	w.awaitSignature("expired")
	w.equal("the status of a request for a VM that is off", w.api.Field(w, csrs+"/early", "status"), "{}")

	report("c-ctlplane-0", time.Now().Add(time.Minute))
	report("c-worker-0", time.Now().Add(time.Minute))
	w.submit("again", clientRequest("c-ctlplane-0"))
	w.converge()
	w.diff("^note: csr again is left alone: .*has a Node already", "^note: csr early is left alone")
}
