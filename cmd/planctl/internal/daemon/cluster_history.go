package daemon

import (
	"errors"
	"net/http"
	"slices"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
)

var (
	errNoCluster  = errors.New("this daemon has no cluster of that name")
	errUnobserved = errors.New("the cluster's site has not answered")
)

// history returns one cluster's last changes. They are no part of live, as unpacking a whole fleet's is dear.
func (d *Daemon) history(name string) (report.History, error) {
	clusters := d.engine.Report().Clusters
	i := slices.IndexFunc(clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == name })
	switch {
	case i < 0:
		return report.History{}, errNoCluster
	case clusters[i].Sighting.Now.IsZero():
		return report.History{}, errUnobserved
	}
	return report.DocumentHistory(name, clusters[i].Sighting)
}

func (d *Daemon) serveHistory(w http.ResponseWriter, r *http.Request) {
	history, err := d.history(r.PathValue("cluster"))
	switch {
	case errors.Is(err, errNoCluster):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		serveJSON(w, history)
	}
}
