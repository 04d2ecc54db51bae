package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// completionLimit is how long the shell waits for the sites. Then it gets the names of a first creation.
const completionLimit = 3 * time.Second

func newNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Replace, reboot or look into one node",
		Example: `  planctl node logs shop-worker-1
  planctl node reboot shop-worker-1
  planctl node replace shop --set worker`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("planctl node has no command %q; %s", args[0], spelling.Suggest(args[0], names))
		},
	}
	cmd.AddCommand(newNodeReplaceCommand(), newNodeRebootCommand(), newNodeLogsCommand(), newNodeSSHCommand())
	return cmd
}

// A nodeFinder gives a command whose arguments are NAME [DIR] its flags and its completion.
type nodeFinder struct {
	cmd     *cobra.Command
	secrets *load.Secrets
	cluster string
}

func addNodeFinder(cmd *cobra.Command) *nodeFinder {
	f := &nodeFinder{cmd: cmd, secrets: addSecrets(cmd)}
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "`name` of the node's cluster, if several have such a node")
	addTrust(cmd)
	_ = cmd.RegisterFlagCompletionFunc("cluster", func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return completeClusters(f.secrets)(cmd, nil, typed)
	}) // It fails only for a flag that does not exist.
	cmd.ValidArgsFunction = f.complete
	return f
}

// A foundNode is a VM, with its cluster as all of that's sites show it.
type foundNode struct {
	plans plans
	view  planner.View
	site  *schema.Site
	vm    providers.Object
}

// find looks for a node's VM in each cluster whose name it begins with.
func (f *nodeFinder) find(name, dir string) (foundNode, error) {
	p, err := readPlans(f.cmd, f.secrets, dir)
	if err != nil {
		return foundNode{}, err
	}
	clusters := slices.DeleteFunc(f.candidates(p), func(c *schema.Cluster) bool { return !strings.HasPrefix(name, c.Name+"-") })
	if len(clusters) == 0 {
		fmt.Fprint(f.cmd.ErrOrStderr(), report.PlanProblems(p.Fleet))
		return foundNode{}, f.noNode(p, name)
	}
	var found []foundNode
	var names, silent []string
	for _, cluster := range clusters {
		view, err := p.observeCluster(f.cmd, cluster, cluster.Sites()...)
		if err != nil {
			return foundNode{}, err
		}
		for _, site := range view.Sites {
			if site.Down {
				silent = append(silent, site.Name)
			}
			for _, vm := range vmsOn(site) {
				if names = append(names, vm.Name); vm.Name == name {
					found = append(found, foundNode{p, view, p.Fleet.Sites[site.Name], vm})
				}
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1 && found[0].view.Name != found[len(found)-1].view.Name:
		return foundNode{}, fmt.Errorf("several clusters have a node %s; choose one with --cluster", name)
	case len(found) > 1:
		return foundNode{}, fmt.Errorf("several VMs carry the mark of %s; planctl diff lists them", name)
	case len(silent) > 0:
		return foundNode{}, fmt.Errorf("%s was not found, and site %s does not answer", name, strings.Join(silent, " and "))
	case len(names) == 0:
		return foundNode{}, fmt.Errorf("cluster %s has no VM; planctl sync builds it", clusters[0].Name)
	}
	slices.Sort(names)
	return foundNode{}, fmt.Errorf("no VM is the node %q; %s", name, spelling.Suggest(name, names))
}

// noNode says why no cluster's name is the start of a node's.
func (f *nodeFinder) noNode(p plans, name string) error {
	owner := slices.IndexFunc(p.Fleet.Clusters, func(c *schema.Cluster) bool { return strings.HasPrefix(name, c.Name+"-") })
	remedy := "a node's name begins with its cluster's, in lower case, and planctl status lists them"
	switch {
	case owner >= 0:
		return fmt.Errorf("%s would be a node of %s, and not of %s", name, p.Fleet.Clusters[owner].Name, f.cluster)
	case p.Fleet.Cluster(name) != nil && f.cmd.Flag("set") != nil:
		return fmt.Errorf("%s is a cluster; name one of its nodes, or a set with --set", name)
	case strings.Contains(name, "@") && f.cmd.Flag("user") != nil:
		remedy = "give the user with --user"
	case len(p.Fleet.Errors()) > 0:
		remedy = "if its plan has errors, run this in a checkout of an earlier commit"
	}
	return fmt.Errorf("%q is no node of a cluster that has a valid plan in %s; %s", name, p.dir, remedy)
}

func (f *nodeFinder) candidates(p plans) []*schema.Cluster {
	return slices.DeleteFunc(slices.Clone(p.Fleet.Clusters), func(c *schema.Cluster) bool { return f.cluster != "" && c.Name != f.cluster })
}

// vmsOn leaves out those that are being deleted.
func vmsOn(site planner.SiteView) []providers.Object {
	return slices.DeleteFunc(slices.Clone(site.Objects), func(o providers.Object) bool {
		return o.Kind != providers.KindNode || o.Phase == providers.Deleting
	})
}

// complete asks the sites, as a rollout leaves other names than those of a first creation.
func (f *nodeFinder) complete(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	revision, err := daemon.ReadFolder(cmd.Context(), &load.Loader{Secrets: *f.secrets}, ".")
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	p := plans{Revision: revision, warnings: new(cloudWarnings)}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
	defer cancel()
	cmd.SetContext(ctx)
	snapshots := map[string]*providers.Snapshot{}
	for _, cluster := range f.candidates(p) {
		if cmd.Flags().Changed("set") {
			names = append(names, cluster.Name)
		} else if strings.HasPrefix(typed, cluster.Name) || strings.HasPrefix(cluster.Name, typed) {
			names = append(names, p.nodeNames(cmd, cluster, snapshots)...)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) })
	return slices.Compact(slices.Sorted(slices.Values(names))), cobra.ShellCompDirectiveNoFileComp
}

// nodeNames observes each site once, and keeps what it shows in snapshots.
func (p plans) nodeNames(cmd *cobra.Command, cluster *schema.Cluster, snapshots map[string]*providers.Snapshot) (names []string) {
	for _, site := range cluster.Sites() {
		if _, asked := snapshots[site]; !asked {
			snapshots[site], _ = p.snapshot(cmd, site, providers.Scope{Only: []string{cluster.Name}}) // A shell has no place for an error.
		}
		if snapshots[site] == nil {
			for _, set := range cluster.Sets {
				names = append(names, cluster.FreeNames(set, set.Fewest(), nil)...)
			}
			continue
		}
		for _, vm := range vmsOn(planner.SiteViewOf(site, cluster.Name, snapshots[site])) {
			names = append(names, report.Printable(vm.Name))
		}
	}
	return names
}
