package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// readPlans reads the plans for a command that needs only some of them, and prints none of their problems.
func readPlans(cmd *cobra.Command, secrets *load.Secrets, dir string) (plans, error) {
	if err := checkSecretFlags(secrets); err != nil {
		return plans{}, err
	}
	revision, err := daemon.ReadFolder(cmd.Context(), &load.Loader{Secrets: *secrets}, dir)
	if errors.Is(err, fs.ErrNotExist) { // It may be a stray word.
		err = fmt.Errorf("%w\n%q was taken for DIR; the usage is %s", err, dir, cmd.UseLine())
	}
	return plans{Revision: revision, dir: dir, secrets: *secrets, access: accessFlags(cmd, asTyped), warnings: new(cloudWarnings)}, err
}

// readCluster reads the plans for a command that takes one cluster. It prints their problems only if they lack it.
func readCluster(cmd *cobra.Command, secrets *load.Secrets, dir, name string) (plans, *schema.Cluster, error) {
	p, err := readPlans(cmd, secrets, dir)
	if err != nil {
		return p, nil, err
	}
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
		site, now, err := p.observeSite(cmd, cluster, name)
		if name == cluster.Site {
			view.Now = now
		}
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

func (p plans) observeSite(cmd *cobra.Command, cluster *schema.Cluster, name string) (_ planner.SiteView, now time.Time, _ error) {
	scope := providers.Scope{Only: []string{cluster.Name}}
	if cluster.Etcd != nil || p.Fleet.Sites[name].Libvirt != nil {
		scope.Clusters = []*schema.Cluster{cluster} // Some addresses are looked up only for a plan.
	}
	snapshot, err := p.snapshot(cmd, name, scope)
	if err != nil {
		return planner.SiteView{Name: name, Down: true}, now, err
	}
	return planner.SiteViewOf(name, cluster.Name, snapshot), cmp.Or(snapshot.Now, time.Now()), nil
}

func (p plans) snapshot(cmd *cobra.Command, site string, scope providers.Scope) (snapshot *providers.Snapshot, err error) {
	err = p.onSite(cmd, site, scope, func(_ providers.Provider, seen *providers.Snapshot) error {
		snapshot = seen
		return nil
	})
	return snapshot, err
}

// onSite observes the fleet on a site, and lets a function go on with the connection.
func (p plans) onSite(cmd *cobra.Command, site string, scope providers.Scope, use func(providers.Provider, *providers.Snapshot) error) error {
	provider, snapshot, err := p.openSite(cmd, site, scope)
	if err != nil {
		return err
	}
	defer provider.Close()
	return use(provider, snapshot)
}

// openSite leaves it to the caller to close the provider, unless it fails.
func (p plans) openSite(cmd *cobra.Command, site string, scope providers.Scope) (providers.Provider, *providers.Snapshot, error) {
	provider, err := p.opener(cmd)(p.Fleet.Sites[site], nil)
	if err != nil {
		return nil, nil, fmt.Errorf("site %s: %w", site, err)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), observeTimeout)
	defer cancel()
	scope.Fleet = p.Fleet.Name
	snapshot, err := provider.Observe(ctx, scope)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("site %s: %w", site, err), provider.Close())
	}
	return provider, snapshot, nil
}

// completeClusters is for a command whose arguments are CLUSTER [DIR].
func completeClusters(secrets *load.Secrets) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		if p, err := readPlans(cmd, secrets, "."); err == nil {
			for _, cluster := range p.Fleet.Clusters {
				names = append(names, cluster.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
