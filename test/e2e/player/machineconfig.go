//go:build lab

package player

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/kubetest"
)

const (
	machineAPINamespace = "openshift-machine-api"
	pointerSecrets      = "/api/v1/namespaces/" + machineAPINamespace + "/secrets"
)

// A pool is a MachineConfigPool. It names the config that all its nodes have run, and the one that they are to.
type pool struct {
	current, target string
	generation      int
}

func (c *Cluster) startConfigOperator() {
	c.t.Helper()
	for name := range c.replicas {
		config := "rendered-" + name + "-1"
		c.pools[name] = &pool{current: config, target: config, generation: 1}
		configPools.create(c.t, c.API, name, "{paused: false, configuration: {name: "+config+"}}")
		c.API.Create(c.t, pointerSecrets, `{metadata: {name: %s-user-data-managed}, stringData: {disableTemplating: "true\n"}}`, name)
	}
	for _, m := range c.nodes {
		m.rendered = c.pools[m.pool].current
	}
}

// RotateConfigServerCA outdates every pointer config but those in the cluster's Secrets, as its eighth year does.
func (c *Cluster) RotateConfigServerCA() error {
	c.configServerCA = kubetest.NewAuthority(c.t).Cert
	return c.step()
}

func (c *Cluster) pointerConfig(pool string) []byte {
	return fmt.Appendf(nil, `{"ignition":{"config":{"merge":[{"source":"https://api-int.%s:%s/config/%s"}]},`+
		`"security":{"tls":{"certificateAuthorities":[{"source":"data:text/plain;charset=utf-8;base64,%s"}]}},"version":"3.5.0"}}`,
		c.Domain, configServerPort, pool, base64.StdEncoding.EncodeToString(c.configServerCA))
}

// RenderConfigs gives each pool a new config, as an upgrade or a new MachineConfig does, and begins the reboots.
func (c *Cluster) RenderConfigs() error {
	for name, p := range c.pools {
		p.generation++
		p.target = fmt.Sprint("rendered-", name, "-", p.generation)
		c.patch(configPools.path(name), fields{"spec": fields{"configuration": fields{"name": p.target}}})
	}
	return c.RebootNext()
}

// RebootNext brings back the nodes that reboot, and takes down one voter and one worker with an old config, by their names.
func (c *Cluster) RebootNext() error {
	busy := map[bool]bool{}
	for _, m := range c.nodes {
		if target, voter := c.pools[m.pool].target, m.pool != workers; m.rebooting {
			m.rebooting, m.rendered = false, target
			c.patch(nodes+"/"+m.name, fields{"spec": fields{"unschedulable": nil}})
		} else if m.ready() && m.rendered != target && !busy[voter] {
			m.rebooting, busy[voter] = true, true
			c.patch(nodes+"/"+m.name, fields{"spec": fields{"unschedulable": true}})
		}
	}
	return c.step()
}

// Updated returns nil once each node runs its pool's config.
func (c *Cluster) Updated() error {
	if slices.ContainsFunc(c.nodes, func(m *machine) bool { return m.registered && m.rendered != c.pools[m.pool].target }) {
		return errors.New("a node has yet to reboot into its new config")
	}
	return nil
}

// runConfigOperator counts as the real one does: a pool is Updating while any node is unready or
// cordoned, whoever has done that, and also when no config has changed.
func (c *Cluster) runConfigOperator() {
	var list corev1.NodeList
	if len(c.pools) == 0 || !c.read(nodes, &list) {
		return
	}
	for name, p := range c.pools {
		var all, updated, ready, unavailable int
		for _, node := range list.Items {
			if _, member := node.Labels["node-role.kubernetes.io/"+name]; !member {
				continue
			}
			all++
			// The Node of a server that is gone keeps what it last reported.
			i := slices.IndexFunc(c.nodes, func(m *machine) bool { return m.id == node.Status.NodeInfo.SystemUUID })
			isUpdated := i < 0 && p.current == p.target || i >= 0 && c.nodes[i].rendered == p.target
			isAvailable := i >= 0 && c.nodes[i].ready() && !node.Spec.Unschedulable
			updated, ready, unavailable = updated+count(isUpdated), ready+count(isUpdated && isAvailable), unavailable+count(!isAvailable)
		}
		done, busy := is("Updated", false), is("Updating", true).because("", "All nodes are updating to MachineConfig %s", p.target)
		if ready == all {
			p.current = p.target
			done, busy = is("Updated", true).because("", "All nodes are updated with MachineConfig %s", p.target), is("Updating", false)
		}
		c.setStatus(configPools.path(name), fields{
			"observedGeneration": p.generation, "configuration": fields{"name": p.current}, "machineCount": all,
			"updatedMachineCount": updated, "readyMachineCount": ready, "unavailableMachineCount": unavailable, "degradedMachineCount": 0,
		}, done, busy, is("Degraded", false))
		c.patch(pointerSecrets+"/"+name+"-user-data-managed", fields{"data": fields{"userData": c.pointerConfig(name)}})
	}
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
