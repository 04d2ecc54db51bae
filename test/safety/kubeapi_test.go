package safety

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/kubeadm"
	realkubernetes "github.com/planctl/planctl/reconcile/guest/kubernetes"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
)

// A kubeadm cluster is inspected and changed by planctl's real code, through an API in memory.

const (
	nodesPath   = "/api/v1/nodes"
	secretsPath = "/api/v1/namespaces/kube-system/secrets" //nolint:gosec // It is a path.
	podsPath    = "/api/v1/namespaces/kube-system/pods"
	certsPath   = secretsPath + "/kubeadm-certs"
	cniPath     = "/api/v1/namespaces/kube-system/configmaps/cni"
	infoPath    = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
	nodeGroup   = "system:bootstrappers:kubeadm:default-node-token"
)

// A kubeAPI is the API that one kubeadm init has started.
type kubeAPI struct {
	endpoint string
	started  time.Time
	pki      map[string][]byte
	ca       *x509.Certificate
	roots    *x509.CertPool
	// objects holds them by their paths.
	objects map[string]metav1.Object
	members etcd
	answers bool
	// acknowledged and refused count a client's writes.
	acknowledged, refused int
	// restoredBy is the node that has started it from a backup, if one has.
	restoredBy *joiner
	// collected is true once a record has said that planctl has the CAs.
	collected bool
	// tokens says of each token's path whether it was there after the last write.
	tokens map[string]bool
}

func newKubeAPI(endpoint string) *kubeAPI {
	return &kubeAPI{endpoint: endpoint, started: time.Now(), objects: map[string]metav1.Object{}, answers: true, tokens: map[string]bool{}}
}

func (a *kubeAPI) put(at string, object metav1.Object) metav1.Object {
	object.SetName(path.Base(at))
	object.SetResourceVersion("1")
	object.SetUID(types.UID(rand.Text()))
	object.SetCreationTimestamp(metav1.Now())
	if old := a.objects[at]; old != nil {
		object.SetUID(old.GetUID())
		object.SetCreationTimestamp(old.GetCreationTimestamp())
	}
	if secret, is := object.(*corev1.Secret); is && secret.StringData != nil {
		secret.Data = map[string][]byte{}
		for key, value := range secret.StringData {
			secret.Data[key] = []byte(value)
		}
		secret.StringData = nil
	}
	a.objects[at] = object
	return object
}

