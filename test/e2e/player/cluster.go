//go:build lab

package player

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/kubetest"
)

// Where the installer puts things on the bootstrap node.
const (
	tlsFolder      = "/opt/openshift/tls/"
	rootCAFile     = tlsFolder + "root-ca.crt"
	adminCAFile    = tlsFolder + "admin-kubeconfig-ca-bundle.crt"
	publicServer   = tlsFolder + "kube-apiserver-lb-server"
	internalServer = tlsFolder + "kube-apiserver-internal-lb-server"
	versionFile    = "/opt/openshift/manifests/cvo-overrides.yaml"
	releaseFile    = "/opt/openshift/openshift/openshift-install-manifests.yaml"
	configFile     = "/opt/openshift/manifests/cluster-config.yaml"
)

// The machine config pools.
const (
	masters  = "master"
	arbiters = "arbiter"
	workers  = "worker"
)

const managedNamespace = "openshift-config-managed"

// A stage is how far an install has got.
type stage int

const (
	bootstrapping stage = iota
	bootstrapComplete
	bootstrapRemoved
	installed
)

// A Cluster is what has come of one bootstrap node.
type Cluster struct {
	// API lets a test act as a person with oc would.
	API *kubetest.Server
	// Domain is CLUSTER.BASEDOMAIN, and ID the cluster's in ClusterVersion.
	Domain, ID string
	// BootstrapFiles are those that Ignition has written on the bootstrap node, by their paths.
	BootstrapFiles map[string][]byte

	t *testing.T
	writer
	stage stage
	// replicas holds the install-config's, by pool.
	replicas       map[string]int
	configServerCA []byte
	bootstrapNode  *machine
	nodes          []*machine
	pools          map[string]*pool
	versions       versions
	etcd           *etcd
}

func startCluster(t *testing.T, bootstrap *machine) (*Cluster, error) {
	t.Helper()
	files := bootstrap.config.files
	for _, path := range []string{adminCAFile, publicServer + ".crt", internalServer + ".crt", versionFile, releaseFile, configFile} {
		if files[path] == nil {
			return nil, fmt.Errorf("bootstrap lacks %s", path)
		}
	}
	c := &Cluster{t: t, BootstrapFiles: files, configServerCA: files[rootCAFile], bootstrapNode: bootstrap, pools: map[string]*pool{}}
	version, channel, err := c.readManifests()
	if err != nil {
		return nil, err
	}
	trust := kubetest.Trust{Clients: files[adminCAFile]}
	for _, name := range []string{publicServer, internalServer} {
		trust.Named = append(trust.Named, kubetest.KeyPair{Cert: files[name+".crt"], Key: files[name+".key"]})
	}
	c.API, bootstrap.cluster = kubetest.StartWith(t, trust), c
	c.writer = writer{api: c.API, sent: map[string]string{}, since: map[string]condition{}}

	define(t, c.API, clusterVersions, clusterOperators, configPools, etcdOperators)
	for _, name := range []string{etcdNamespace, machineAPINamespace, managedNamespace} {
		c.API.Create(t, "/api/v1/namespaces", "{metadata: {name: %s}}", name)
	}
	for group, role := range map[string]string{"system:cluster-admins": "cluster-admin", bootstrapperGroup: "system:node-bootstrapper"} {
		c.API.Create(t, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
			"{metadata: {name: %q}, roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: Group, name: %[1]q}]}", group, role)
	}
	c.startVersionOperator(version, channel)
	c.startEtcd()
	return c, nil
}

