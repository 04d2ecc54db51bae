package safety

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An OpenShift cluster is inspected and changed by planctl's real code, through an API in memory. But for
// etcd's members, which that code reaches by an exec: operator_test.go stands in for those.

const (
	versionPath   = "/apis/config.openshift.io/v1/clusterversions/version"
	operatorsPath = "/apis/config.openshift.io/v1/clusteroperators"
	poolsPath     = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools"
	etcdPath      = "/apis/operator.openshift.io/v1/etcds/cluster"
	bootstrapPath = "/api/v1/namespaces/kube-system/configmaps/bootstrap"
	pointersPath  = "/api/v1/namespaces/openshift-machine-api/secrets"
	patchVersion  = "PATCH clusterversions/version"
)

// A shiftClient is one connection of a process to the endpoint.
type shiftClient struct{ kubeClient }

func (c shiftClient) RoundTrip(r *http.Request) (response *http.Response, err error) {
	c.sleep(latency)
	defer c.sleep(0)
	w := c.world
	if r.Method == http.MethodGet {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.snapshot()
		return c.serve(func(s *shift) (any, *apierrors.StatusError) { return s.read(r) })
	}
	body, err := io.ReadAll(r.Body)
	must(err)
	at := strings.TrimSuffix(r.URL.Path, "/approval")
	err = c.write(r.Context(), r.Method+" "+shortPath(at), func() (err error) {
		response, err = c.serve(func(s *shift) (any, *apierrors.StatusError) { //nolint:bodyclose // The caller closes it.
			if at == versionPath {
				w.changeRequest(body)
				return s.read(r)
			}
			return s.cluster.api.change(r, at, body)
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// serve is called with the world locked.
func (c shiftClient) serve(handle func(*shift) (any, *apierrors.StatusError)) (*http.Response, error) {
	switch s := c.world.shift; {
	case s == nil || !s.answers || c.dead.Load():
		return nil, errRefused
	case !s.cluster.api.roots.Equal(c.tls.RootCAs):
		return nil, &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}
	case !c.isIn("system:masters", s.cluster.api.ca):
		return respond(nil, apierrors.NewUnauthorized("Unauthorized")), nil
	default:
		return respond(handle(s)), nil
	}
}

func (s *shift) read(r *http.Request) (any, *apierrors.StatusError) {
	c, at := s.cluster, r.URL.Path
	pool, isPointer := strings.CutSuffix(path.Base(at), "-user-data-managed")
	switch {
	case at == versionPath:
		return c.version(), nil
	case at == operatorsPath:
		return objectList(object("ingress", `"status": {"conditions": [%s, %s]}`,
			condition("Available", c.running() != "", c.api.started, "no router runs"), condition("Progressing", c.settled.IsZero(), c.settled, "it is rolling out"))), nil
	case at == poolsPath:
		return objectList(s.pool("master"), s.pool("worker")), nil
	case !c.bootstrapped:
	case at == bootstrapPath:
		return &corev1.ConfigMap{Data: map[string]string{"status": "complete"}}, nil
	case at == etcdPath:
		return object("cluster", `"status": {"conditions": [%s]}`, condition("EtcdBootstrapMemberRemoved", true, c.api.started, "")), nil
	case isPointer && path.Dir(at) == pointersPath:
		return &corev1.Secret{Data: map[string][]byte{"userData": c.configs.pointer(pool)}}, nil
	}
	return c.api.read(r)
}

func object(name, fields string, args ...any) json.RawMessage {
	return fmt.Appendf(nil, `{"apiVersion": "openshift.io/v1", "kind": "Object", "metadata": {"name": %q}, %s}`, name, fmt.Sprintf(fields, args...))
}

func objectList(items ...json.RawMessage) json.RawMessage {
	encoded, err := json.Marshal(items)
	must(err)
	return fmt.Appendf(nil, `{"apiVersion": "openshift.io/v1", "kind": "ObjectList", "metadata": {"resourceVersion": "1"}, "items": %s}`, encoded)
}

func condition(kind string, holds bool, since time.Time, message string) string {
	status := map[bool]string{true: "True", false: "False"}[holds]
	return fmt.Sprintf(`{"type": %q, "status": %q, "lastTransitionTime": %q, "message": %q}`, kind, status, since.UTC().Format(time.RFC3339), message)
}

func releaseImage(version string) string { return "registry.example.com/release:" + version }

func releaseFields(version string) string {
	return fmt.Sprintf(`"version": %q, "image": %q`, version, releaseImage(version))
}

// version returns the ClusterVersion.
func (c *shiftCluster) version() json.RawMessage {
	var history []string
	for i, version := range c.history {
		history = append(history, fmt.Sprintf(`{%s, "state": %q}`, releaseFields(version), map[bool]string{true: "Completed", false: "Partial"}[i > 0 || c.reached]))
	}
	request, offered := "null", ""
	if c.request != "" {
		request = "{" + releaseFields(c.request) + "}"
	}
	if next := offers[c.history[0]]; next != "" {
		offered = "{" + releaseFields(next) + "}"
	}
	return fmt.Appendf(nil, `{"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
		"metadata": {"name": "version", "resourceVersion": "1", "annotations": {"planctl/upgrade": %q}},
		"spec": {"channel": "stable-4.22", "desiredUpdate": %s},
		"status": {"history": [%s], "availableUpdates": [%s], "conditions": [%s, %s, %s]}}`,
		c.mark, request, strings.Join(history, ", "), offered,
		condition("Available", c.running() != "", c.api.started, ""), condition("Progressing", !c.reached, c.api.started, "Working towards "+c.history[0]),
		condition("ReleaseAccepted", !c.refused, c.api.started, "the release cannot be verified"))
}

// pool returns a MachineConfigPool.
func (s *shift) pool(name string) json.RawMessage {
	c, nodes, updated := s.cluster, s.poolOf(name), 0
	for _, node := range nodes {
		if s.nodes[serverOf(node)].config == c.config {
			updated++
		}
	}
	return object(name, `"spec": {"configuration": {"name": "rendered-%d"}},
		"status": {"configuration": {"name": "rendered-%d"}, "machineCount": %d, "updatedMachineCount": %d}`, c.config, c.pools[name], len(nodes), updated)
}

// changeRequest applies a merge patch of the ClusterVersion. It is called with the world locked.
func (w *world) changeRequest(body []byte) {
	var patch struct {
		Metadata struct{ Annotations map[string]string }
		Spec     struct{ DesiredUpdate upgradeRequest }
	}
	must(json.Unmarshal(body, &patch))
	c := w.shift.cluster
	w.judgeRequest(patch.Spec.DesiredUpdate)
	c.request, c.mark, c.refused = patch.Spec.DesiredUpdate.Version, patch.Metadata.Annotations["planctl/upgrade"], false
}

type upgradeRequest struct {
	Version, Image string
	Force          bool
}
