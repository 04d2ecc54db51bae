//go:build lab

package kubeadm

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const (
	configMaps  = "/api/v1/namespaces/kube-system/configmaps"
	daemonSets  = "/apis/apps/v1/namespaces/kube-system/daemonsets"
	deployments = "/apis/apps/v1/namespaces/kube-system/deployments"
	bindings    = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
	newBinding  = bindings + "/kubeadm:apiserver-kubelet-client"

	byHand = "# edited by hand"
)

// A liveCluster has what kubeadm init of 1.30.4 leaves in a real API server, with a person's edits.
type liveCluster struct {
	*threeVoters
	t      *testing.T
	server *kubetest.Server
	// writesLeft is how many more get through, as before a kill.
	writesLeft int
	next       http.RoundTripper
}

func newLiveCluster(t *testing.T, server *kubetest.Server, version, config string) *liveCluster {
	c := &liveCluster{threeVoters: newThreeVoters("1.30.4", version), t: t, server: server, writesLeft: 1000}
	if config != "" {
		c.view.Cluster.Kubeadm.Config = schema.NewFile("kubeadm.yaml", []byte(config))
	}
	access := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: server.Authority.Cert, ServerName: serverName}}
	access.CertData, access.KeyData = server.Authority.Issue(t, ownUser, time.Now().Add(time.Hour), AdminGroup)
	access.Wrap(func(next http.RoundTripper) http.RoundTripper {
		c.next = next
		return c
	})
	var err error
	if c.api, err = kubeconfig.Connect(access); err == nil {
		c.core, err = typedcorev1.NewForConfigAndClient(c.api.Config, c.api.HTTP)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{configMaps, daemonSets, deployments, newBinding} {
		if server.Has(path) {
			server.Delete(t, path)
		}
	}
	server.Create(t, configMaps, `{metadata: {name: kubeadm-config}, data: {note: mine, ClusterConfiguration: %q}}`, "kubernetesVersion: v1.30.4\nimageRepository: registry.k8s.io\n"+byHand)
	server.Create(t, configMaps, `{metadata: {name: kubelet-config}, data: {kubelet: %q}}`, byHand)
	server.Create(t, configMaps, `{metadata: {name: kube-proxy}, data: {config.conf: %[1]q, kubeconfig.conf: %[1]q}}`, byHand)
	server.Create(t, configMaps, `{metadata: {name: coredns}, data: {Corefile: %q}}`, byHand)
	const workload = `{metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
		spec: {containers: [{name: sidecar, image: mine}, {name: %[1]s, image: %[2]q, args: [mine]}]}}}}`
	server.Create(t, daemonSets, workload, kubeProxy, "registry.k8s.io/kube-proxy:v1.30.4")
	server.Create(t, deployments, workload, coreDNS, "registry.k8s.io/coredns/coredns:v1.11.1")
	return c
}

var errKilled = errors.New("killed")

func (c *liveCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		if c.writesLeft--; c.writesLeft < 0 {
			return nil, errKilled
		}
	}
	return c.next.RoundTrip(r)
}

func (c *liveCluster) begin(id string, fields ...string) {
	c.state.Kubeadm.Change = &providers.SettingsChange{ID: id, Fields: fields}
}

// step runs one with a kill before each of its writes in turn, and then twice to its end.
func (c *liveCluster) step(kind providers.Kind) {
	c.t.Helper()
	action := planner.Action{Verb: planner.Update, Key: providers.Key{Kind: kind}, SettingsChange: c.state.Kubeadm.Change}
	before := c.applied()
	for writes := 0; ; writes++ {
		c.writesLeft = writes
		if err := c.applyChange(c.t.Context(), action); err == nil {
			break
		} else if !errors.Is(err, errKilled) || c.applied() != before {
			c.t.Fatalf("%s, after %d writes, has applied %v: %v", kind, writes, c.applied(), err)
		}
	}
	c.writesLeft = 1000
	if err := c.applyChange(c.t.Context(), action); err != nil {
		c.t.Fatalf("%s, repeated: %v", kind, err)
	}
}

func (c *liveCluster) applied() planner.Applied { return *c.inspectChange(c.t.Context()).Applied }

func (c *liveCluster) expect(what string, got any, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			c.t.Errorf("%s lacks %q: %v", what, part, got)
		}
	}
}

func (c *liveCluster) expectData(name, key string, parts ...string) {
	c.t.Helper()
	c.expect(name+"'s "+key, c.server.Field(c.t, configMaps+"/"+name, "data", key), parts...)
}

// expectImage also counts the versions of an add-on, as each is a restart.
func (c *liveCluster) expectImage(collection, name, image string, generation int) {
	c.t.Helper()
	path := collection + "/" + name
	c.expect(name, c.server.Field(c.t, path, "spec", "template", "spec", "containers"),
		`{"name":"sidecar","image":"mine"`, fmt.Sprintf(`{"name":%q,"image":%q,"args":["mine"]`, name, image))
	c.expect(name+"'s generation", c.server.Field(c.t, path, "metadata", "generation"), fmt.Sprint(generation))
}

func (c *liveCluster) setImage(path, name, image string) {
	c.server.Patch(c.t, path+"/"+name, `{"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "mine"}, {"name": %q, "image": %q, "args": ["mine"]}]}}}}`, name, image)
}