func (c *Cluster) readManifests() (version, channel string, err error) {
	var object struct {
		Spec struct{ ClusterID, Channel string }
		Data map[string]string
	}
	type machines struct{ Replicas int }
	var config struct {
		Metadata              struct{ Name string }
		BaseDomain            string
		ControlPlane, Arbiter machines
		Compute               []machines
	}
	for _, path := range []string{versionFile, releaseFile, configFile} {
		if err := yaml.Unmarshal(c.BootstrapFiles[path], &object); err != nil {
			return "", "", fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := yaml.Unmarshal([]byte(object.Data["install-config"]), &config); err != nil {
		return "", "", err
	}
	c.ID, c.Domain = object.Spec.ClusterID, config.Metadata.Name+"."+config.BaseDomain
	c.replicas = map[string]int{masters: config.ControlPlane.Replicas, workers: 0}
	for _, compute := range config.Compute {
		c.replicas[workers] += compute.Replicas
	}
	if config.Arbiter.Replicas > 0 {
		c.replicas[arbiters] = config.Arbiter.Replicas
	}
	return strings.TrimPrefix(object.Data["version"], "v"), object.Spec.Channel, nil
}

// hasControlPlane is false once the cluster is lost for good.
func (c *Cluster) hasControlPlane() bool {
	return c.stage == bootstrapping && !c.bootstrapNode.gone ||
		slices.ContainsFunc(c.nodes, func(m *machine) bool { return m.pool == masters && !m.gone })
}

// serveConfig is the machine config server. The machine has accepted its certificate.
func (c *Cluster) serveConfig(m *machine) error {
	pool, host := m.config.pool(), m.config.configServer.Hostname()
	_, notAddress := netip.ParseAddr(host)
	switch _, exists := c.replicas[pool]; {
	case notAddress != nil && host != "api-int."+c.Domain:
		return fmt.Errorf("%s is not the name of the config server", host)
	case !exists:
		return fmt.Errorf("the cluster has no pool %q", pool)
	case pool == workers && c.stage == bootstrapping:
		return errors.New("bootstrap serves no worker")
	case string(bytes.TrimSpace(m.config.files["/etc/hostname"])) != m.name:
		return errors.New("its config does not give it its host name")
	}
	m.cluster, m.pool = c, pool
	c.nodes = append(c.nodes, m)
	slices.SortStableFunc(c.nodes, byName)
	return nil
}

func (c *Cluster) step() error {
	for _, m := range c.nodes {
		c.runKubelet(m)
	}
	c.nodes = slices.DeleteFunc(c.nodes, func(m *machine) bool { return m.gone })
	c.runEtcdOperator()
	c.runConfigOperator()
	c.runVersionOperator()
	return c.flush()
}

func (c *Cluster) expectReady(pools ...string) error {
	for _, pool := range pools {
		ready := 0
		for _, m := range c.nodes {
			if m.pool == pool && m.ready() && m.served {
				ready++
			}
		}
		if ready < c.replicas[pool] {
			return fmt.Errorf("%d of %d %ss are Ready, with their certificates", ready, c.replicas[pool], pool)
		}
	}
	return nil
}

// CompleteBootstrap gives the first signal of bootstrap's end, or says why it cannot yet.
func (c *Cluster) CompleteBootstrap() error {
	c.t.Helper()
	if c.stage != bootstrapping {
		return nil
	}
	if !c.bootstrapNode.on {
		return errors.New("bootstrap is off")
	}
	if err := c.expectReady(masters, arbiters); err != nil {
		return err
	}
	c.API.Create(c.t, "/api/v1/namespaces/kube-system/configmaps", "{metadata: {name: bootstrap}, data: {status: complete}}")
	c.startConfigOperator()
	c.stage = bootstrapComplete
	return c.step()
}

// RemoveBootstrapMember gives the second signal. etcd needs the bootstrap node until then.
func (c *Cluster) RemoveBootstrapMember() error {
	switch {
	case c.stage == bootstrapping:
		return errors.New("bootstrap is not complete")
	case c.stage == bootstrapComplete && !c.bootstrapNode.on:
		return errors.New("bootstrap has gone while it was a member of etcd")
	}
	c.stage = max(c.stage, bootstrapRemoved)
	return c.step()
}

// CompleteInstall lets the last operators become available, or says why it cannot yet.
func (c *Cluster) CompleteInstall() error {
	c.t.Helper()
	if c.stage == installed {
		return nil
	}
	if c.stage != bootstrapRemoved {
		return errors.New("bootstrap has not ended")
	}
	if err := c.expectReady(masters, arbiters, workers); err != nil {
		return err
	}
	c.API.Create(c.t, "/api/v1/namespaces/"+managedNamespace+"/configmaps",
		"{metadata: {name: default-ingress-cert}, data: {ca-bundle.crt: %q}}", kubetest.NewAuthority(c.t).Cert)
	c.stage = installed
	c.versions.complete()
	return c.step()
}
