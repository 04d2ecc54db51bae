package openstack

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// idleMilliseconds replaces Octavia's 50 seconds, which would cut off watches and shells.
const idleMilliseconds = 3_600_000

type listenerBody struct {
	neutronLabel
	Protocol      string         `json:"protocol"`
	Port          int            `json:"protocol_port"`
	Sources       []netip.Prefix `json:"allowed_cidrs,omitempty"`
	ClientTimeout int            `json:"timeout_client_data"`
	MemberTimeout int            `json:"timeout_member_data"`
	BalancerID    string         `json:"loadbalancer_id,omitempty"`
	PoolID        string         `json:"default_pool_id,omitempty"`
}

type poolBody struct {
	neutronLabel
	Protocol   string `json:"protocol"`
	Algorithm  string `json:"lb_algorithm"`
	BalancerID string `json:"loadbalancer_id,omitempty"`
}

type monitorBody struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Path    string `json:"url_path,omitempty"`
	Delay   int    `json:"delay"`
	Timeout int    `json:"timeout"`
	Rise    int    `json:"max_retries"`
	Fall    int    `json:"max_retries_down"`
	PoolID  string `json:"pool_id,omitempty"`
}

type memberBody struct {
	Name string `json:"name"`
	backend
}

// A branch is the parts that one service should have.
type branch struct {
	name     string
	listener listenerBody
	pool     poolBody
	monitor  monitorBody
	members  []memberBody
}

func (b branch) backends() (backends []backend) {
	for _, member := range b.members {
		backends = append(backends, member.backend)
	}
	return backends
}

func branchOf(r providers.Resource, needs providers.Needs, service schema.Service, at netip.Addr) branch {
	spec := r.Spec.(*balancerSpec)
	r.Name += "-" + service.Name
	b := branch{
		name: service.Name,
		listener: listenerBody{
			neutronLabel: labelOf(r), Protocol: "TCP", Port: service.Port, Sources: spec.sources(service, at),
			ClientTimeout: idleMilliseconds, MemberTimeout: idleMilliseconds,
		},
		pool: poolBody{neutronLabel: labelOf(r), Protocol: "TCP", Algorithm: "ROUND_ROBIN"},
		// An API server that shuts down has to be out of the pool within 30 seconds.
		monitor: monitorBody{Name: r.Name, Type: "TCP", Path: service.ReadyPath, Delay: 5, Timeout: 4, Rise: 2, Fall: 3},
		members: []memberBody{},
	}
	if service.ReadyPath != "" {
		b.monitor.Type = "HTTPS"
	}
	for _, node := range spec.Members[service.Pool] {
		b.members = append(b.members, memberBody{node, backend{addressLike(needs[portKey(node)].Addresses, at), service.Port}})
	}
	return b
}

// create leaves the parts to update. Octavia can take them all in this request, but Zed's
// amphora provider then leaves them pending for ever.
func (balancerKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*balancerSpec)
	body := struct {
		neutronLabel
		PortID string `json:"vip_port_id"`
		// On a dual-stack port Octavia does not choose.
		Address netip.Addr `json:"vip_address"`
	}{labelOf(r), needs[spec.Port].ID, cmp.Or(spec.Address, addressLike(needs[spec.Port].Addresses, netip.Addr{}))}
	made, err := api.Create[octaviaRef](ctx, c, api.Octavia.At("lbaas", "loadbalancers"), "loadbalancer", body)
	return providers.Object{ID: made.ID, Phase: providers.Building, Addresses: []netip.Addr{body.Address}}, err
}

// update reads the balancer afresh, so that it never makes a part twice, and makes the next write.
func (k balancerKind) update(ctx context.Context, c *api.Client, u update) error {
	if err := creatable(u.resource, u.needs); err != nil {
		return err
	}
	fresh, found, err := api.Find[balancer](ctx, c, k.url(u.object), "loadbalancer")
	if !found || fresh.Status != statusActive {
		return err
	}
	trees, err := readTrees(ctx, c, []balancer{fresh})
	if err != nil {
		return err
	}
	tree := trees[0]
	var branches []branch
	for _, service := range u.resource.Spec.(*balancerSpec).Services {
		b := branchOf(u.resource, u.needs, service, tree.Address)
		if err := tree.learnMembers(ctx, c, b.name, b.backends()); err != nil {
			return err
		}
		branches = append(branches, b)
	}
	if write := tree.nextWrite(branches); write.Method != "" && !tree.changing() {
		return c.Do(ctx, write)
	}
	return nil
}

func octaviaWrite[T any](method, name string, body T, path ...string) api.Request {
	return api.Request{Method: method, URL: api.Octavia.At(append([]string{"lbaas"}, path...)...), Body: map[string]T{name: body}}
}

// nextWrite returns no method when nothing is left to do. What has to go goes first, as it may hold a port.
func (t *balancerTree) nextWrite(branches []branch) api.Request {
	ports := map[string]int{}
	for _, b := range branches {
		ports[b.name] = b.listener.Port
	}
	for _, name := range slices.Sorted(maps.Keys(t.listeners)) {
		if l := t.listeners[name]; l.Port != ports[name] {
			return api.Request{Method: http.MethodDelete, URL: api.Octavia.At("lbaas", "listeners", l.ID)}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.pools)) {
		if ports[name] == 0 {
			return api.Request{Method: http.MethodDelete, URL: api.Octavia.At("lbaas", "pools", t.pools[name].ID)}
		}
	}
	for _, b := range branches {
		if write := t.branchWrite(b); write.Method != "" {
			return write
		}
	}
	if t.sealed() {
		return api.Request{}
	}
	tags := append(slices.DeleteFunc(slices.Clone(t.Tags), isSeal), t.seals()...)
	return octaviaWrite(http.MethodPut, "loadbalancer", map[string][]string{"tags": tags}, "loadbalancers", t.ID)
}

// branchWrite builds a branch from the members up, so that its listener works from the start.
func (t *balancerTree) branchWrite(b branch) api.Request {
	switch l, p := t.listeners[b.name], t.pools[b.name]; {
	case p.ID == "":
		b.pool.BalancerID = t.ID
		return octaviaWrite(http.MethodPost, "pool", b.pool, "pools")
	case p.MonitorID == "":
		b.monitor.PoolID = p.ID
		return octaviaWrite(http.MethodPost, "healthmonitor", b.monitor, "healthmonitors")
	case backendList(t.members[b.name]) != backendList(b.backends()):
		return octaviaWrite(http.MethodPut, "members", b.members, "pools", p.ID, "members")
	case l.ID == "":
		b.listener.BalancerID, b.listener.PoolID = t.ID, p.ID
		return octaviaWrite(http.MethodPost, "listener", b.listener, "listeners")
	case l.PoolID != p.ID || !l.Enabled || sourceList(l.Sources) != sourceList(b.listener.Sources):
		return octaviaWrite(http.MethodPut, "listener", struct {
			PoolID  string         `json:"default_pool_id"`
			Enabled bool           `json:"admin_state_up"`
			Sources []netip.Prefix `json:"allowed_cidrs"`
		}{p.ID, true, append([]netip.Prefix{}, b.listener.Sources...)}, "listeners", l.ID)
	}
	return api.Request{}
}
