//go:build lab

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// clusterInfo returns nil once kubeadm init is near its end, and the endpoint leads to it. Anyone may ask.
func (l *kubeLab) clusterInfo(endpoint string) error {
	transport := l.host.Transport()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true} // the test has no CA yet, and sends no secret
	client := http.Client{Transport: transport, Timeout: 30 * time.Second}
	response, err := client.Get("https://" + endpoint + "/api/v1/namespaces/kube-public/configmaps/cluster-info")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("cluster-info: %s", response.Status)
	}
	return nil
}

func (c *kubeCluster) printKubeconfig() ([]byte, error) {
	return c.shell.Ask("kubeconfig", c.name, c.ageKey())
}

// api returns a client with the credential that planctl prints. The first call waits for one.
func (c *kubeCluster) api() kubernetes.Interface {
	c.t.Helper()
	if c.client != nil {
		return c.client
	}
	c.await("the API", func() error { return c.clusterInfo(c.endpoint()) })
	c.logf("the API answers at %s", c.endpoint())
	var kubeconfig []byte
	c.await("a kubeconfig", func() (err error) {
		kubeconfig, err = c.printKubeconfig()
		return err
	})
	c.logf("planctl has printed a kubeconfig")
	c.save("kubeconfig", string(kubeconfig))

	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	c.must(err)
	equal(c.t, "the kubeconfig's server", config.Host, "https://"+c.endpoint())
	config.Dial, config.Timeout = c.host.Dial, 30*time.Second
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	// With HTTP/2, a connection to a node that is gone would outlive the request that timed out on it.
	config.NextProtos = []string{"http/1.1"}
	c.config = config
	c.client, err = kubernetes.NewForConfig(config)
	c.must(err)
	return c.client
}

func (c *kubeCluster) kubectl(args ...string) (string, error) {
	program := filepath.Join(filepath.Dir(c.image), "parts", "kubernetes-"+kubeVersion, "kubectl")
	return c.run(append([]string{program, "--kubeconfig", c.path("kubeconfig")}, args...)...)
}

// awaitKubectl returns the output of the first try that succeeds.
func (c *kubeCluster) awaitKubectl(args ...string) (output string) {
	c.t.Helper()
	c.api()
	c.await("kubectl "+strings.Join(args, " "), func() (err error) {
		output, err = c.kubectl(args...)
		return err
	})
	return output
}

// awaitNodes waits until the Nodes, by name, pass a check.
func (c *kubeCluster) awaitNodes(what string, check func(map[string]corev1.Node) error) (nodes map[string]corev1.Node) {
	c.t.Helper()
	api := c.api()
	c.await(what, func() error {
		list, err := api.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		nodes = map[string]corev1.Node{}
		for _, node := range list.Items {
			nodes[node.Name] = node
		}
		return check(nodes)
	})
	return nodes
}

func (c *kubeCluster) awaitReady(count int) map[string]corev1.Node {
	c.t.Helper()
	return c.awaitNodes(fmt.Sprintf("%d Ready Nodes", count), func(nodes map[string]corev1.Node) error {
		var ready, others []string
		for name, node := range nodes {
			if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			}) {
				ready = append(ready, name)
			} else {
				others = append(others, name)
			}
		}
		if len(ready) < count {
			return fmt.Errorf("%q are Ready, and %q are not", ready, others)
		}
		return nil
	})
}

// domainBirth finds what tells a domain from the earlier ones of its name, which had the same UUID.
var domainBirth = regexp.MustCompile(`\bbirth=["']([^"']+)`)

// expectNodes demands so many domains, for each a Ready Node with its provider ID, and no other Node.
func (c *kubeCluster) expectNodes(count int) map[string]corev1.Node {
	c.t.Helper()
	nodes := c.awaitReady(count)
	got, want := map[string]string{}, map[string]string{}
	for name, node := range nodes {
		got[name] = node.Spec.ProviderID
	}
	for _, name := range c.host.Domains() {
		birth := domainBirth.FindStringSubmatch(c.host.Virsh("dumpxml", name))
		if birth == nil {
			c.t.Fatalf("the mark of %s has no birth", name)
		}
		want[name] = "libvirt:///" + c.host.Virsh("domuuid", name) + "/" + birth[1]
	}
	equal(c.t, "the Nodes' provider IDs", got, want)
	equal(c.t, "the number of Nodes", len(nodes), count)
	return nodes
}

