package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A desired is what one site should hold of the cluster, beside what it does.
type desired struct {
	site SiteView
	providers.Expansion
}

// expand asks each site's provider what the cluster and its nodes need there. A site that
// the plan does not use needs nothing. The nodes of a site that manages whole sets are its own affair.
func expand(p *nodePlan, known providers.KnownAddresses) []desired {
	var sites []desired
	for _, site := range p.view.Sites {
		if site.Down {
			continue
		}
		d := desired{site: site}
		_, managed := site.Expander.(providers.SetManager)
		if managed {
			d.site.Objects = slices.DeleteFunc(slices.Clone(site.Objects), func(o providers.Object) bool { return o.Kind == providers.KindNode })
		}
		if p.cluster.Absent || slices.Contains(p.cluster.Sites(), site.Name) {
			request := providers.Request{Fleet: p.view.Fleet.Name, Cluster: p.cluster, Now: p.view.Now, Objects: site.Objects}
			if slices.ContainsFunc(site.Objects, isKeys) {
				request.Objects = slices.DeleteFunc(slices.Clone(site.Objects), isKeys)
			}
			if site.Name == p.cluster.Site {
				request.Addresses = known
			}
			for _, n := range p.nodes {
				if !managed && n.intended() && n.site == site.Name && p.cluster.SiteOf(n.set, n.name) == site.Name {
					request.Intents = append(request.Intents, p.intent(n))
				}
				if n.lingers() && n.site == site.Name {
					request.Lingering = append(request.Lingering, *n.vm)
				}
			}
			d.Expansion = site.Expander.Expand(request)
		}
		sites = append(sites, d)
	}
	return sites
}

func (p *nodePlan) intent(n *node) providers.Intent {
	// One whose create is held gets no traffic yet, and one that leaves etcd, or makes way for a successor of its name, no more.
	serves := n.vm == nil && n.hold == nil || n.vm != nil && !n.leaving && (n.verb != Replace || n.hold != nil)
	intent := providers.Intent{Name: n.name, Set: n.set, Serves: serves, Join: p.joinOf(n), Assets: n.assets}
	intent.Booted = n.ready() && n.set.Ready.Check != schema.CheckRunning
	if n.set.Voter {
		intent.Peers = with(p.state.Voters, n.name)
		intent.Joins = !p.isVoter(n) || p.state.Formed
	}
	return intent
}
