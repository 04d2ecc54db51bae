// Package haproxy writes what an lb node needs to be a cluster's endpoint.
//
// Ignition runs once, and scaling must not replace the node, so the node finds its members
// while it runs. A provider chooses how: by host names that its site's DNS answers for
// (see Names), or by a feed that the node polls (see feed.go).
package haproxy

import (
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/planctl/planctl/schema"
)

// A Proxy describes the HAProxy of one lb node.
type Proxy struct {
	// Image is the container image.
	Image    string
	Services []schema.Service
	// Inside may use the internal services. Who may use the others is up to the site's firewall.
	Inside []netip.Prefix
	// Members holds IP addresses or host names. A name that does not resolve is a member that is down.
	Members map[schema.Pool][]string
	// Feed, if set, is the URL of a JSON document that holds FeedItems. They replace Members.
	Feed string
	// Listen narrows HAProxy to one of the node's addresses.
	Listen netip.Addr
}

// For returns a cluster's proxy, without members. subnets are those of the machine network.
func For(cluster *schema.Cluster, subnets []netip.Prefix) Proxy {
	return Proxy{Image: cluster.LoadBalancer.Image, Services: cluster.Services(), Inside: slices.Concat(subnets, cluster.Access.Internal)}
}

// How many names Names gives to a set beyond its replicas.
const (
	spareCtlplanes = 8
	spareWorkers   = 64
)

// Names returns Members for a site whose DNS knows the nodes by name, with room for each set to grow.
func Names(cluster *schema.Cluster) map[schema.Pool][]string {
	members := map[schema.Pool][]string{schema.PoolControl: {cluster.Name + "-bootstrap"}}
	sets := cluster.Sets
	if cluster.Set("worker") == nil {
		sets = append(slices.Clone(sets), &schema.NodeSet{Name: "worker", Role: schema.RoleWorker})
	}
	for _, set := range sets {
		var names []string
		switch set.Role {
		case schema.RoleCtlplane:
			names = cluster.FreeNames(set, set.Replicas+spareCtlplanes, nil)
			members[schema.PoolControl] = append(members[schema.PoolControl], names...)
		case schema.RoleWorker:
			names = cluster.FreeNames(set, set.Replicas+spareWorkers, nil)
		}
		// Ctlplanes too, as the workers may go. The checks find the nodes that run a router.
		members[schema.PoolIngress] = append(members[schema.PoolIngress], names...)
	}
	return members
}

var (
	//go:embed haproxy.cfg.tmpl
	configText string

	hostPattern = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9.:-]*$`)
)

// Config returns the text of haproxy.cfg.
func (p Proxy) Config() (string, error) {
	byName := false
	for _, members := range p.Members {
		for _, member := range members {
			if !hostPattern.MatchString(member) {
				return "", fmt.Errorf("HAProxy's member %q is neither an address nor a host name", member)
			}
			_, err := netip.ParseAddr(member)
			byName = byName || err != nil
		}
	}
	config, err := template.New("haproxy.cfg").Parse(configText)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = config.Execute(&text, struct {
		Proxy
		ByName bool
	}{p, byName})
	return text.String(), err
}
