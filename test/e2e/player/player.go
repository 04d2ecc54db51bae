//go:build lab

// Package player plays OpenShift on the servers of a cloud that runs no guests, around a real
// kube-apiserver. It knows only what a machine would: its boot data. Like harness, it imports none of
// planctl's code. Its objects follow openshift/api and the operators that write them.
//
// Machines and controllers move only in Step. What takes a real cluster minutes is a method of Cluster,
// so a test decides when it happens.
package player

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A Player is the inside of all servers of one project. Only the test's goroutine may use it.
type Player struct {
	*Router

	t          *testing.T
	project    *harness.Project
	userDataOf func(harness.Object) []byte
	// machines holds each server that has run, by its ID.
	machines map[string]*machine
	clusters []*Cluster
}

// New returns a player for a project. userDataOf gives what a server finds on its first boot.
func New(t *testing.T, project *harness.Project, userDataOf func(harness.Object) []byte) *Player {
	return &Player{Router: newRouter(t), t: t, project: project, userDataOf: userDataOf, machines: map[string]*machine{}}
}

// Clusters returns those that still have a machine, oldest first.
func (p *Player) Clusters() []*Cluster { return p.clusters }

// Step boots the new servers, and gives each cluster's kubelets and operators one turn. Its error says
// what is stuck for now, such as a node that no cluster takes.
func (p *Player) Step() error {
	p.t.Helper()
	p.watchServers()
	var stuck []error
	for _, m := range slices.SortedFunc(maps.Values(p.machines), byName) {
		if err := p.run(m); err != nil {
			stuck = append(stuck, fmt.Errorf("%s: %w", m.name, err))
		}
	}
	p.clusters = slices.DeleteFunc(p.clusters, func(c *Cluster) bool {
		if !c.hasControlPlane() {
			p.forget(c)
			c.API.Kill()
			return true
		}
		stuck = append(stuck, c.step())
		return false
	})
	return errors.Join(stuck...)
}

func (p *Player) watchServers() {
	p.t.Helper()
	servers := p.project.Servers()
	for _, m := range p.machines {
		i := slices.IndexFunc(servers, func(server harness.Object) bool { return server.ID == m.id })
		m.on = i >= 0 && servers[i].Status == "ACTIVE"
		if m.gone = i < 0; m.gone {
			delete(p.machines, m.id)
		}
	}
	for _, server := range servers {
		if server.Status == "ACTIVE" && p.machines[server.ID] == nil {
			p.machines[server.ID] = &machine{id: server.ID, name: server.Name, on: true, userData: p.userDataOf(server)}
		}
	}
}

// run takes a machine as far as into its cluster. Ignition tries for ever, and so does this.
func (p *Player) run(m *machine) (err error) {
	p.t.Helper()
	if !m.on || m.cluster != nil {
		return nil
	}
	if m.config == nil {
		if m.config, err = readIgnition(m.userData); err != nil {
			return err
		}
	}
	switch {
	case m.config.files[rootCAFile] != nil:
		return p.bootstrap(m)
	case m.config.pool() == "":
		return nil // It is none of OpenShift's, but perhaps a load balancer.
	}
	i := slices.IndexFunc(p.clusters, func(c *Cluster) bool { return m.config.trusts(c.configServerCA) })
	if i < 0 {
		return errors.New("its pointer config trusts the config server of no cluster that runs")
	}
	return p.clusters[i].serveConfig(m)
}

func (p *Player) bootstrap(m *machine) error {
	p.t.Helper()
	c, err := startCluster(p.t, m)
	if err != nil {
		return err
	}
	p.clusters = append(p.clusters, c)
	p.lead(c, append(p.neighbours(m), "api."+c.Domain, "api-int."+c.Domain))
	return nil
}

// neighbours returns the addresses on a machine's networks, fixed and floating. The endpoint's are among them.
func (p *Player) neighbours(m *machine) (addresses []string) {
	p.t.Helper()
	ports, floating := p.project.Ports(), p.project.FloatingIPs()
	for _, port := range ports {
		if !slices.ContainsFunc(ports, func(own harness.Object) bool { return own.DeviceID == m.id && own.NetworkID == port.NetworkID }) {
			continue
		}
		for _, ip := range port.FixedIPs {
			addresses = append(addresses, ip.Address)
		}
		for _, ip := range floating {
			if ip.PortID == port.ID {
				addresses = append(addresses, ip.Floating)
			}
		}
	}
	return addresses
}
