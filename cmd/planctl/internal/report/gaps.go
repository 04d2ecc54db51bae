package report

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/reconcile"
)

// A Gap is a part of the fleet whose nodes a status may lack, or show as they no longer are.
// One without a cluster is about the clusters that the status does not list: on a site, or on any.
type Gap struct {
	Cluster string `json:"cluster,omitempty"`
	Site    string `json:"site,omitempty"`
	Reason  string `json:"reason"`
}

func (r Result) gaps() []Gap {
	gaps := []Gap{}
	switch {
	case len(r.Fleet.Errors()) > 0:
		gaps = append(gaps, Gap{Reason: "some plans have errors"})
	case r.Fleet.Name == "" || len(r.Report.Sites) == 0:
		gaps = append(gaps, Gap{Reason: "no site has been observed yet"})
	}
	for _, site := range r.Report.Sites {
		if site.Err == nil && site.Observed.IsZero() {
			gaps = append(gaps, Gap{Site: site.Name, Reason: fmt.Sprintf("site %s has not answered yet", site.Name)})
		}
	}
	for _, c := range r.Report.Clusters {
		gaps = append(gaps, r.gapsOf(c)...)
	}
	return gaps
}

func (r Result) gapsOf(c reconcile.ClusterReport) (gaps []Gap) {
	if c.Spec == nil && !c.Unplanned {
		return []Gap{{Cluster: c.Cluster, Reason: "it has no valid plan"}}
	}
	sites := []string{c.Site}
	if c.Spec != nil {
		sites = c.Spec.Sites()
	}
	// Nodes may still be on a site that the plan has ceased to name.
	for _, usage := range c.Usage {
		if !slices.Contains(sites, usage.Site) {
			sites = append(sites, usage.Site)
		}
	}
	for _, name := range sites {
		switch {
		case slices.ContainsFunc(r.Report.Sites, func(s reconcile.SiteReport) bool { return s.Name == name && s.Err != nil }):
			gaps = append(gaps, Gap{Cluster: c.Cluster, Site: name, Reason: fmt.Sprintf("site %s does not answer", name)})
		case !c.Observed:
			gaps = append(gaps, Gap{Cluster: c.Cluster, Site: name, Reason: "it has not been observed"})
		}
	}
	return gaps
}

func (g Gap) String() string {
	if g.Cluster == "" {
		return g.Reason
	}
	return clusterError(g.Cluster, g.Reason)
}