// nodes takes a nil API.
func (a *kubeAPI) nodes() (nodes []*corev1.Node) {
	if a == nil {
		return nil
	}
	for _, object := range a.objects {
		if node, is := object.(*corev1.Node); is {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// node returns nil if there is none.
func (a *kubeAPI) node(name string) *corev1.Node {
	node, _ := a.objects[nodesPath+"/"+name].(*corev1.Node)
	return node
}

func (a *kubeAPI) bootstrapTokens() map[string]map[string][]byte {
	tokens := map[string]map[string][]byte{}
	for at, object := range a.objects {
		if secret, is := object.(*corev1.Secret); is && secret.Type == corev1.SecretTypeBootstrapToken {
			tokens[at] = secret.Data
		}
	}
	return tokens
}

func (a *kubeAPI) expireTokens() {
	for at, token := range a.bootstrapTokens() {
		if end, err := time.Parse(time.RFC3339, string(token["expiration"])); err == nil && time.Now().After(end) {
			delete(a.objects, at)
		}
	}
}

// admits reports whether a bearer token is one that may join.
func (a *kubeAPI) admits(bearer string) bool {
	id, secret, _ := strings.Cut(bearer, ".")
	token := a.bootstrapTokens()[secretsPath+"/bootstrap-token-"+id]
	return string(token["token-id"]) == id && string(token["token-secret"]) == secret &&
		string(token["usage-bootstrap-authentication"]) == "true" && string(token["auth-extra-groups"]) == nodeGroup
}

// clusterInfo is signed with each token, once the controller manager runs. That is later than init ends.
func (a *kubeAPI) clusterInfo() *corev1.ConfigMap {
	encode := base64.RawURLEncoding.EncodeToString
	config := fmt.Sprintf("apiVersion: v1\nkind: Config\nclusters:\n- name: ''\n  cluster: {server: 'https://%s', certificate-authority-data: %s}\n",
		a.endpoint, base64.StdEncoding.EncodeToString(a.pki["ca.crt"]))
	info := &corev1.ConfigMap{Data: map[string]string{"kubeconfig": config}}
	if time.Since(a.started) < phaseTime {
		return info
	}
	for _, token := range a.bootstrapTokens() {
		header, mac := encode(fmt.Appendf(nil, `{"alg":"HS256","kid":%q}`, token["token-id"])), hmac.New(sha256.New, token["token-secret"])
		mac.Write([]byte(header + "." + encode([]byte(config))))
		info.Data["jws-kubeconfig-"+string(token["token-id"])] = header + ".." + encode(mac.Sum(nil))
	}
	return info
}

type listing struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []metav1.Object `json:"items"`
}

func (a *kubeAPI) read(r *http.Request) (any, *apierrors.StatusError) {
	at := r.URL.Path
	switch {
	case at == infoPath:
		return a.clusterInfo(), nil
	case at == "/api/v1":
		return metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "configmaps", Kind: "ConfigMap", Namespaced: true}}}, nil
	case a.objects[at] != nil:
		return a.objects[at], nil
	case !slices.Contains([]string{"nodes", "secrets", "pods", "certificatesigningrequests"}, path.Base(at)):
		return nil, apierrors.NewNotFound(kubeschema.GroupResource{}, at)
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	must(err)
	list := listing{Metadata: metav1.ListMeta{ResourceVersion: "1"}}
	for _, other := range slices.Sorted(maps.Keys(a.objects)) {
		if path.Dir(other) == at && selector.Matches(labels.Set(a.objects[other].GetLabels())) {
			list.Items = append(list.Items, a.objects[other])
		}
	}
	return list, nil
}

// decode reads JSON, YAML and protobuf.
func decode(body []byte) metav1.Object {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	must(err)
	return object.(metav1.Object)
}

func (a *kubeAPI) change(r *http.Request, at string, body []byte) (any, *apierrors.StatusError) {
	old, applies := a.objects[at], r.Header.Get("Content-Type") == string(types.ApplyPatchType)
	switch {
	case r.Method == http.MethodPost && old != nil:
		return nil, apierrors.NewAlreadyExists(kubeschema.GroupResource{}, at)
	case r.Method == http.MethodPost || applies:
	case old == nil:
		return nil, apierrors.NewNotFound(kubeschema.GroupResource{}, at)
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options)
		must(err)
		if only := options.Preconditions; only != nil && *only.UID != old.GetUID() {
			return nil, apierrors.NewConflict(kubeschema.GroupResource{}, at, errors.New("it has another UID"))
		}
		delete(a.objects, at)
		return old, nil
	case r.Method == http.MethodPatch:
		before, err := json.Marshal(old)
		must(err)
		after, err := strategicpatch.StrategicMergePatch(before, body, old)
		must(err)
		patched := reflect.New(reflect.TypeOf(old).Elem()).Interface().(metav1.Object)
		must(json.Unmarshal(after, patched))
		return a.put(at, patched), nil
	}
	return a.put(at, decode(body)), nil
}

// kubeadm has a stand-in for each of its ways to the network.
func (p *process) kubeadm() kubeadm.Distribution {
	connect := func(dialler http.RoundTripper) http.RoundTripper { return p.clientFor(dialler) }
	return kubeadm.Distribution{WrapTransport: connect, Etcd: tunnel{membership{p}}, Receiver: receiver{p}, APIServers: apiServers{p}}
}

// clientFor asks the transport that would dial only for its side of TLS.
func (p *process) clientFor(dialler http.RoundTripper) kubeClient {
	config, err := utilnet.TLSClientConfig(dialler)
	must(err)
	return kubeClient{p, config}
}

