package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// readCluster reads the plans for a command that takes one cluster. It prints their problems only if they lack it.
func readCluster(cmd *cobra.Command, secrets *load.Secrets, dir, name string) (plans, *schema.Cluster, error) {
	if err := checkSecretFlags(secrets); err != nil {
		return plans{}, nil, err
	}
	revision, err := daemon.ReadFolder(cmd.Context(), &load.Loader{Secrets: *secrets}, dir)
	if err != nil {
		return plans{}, nil, err
	}
	p := plans{Revision: revision, dir: dir, warnings: new(cloudWarnings)}
	cluster := p.Fleet.Cluster(name)
	if cluster == nil {
		fmt.Fprint(cmd.ErrOrStderr(), report.PlanProblems(p.Fleet))
		return p, nil, p.unknownCluster(name)
	}
	return p, cluster, nil
}

// viewOf returns what the plans alone tell of a cluster.
func (p plans) viewOf(cluster *schema.Cluster) planner.View {
	return planner.View{Fleet: p.Fleet, Name: cluster.Name, Cluster: cluster, AgeKey: p.AgeKey}
}

// observeCluster looks once at some of a cluster's sites. Only the one with its record has to answer.
func (p plans) observeCluster(cmd *cobra.Command, cluster *schema.Cluster, sites ...string) (planner.View, error) {
	view := p.viewOf(cluster)
	for _, name := range sites {
		site, err := p.observeSite(cmd, cluster, name)
		if err != nil && name == cluster.Site {
			return view, err
		}
		view.Sites = append(view.Sites, site)
	}
	if record := view.Home().Record; record != nil && record.Unreadable != nil {
		return view, record.Unreadable
	}
	return view, nil
}

func (p plans) observeSite(cmd *cobra.Command, cluster *schema.Cluster, name string) (planner.SiteView, error) {
	down := planner.SiteView{Name: name, Down: true}
	provider, err := p.opener(cmd)(p.Fleet.Sites[name], nil)
	if err != nil {
		return down, err
	}
	defer provider.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), observeTimeout)
	defer cancel()
	scope := providers.Scope{Fleet: p.Fleet.Name, Only: []string{cluster.Name}}
	if cluster.Etcd != nil {
		scope.Clusters = []*schema.Cluster{cluster} // Its voters are dialled, and some addresses are looked up only for a plan.
	}
	snapshot, err := provider.Observe(ctx, scope)
	if err != nil {
		return down, fmt.Errorf("site %s: %w", name, err)
	}
	return planner.SiteViewOf(name, cluster.Name, snapshot), nil
}
