package boot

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

// A proxy describes the HAProxy of one lb node. Boot data is read once, and scaling must not
// replace the node, so it finds its members while it runs: by name, or by a feed.
// The fields are exported for the template.
type proxy struct {
	// Image is the container image.
	Image    string
	Services []schema.Service
	// Inside may use the internal services. Who may use the others is up to the site's firewall.
	Inside []netip.Prefix
	// Members holds IP addresses or host names. A name that does not resolve is a member that is down.
	Members map[schema.Pool][]string
	// FeedURL, if set, gives the items that replace Members.
	FeedURL string
	// Listen narrows HAProxy to one of the node's addresses.
	Listen netip.Addr
}

func newProxy(cluster *schema.Cluster, site Site) proxy {
	p := proxy{
		Image: cluster.LoadBalancer.Image, Services: cluster.Services(),
		Inside: slices.Concat(site.Subnets, cluster.Access.Internal), FeedURL: site.FeedURL,
	}
	if site.FeedURL == "" {
		p.Members = memberNames(cluster)
	}
	return p
}

// How many names memberNames gives to a set beyond its replicas.
const (
	spareCtlplanes = 8
	spareWorkers   = 64
)

// memberNames returns the members for a site whose DNS knows the nodes by name, with room for each set to grow.
func memberNames(cluster *schema.Cluster) map[schema.Pool][]string {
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
	proxyTemplate string

	hostPattern = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9.:-]*$`)
)

// config returns the text of haproxy.cfg.
func (p proxy) config() (string, error) {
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
	config, err := template.New("haproxy.cfg").Parse(proxyTemplate)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = config.Execute(&text, struct {
		proxy
		ByName bool
	}{p, byName})
	return text.String(), err
}