func (p *process) kubernetesCheck() guest.Check {
	connect := func(dialler http.RoundTripper) http.RoundTripper {
		if _, isKubeadms := dialler.(kubeClient); isKubeadms {
			return dialler
		}
		return shiftClient{p.clientFor(dialler)}
	}
	return &realkubernetes.Check{Distributions: []guest.Distribution{p.kubeadm(), openshift.Distribution{}}, WrapTransport: connect}
}

// A kubeClient is one connection of a process to the endpoint.
type kubeClient struct {
	*process
	tls *tls.Config
}

var errRefused = errors.New("connection refused")

func (c kubeClient) RoundTrip(r *http.Request) (response *http.Response, err error) {
	c.sleep(latency)
	defer c.sleep(0)
	w := c.world
	if r.Method == http.MethodGet {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.snapshot()
		return c.serve(r, func(a *kubeAPI) (any, *apierrors.StatusError) { return a.read(r) })
	}
	body, err := io.ReadAll(r.Body)
	must(err)
	at := r.URL.Path
	if r.Method == http.MethodPost {
		at += "/" + decode(body).GetName()
	}
	err = c.write(r.Context(), r.Method+" "+w.nameInKubernetes(at), func() (err error) {
		response, err = c.serve(r, func(a *kubeAPI) (any, *apierrors.StatusError) { return a.change(r, at, body) }) //nolint:bodyclose // The caller closes it.
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// nameInKubernetes describes an object in the same words in every run.
func (w *world) nameInKubernetes(at string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.kube.joiners {
		if j.tokenPath() == at {
			return "token of " + j.name
		}
	}
	return shortPath(at)
}

func shortPath(at string) string { return path.Base(path.Dir(at)) + "/" + path.Base(at) }

// serve is called with the world locked.
func (c kubeClient) serve(r *http.Request, handle func(*kubeAPI) (any, *apierrors.StatusError)) (*http.Response, error) {
	if c.world.kube == nil {
		return nil, errRefused
	}
	api := c.world.kube.api
	bearer, hasToken := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case api == nil || !api.answers || c.dead.Load() || c.world.blind.Load():
		return nil, errRefused
	case c.tls.InsecureSkipVerify && hasToken:
		c.world.violate("a token is sent to a server that has proven nothing")
	case !c.tls.InsecureSkipVerify && !api.roots.Equal(c.tls.RootCAs):
		return nil, &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}
	}
	if r.URL.Path == infoPath || c.isIn("kubeadm:cluster-admins", api.ca) || r.Method == http.MethodGet && r.URL.Path == certsPath && api.admits(bearer) {
		return respond(handle(api)), nil
	}
	return respond(nil, apierrors.NewUnauthorized("Unauthorized")), nil
}

func respond(answer any, refusal *apierrors.StatusError) *http.Response {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	if refusal != nil {
		status := refusal.Status()
		status.APIVersion, status.Kind, answer = "v1", "Status", &status
		reply.WriteHeader(int(status.Code))
	}
	must(json.NewEncoder(reply).Encode(answer))
	return reply.Result()
}

// isIn reports whether a CA has put the client in a group. It spares the signature's check, which would be most of a test's time.
func (c kubeClient) isIn(group string, ca *x509.Certificate) bool {
	if c.tls.GetClientCertificate == nil {
		return false
	}
	own, err := c.tls.GetClientCertificate(new(tls.CertificateRequestInfo))
	return err == nil && own.Leaf != nil && bytes.Equal(own.Leaf.AuthorityKeyId, ca.SubjectKeyId) &&
		time.Now().Before(own.Leaf.NotAfter) && slices.Contains(own.Leaf.Subject.Organization, group)
}

// A tunnel leads to the simulated etcd of a kubeadm cluster.
type tunnel struct{ membership }

func (t tunnel) Inspect(_ context.Context, view planner.View, found *planner.GuestState) {
	members, err := t.members(view)
	found.Etcd = &planner.Etcd{Members: members, Err: err, NodesJoin: true}
}

func (t tunnel) Remove(ctx context.Context, view planner.View, node string) error {
	return t.remove(ctx, view, node)
}