// planTaints returns a Node's taints, sorted, without those that follow its conditions.
func planTaints(node corev1.Node) (taints []string) {
	for _, taint := range node.Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			taints = append(taints, taint.ToString())
		}
	}
	slices.Sort(taints)
	return taints
}

// expectNoJoinSecrets demands that nothing in the nodes' user data opens anything any more.
func (c *kubeCluster) expectNoJoinSecrets() {
	c.t.Helper()
	api := c.api()
	var list *corev1.SecretList
	c.await("the Secrets", func() (err error) {
		list, err = api.CoreV1().Secrets(metav1.NamespaceSystem).List(c.t.Context(), metav1.ListOptions{})
		return err
	})
	for _, secret := range list.Items {
		if secret.Type == corev1.SecretTypeBootstrapToken || secret.Name == "kubeadm-certs" {
			c.t.Fatalf("the Secret %s has outlived the join", secret.Name)
		}
	}
}

// expectServingCertificate demands that a kubelet shows a certificate of the cluster's CA. The API server would take any.
func (c *kubeCluster) expectServingCertificate(node string) {
	c.t.Helper()
	c.api()
	address, roots := c.host.Address(node), x509.NewCertPool()
	roots.AppendCertsFromPEM(c.config.CAData)
	c.await("the serving certificate of "+node, func() error {
		conn, err := c.dial(address, "10250")
		if err != nil {
			return err
		}
		defer conn.Close()
		c.must(conn.SetDeadline(time.Now().Add(time.Minute)))
		return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: address}).Handshake()
	})
}

func (c *kubeCluster) dial(address, port string) (net.Conn, error) {
	if address == "" {
		return nil, errors.New("the node has no address")
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
	defer cancel()
	return c.host.Dial(ctx, "tcp", net.JoinHostPort(address, port))
}

// expectVoters demands that etcd's members are these nodes, and that all vote.
func (c *kubeCluster) expectVoters(nodes ...string) {
	c.t.Helper()
	const pki = "/etc/kubernetes/pki/etcd/"
	var list struct {
		Members []struct {
			Name      string
			IsLearner bool
		}
	}
	c.must(json.Unmarshal([]byte(c.awaitKubectl("exec", "--namespace", "kube-system", "etcd-"+nodes[0], "--",
		"etcdctl", "--cacert", pki+"ca.crt", "--cert", pki+"healthcheck-client.crt", "--key", pki+"healthcheck-client.key",
		"--endpoints", "https://127.0.0.1:2379", "--dial-timeout", "60s", "--command-timeout", "60s", "member", "list", "-w", "json")), &list))
	var names []string
	for _, member := range list.Members {
		equal(c.t, "whether "+member.Name+" is a learner", member.IsLearner, false)
		names = append(names, member.Name)
	}
	equal(c.t, "etcd's members", slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(nodes)))
}

// awaitPod waits for the one pod of a Deployment in testdata/workload.yaml to be ready on a node.
func (c *kubeCluster) awaitPod(app, node string) (pod corev1.Pod) {
	c.t.Helper()
	api := c.api()
	c.await(app+" to run on "+node, func() error {
		list, err := api.CoreV1().Pods(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
		if err != nil {
			return err
		}
		if len(list.Items) != 1 {
			return fmt.Errorf("it has %d pods", len(list.Items))
		}
		pod = list.Items[0]
		if pod.Spec.NodeName != node || pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
			return fmt.Errorf("%s is %s on %q", pod.Name, pod.Status.Phase, pod.Spec.NodeName)
		}
		return nil
	})
	return pod
}

// expectService has the client, which is on the ctlplane, reach the web server on a node by the name of its Service.
func (c *kubeCluster) expectService(node string) (web corev1.Pod) {
	c.t.Helper()
	web, client := c.awaitPod("web", node), c.awaitPod("client", c.only("ctlplane"))
	answer := c.awaitKubectl("exec", client.Name, "--", "timeout", "30", "wget", "-qO-", "http://web.default.svc.cluster.local/hostname")
	equal(c.t, "who answers for the Service", answer, web.Name)
	return web
}