func TestLabSettingsChange(t *testing.T) {
	server := kubetest.Start(t, "--runtime-config=networking.k8s.io/v1beta1=true")
	server.Create(t, bindings, `{metadata: {name: %[1]q}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: %[1]q}]}`, AdminGroup)

	t.Run("an upgrade", func(t *testing.T) {
		c := newLiveCluster(t, server, "1.31.2", "")
		c.begin("one", schema.SettingVersion)
		c.step(planner.KindConfig)
		c.expect("what is applied", c.applied(), "{one }")
		c.expectData(kubeadmConfig, clusterKey, "kubeadm.k8s.io/v1beta4", "kubernetesVersion: v1.31.2", "ControlPlaneKubeletLocalMode: true", "controlPlaneEndpoint: 192.0.2.1:6443")
		c.expectImage(daemonSets, kubeProxy, "registry.k8s.io/kube-proxy:v1.30.4", 1)
		kubetest.Eventually(t, "an API server without a group may reach a kubelet", func() bool {
			answer, _ := server.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
				`{spec: {user: kube-apiserver-kubelet-client, resourceAttributes: {verb: create, resource: nodes, subresource: proxy}}}`, nil)
			return strings.Contains(string(answer), `"allowed":true`)
		})
		c.step(planner.KindAddons)
		c.expect("what is applied", c.applied(), "{one one}")
		c.expect("the notes", c.inspectChange(t.Context()).Notes, "[]")
		c.expectImage(daemonSets, kubeProxy, "registry.k8s.io/kube-proxy:v1.31.2", 2)
		c.expectImage(deployments, coreDNS, "registry.k8s.io/coredns/coredns:v1.11.3", 2)
		c.expectData(kubeadmConfig, "note", "mine")
		c.expectData("kubelet-config", "kubelet", byHand)
		c.expectData(kubeProxy, "config.conf", byHand)
		c.expectData(coreDNS, "Corefile", byHand)
	})

	t.Run("the settings of the kubelet and the proxy", func(t *testing.T) {
		c := newLiveCluster(t, server, "1.30.4", "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, maxPods: 200}\n---\n"+
			"{apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, mode: nftables}\n")
		c.begin("one", schema.SettingKubelet, schema.SettingProxy)
		c.step(planner.KindConfig)
		c.expectData("kubelet-config", "kubelet", "maxPods: 200", "serverTLSBootstrap: true")
		c.expectData(kubeProxy, "config.conf", byHand)
		c.step(planner.KindAddons)
		c.expectData(kubeProxy, "config.conf", "mode: nftables", "clusterCIDR: 10.244.0.0/16", "kubeconfig: /var/lib/kube-proxy/kubeconfig.conf")
		c.expectData(kubeProxy, "kubeconfig.conf", byHand)
		c.expectData(kubeadmConfig, clusterKey, byHand)
		c.expectImage(daemonSets, kubeProxy, "registry.k8s.io/kube-proxy:v1.30.4", 2)
		c.expectImage(deployments, coreDNS, "registry.k8s.io/coredns/coredns:v1.11.1", 1)
	})

	t.Run("a new repository takes the place of an unfinished one", func(t *testing.T) {
		c := newLiveCluster(t, server, "1.30.4", "")
		c.setImage(deployments, coreDNS, "own/coredns:v1.11.1")
		for _, repository := range []string{"misspelt", "mirror"} {
			c.view.Cluster.Kubeadm.ImageRepository = repository
			c.begin(repository, schema.SettingRepository)
			c.step(planner.KindConfig)
		}
		c.expect("the notes", c.inspectChange(t.Context()).Notes, "[coredns does not get the image mirror/coredns:v1.11.1: it has own/coredns:v1.11.1, and that is not kubeadm's]")
		c.step(planner.KindAddons)
		c.expectData(kubeadmConfig, clusterKey, "kubeadm.k8s.io/v1beta3", "imageRepository: mirror")
		c.expectImage(daemonSets, kubeProxy, "mirror/kube-proxy:v1.30.4", 2)
		c.expectImage(deployments, coreDNS, "own/coredns:v1.11.1", 2)
	})

	t.Run("without add-ons and without kubeadm-config", func(t *testing.T) {
		c := newLiveCluster(t, server, "1.30.4", "")
		for _, path := range []string{configMaps, daemonSets, deployments} {
			server.Delete(t, path)
		}
		c.begin("one", schema.SettingProxy)
		c.step(planner.KindConfig)
		c.step(planner.KindAddons)
		c.expect("what is applied", c.applied(), "{one one}")
		c.expectData(kubeadmConfig, clusterKey, "kubernetesVersion: v1.30.4")
		if server.Has(configMaps+"/"+kubeProxy) || server.Has(daemonSets+"/"+kubeProxy) {
			t.Error("kube-proxy is back")
		}
	})

	t.Run("a removed API and a certificate", func(t *testing.T) {
		c := newLiveCluster(t, server, "1.37.0", "")
		c.servers = dialling(strings.TrimPrefix(server.URL, "https://"), c.api.Config)
		removed := func(from, to string) string {
			c.state.Kubeadm.Settings[0].Value = from
			c.plan(to)
			found := c.inspectRemovedAPIs(t.Context(), c.nodes)
			return fmt.Sprint(found.Names, found.Err)
		}
		c.expect("before any use", removed("1.36.0", "1.37.0"), "[] <nil>")
		// Both are deprecated, and only the first has an end.
		if !server.Has("/apis/networking.k8s.io/v1beta1/servicecidrs") || !server.Has("/api/v1/endpoints") {
			t.Fatal("this test needs a kube-apiserver of 1.34 to 1.36")
		}
		kubetest.Eventually(t, "the use is counted", func() bool { return removed("1.36.0", "1.37.0") == "[servicecidrs.v1beta1.networking.k8s.io] <nil>" })
		c.expect("for a minor that keeps it", removed("1.35.0", "1.36.0"), "[] <nil>")
		found := c.inspectCertificates(t.Context(), c.nodes)
		if left := time.Until(found.Certificates["a"].Expires); left.Round(time.Hour) != 24*time.Hour {
			t.Errorf("the certificate has %v left: %v", left, found.Notes)
		}
	})
}
