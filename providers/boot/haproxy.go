package boot

import (
	_ "embed"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/planctl/planctl/schema"
)

// A proxy describes the HAProxy of one lb node. Boot data is read once, and scaling must not
// replace the node, so it finds its members while it runs: by name, or by a feed.
// What is exported is for the template.
type proxy struct {
	// Image is the container image.
	Image string
	// Packaged runs the distribution's own HAProxy instead, as images for cloud-init have no Podman.
	Packaged bool
	Services []schema.Service
	// Inside may use the internal services. Who may use the others is up to the site's firewall.
	Inside []netip.Prefix
	// Members holds IP addresses or the names of nodes. A name that DNS does not know is a member that is down.
	Members map[schema.Pool][]string
	DNS     NodeDNS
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
	p.Packaged = slices.ContainsFunc(cluster.Sets, func(set *schema.NodeSet) bool {
		return set.Proxy && set.Machine.Boot == schema.BootCloudInit
	})
	if site.FeedURL == "" {
		p.Members, p.DNS = memberNames(cluster), site.DNS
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
	for _, set := range memberSets(cluster) {
		var names []string
		switch set.Role {
		case schema.RoleCtlplane:
			names = cluster.FreeNames(set, set.Replicas+spareCtlplanes, nil)
			members[schema.PoolControl] = append(members[schema.PoolControl], names...)
		case schema.RoleWorker:
			names = cluster.FreeNames(set, set.Replicas+spareWorkers, nil)
		}
		if cluster.InPool(schema.PoolIngress, set) {
			members[schema.PoolIngress] = append(members[schema.PoolIngress], names...)
		}
	}
	return members
}

// memberSets returns the cluster's sets, with the one that its first workers are likely to have.
func memberSets(cluster *schema.Cluster) []*schema.NodeSet {
	if cluster.Set("worker") != nil {
		return cluster.Sets
	}
	return append(slices.Clone(cluster.Sets), &schema.NodeSet{Name: "worker", Role: schema.RoleWorker})
}

// IngressSets returns the sets to which a new lb node without a feed passes ingress.
func IngressSets(cluster *schema.Cluster) (names []string) {
	for _, set := range memberSets(cluster) {
		if cluster.InPool(schema.PoolIngress, set) {
			names = append(names, set.Name)
		}
	}
	return names
}

var (
	//go:embed haproxy.cfg.tmpl
	proxyTemplate string

	hostPattern = regexp.MustCompile(`^[\w:][\w.:-]*$`)
)

func isName(member string) bool {
	_, err := netip.ParseAddr(member)
	return err != nil
}

// ByName reports whether HAProxy has to ask DNS.
func (p proxy) ByName() bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(p.Members))...), isName)
}

// usesSearchDomain reports whether only the node can tell under which domain its members are.
func (p proxy) usesSearchDomain() bool { return p.ByName() && p.DNS == NodeDNS{} }

// Target returns where a member listens. A name is given in full, as HAProxy applies no search domain.
func (p proxy) Target(member string, port int) (string, error) {
	host := member
	if isName(member) && p.DNS.Domain != "" {
		host += "." + p.DNS.Domain
	}
	switch {
	case !hostPattern.MatchString(host):
		return "", fmt.Errorf("HAProxy's member %q is neither an address nor a host name", host)
	case isName(member) && p.DNS == NodeDNS{}:
		// HAProxy expands variables between double quotes.
		return fmt.Sprintf(`"%s${SEARCH_SUFFIX}:%d"`, host, port), nil
	}
	return fmt.Sprintf("%s:%d", host, port), nil
}

// config returns the text of haproxy.cfg.
func (p proxy) config() (string, error) {
	config, err := template.New("haproxy.cfg").Parse(proxyTemplate)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = config.Execute(&text, p)
	return text.String(), err
}
