package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const requestHelp = `

It shows what will happen, asks, and stores a request in the cluster's record. A daemon, a sync or this
command carries that out once. The command leaves it to the others if the plans have other changes too.
With --set, NAME is a cluster, and the set's nodes go one at a time.
Exit status: 0 done, 1 declined, held or left to others, 2 error.`

// A requestCommand is node replace or node reboot.
type requestCommand struct {
	syncCommand
	op                    providers.NodeOp
	finder                *nodeFinder
	set                   string
	force, cancel, noWait bool
}

func newNodeReplaceCommand() *cobra.Command {
	c := newRequestCommand(providers.ReplaceNode, &cobra.Command{
		Use:   "replace NAME [DIR]",
		Short: "Replace a node's VM",
		Long:  `Replaces the VM as a rollout would: a new node first, then a drain, and never at the cost of the quorum.` + requestHelp,
		Example: `  planctl node replace shop-worker-1
  planctl node replace shop --set worker
  planctl node replace shop-worker-1 --cancel`,
	})
	c.Flags().BoolVar(&c.force, "force", false, "do not drain it, and go ahead while its state is unknown")
	return c.Command
}

func newNodeRebootCommand() *cobra.Command {
	c := newRequestCommand(providers.RebootNode, &cobra.Command{
		Use:   "reboot NAME [DIR]",
		Short: "Reboot a node",
		Long:  `Drains the node, shuts it down, starts it, waits until it is ready, and uncordons it. One that is off is started.` + requestHelp,
		Example: `  planctl node reboot shop-worker-1
  planctl node reboot shop-ctlplane-2 --hard
  planctl node reboot shop --set worker`,
		SuggestFor: []string{"restart", "start"},
	})
	c.Flags().BoolVar(&c.force, "hard", false, "for a node that hangs: do not drain it, and cut its power")
	return c.Command
}

func newRequestCommand(op providers.NodeOp, cmd *cobra.Command) *requestCommand {
	c := &requestCommand{op: op, finder: addNodeFinder(cmd)}
	c.init(cmd)
	addImageDirs(cmd)
	addBackupDirs(cmd)
	cmd.Flags().StringVar(&c.set, "set", "", "go through all nodes of the set with this `name`")
	cmd.Flags().BoolVar(&c.cancel, "cancel", false, "withdraw the request")
	cmd.Flags().BoolVar(&c.noWait, "no-wait", false, "only store the request")
	cmd.Args = cobra.MaximumNArgs(2)
	cmd.RunE = func(_ *cobra.Command, args []string) error { return c.run(args) }
	return c
}

func (c *requestCommand) run(args []string) error {
	p, view, vms, err := c.findVMs(args)
	if err != nil {
		return err
	}
	if err := c.check(view, vms); err != nil {
		return err
	}
	p.only = []string{view.Name}
	edit := c.edit(vms, view.Now)
	if c.cancel {
		return c.withdraw(p, view, vms, edit)
	}
	approve := strings.Join(c.approve, ",")
	alone := onlyRequests(p.diffSites(c.Command, observeTimeout, reconcile.Options{Preview: true}))
	shown := p.observe(c.Command, observeTimeout, reconcile.Options{Approve: approve, Assume: edit})
	fmt.Fprint(c.previewOut(), shown.Diff(colour(c.previewOut())))
	if !c.yes {
		if err := confirm(c.Command, "Go ahead?"); err != nil {
			return err
		}
	}
	if err := p.editRecord(c.Command, view.Cluster, edit); err != nil {
		return err
	}
	if c.noWait {
		fmt.Fprintln(c.ErrOrStderr(), "The request is stored. A daemon or the next sync carries it out.")
		return c.showJSON(shown)
	}
	if err = errUnfinished; alone {
		err = c.converge(p)
	} else {
		fmt.Fprintln(c.ErrOrStderr(), "These plans have other changes for the cluster too, so this command carries out none.")
		err = cmp.Or(c.showJSON(shown), err)
	}
	return c.conclude(p, view.Cluster, vms, err)
}

func (c *requestCommand) showJSON(shown report.Result) error {
	return show(c.Command, c.output, shown.DiffDocument(), func(bool) string { return "" })
}

// conclude goes by the requests alone: the rest of the cluster may well have been unconverged before.
func (c *requestCommand) conclude(p plans, cluster *schema.Cluster, vms []providers.Object, synced error) error {
	if c.Context().Err() == nil {
		seen, err := p.recordOn(c.Command, cluster.Site, cluster.Name)
		if err != nil {
			return err
		}
		if seen.Record != nil && len(c.requested(seen.Record.State, vms)) == 0 {
			return nil
		}
	}
	fmt.Fprintln(c.ErrOrStderr(), "The request stays stored, and a daemon or the next sync goes on with it. The same command with --cancel withdraws it.")
	return cmp.Or[error](synced, errUnfinished)
}

// onlyRequests reports whether a sync would do nothing but what has been asked of single nodes.
// Asking for one reboot must not also apply whatever a checkout has in it.
func onlyRequests(before report.Result) bool {
	return !slices.ContainsFunc(before.Report.Clusters, func(c reconcile.ClusterReport) bool {
		record := c.Sighting.Record
		if record != nil && record.Plan != "" && record.Plan == planner.Content(before.Fleet, c.Spec) {
			return false // It is the plan that was last synced.
		}
		other := func(a planner.Action) bool {
			ownSet := slices.ContainsFunc(c.Requests, func(r providers.NodeRequest) bool { return sameSet(r.Node, a.Node) })
			return a.Writes() && !a.NeedsPerson() && !a.InGuest && a.Kind != planner.KindRecord && !ownSet
		}
		return record == nil || record.Commit != "" && c.OriginDue || slices.ContainsFunc(c.Actions, other)
	})
}

func sameSet(a, b string) bool {
	return strings.TrimRight(a, "0123456789") == strings.TrimRight(b, "0123456789")
}

// findVMs returns the one that NAME is, or those of --set.
func (c *requestCommand) findVMs(args []string) (plans, planner.View, []providers.Object, error) {
	if c.set != "" && len(args) == 0 && c.finder.cluster != "" {
		args = []string{c.finder.cluster}
	}
	if len(args) == 0 {
		return plans{}, planner.View{}, nil, fmt.Errorf("name a node, or a cluster with --set; see %s --help", c.CommandPath())
	}
	if c.set == "" {
		found, err := c.finder.find(args[0], dirArgument(args[1:]))
		return found.plans, found.view, []providers.Object{found.vm}, err
	}
	p, cluster, err := readCluster(c.Command, c.finder.secrets, dirArgument(args[1:]), args[0])
	if err != nil {
		return p, planner.View{}, nil, err
	}
	view, err := p.observeCluster(c.Command, cluster, cluster.Sites()...)
	var vms []providers.Object
	for _, site := range view.Sites {
		vms = append(vms, slices.DeleteFunc(vmsOn(site), func(vm providers.Object) bool { return vm.Mark.Set != c.set })...)
	}
	slices.SortFunc(vms, func(a, b providers.Object) int { return schema.NodeIndex(a.Name) - schema.NodeIndex(b.Name) })
	var sets []string
	for _, set := range cluster.Sets {
		sets = append(sets, set.Name)
	}
	switch {
	case err != nil:
	case cluster.Set(c.set) == nil:
		err = fmt.Errorf("cluster %s has no set %q; %s", cluster.Name, c.set, spelling.Suggest(c.set, sets))
	case view.HasSiteDown():
		err = fmt.Errorf("a site of %s does not answer, so the set's nodes are not all known; name them one by one", cluster.Name)
	case len(vms) == 0:
		err = fmt.Errorf("set %s of %s has no node", c.set, cluster.Name)
	}
	return p, view, vms, err
}

// check refuses a request that nothing would ever carry out.
func (c *requestCommand) check(view planner.View, vms []providers.Object) error {
	switch vm := vms[0]; {
	case view.Fleet.Sites[view.Cluster.Site].Capabilities().ManagesSets:
		return fmt.Errorf("on a Cluster API site, planctl cannot %s a node, as Cluster API has charge of it; "+
			"in the management cluster, kubectl delete machine %s has it drained and replaced", c.op, vm.Name)
	case view.Home().Record == nil:
		return fmt.Errorf("cluster %s has no record to hold a request; planctl diff says why", view.Name)
	case c.cancel:
		return nil
	case view.Cluster.Absent || view.Cluster.Set(vm.Mark.Set) == nil:
		return fmt.Errorf("the plan no longer has a set for %s, so it is to be deleted", vm.Name)
	case vm.Mark.Role == schema.RoleBootstrap:
		return errors.New("a bootstrap node starts its cluster once, and is neither replaced nor rebooted")
	case view.State().Sleep.Asleep():
		return fmt.Errorf("cluster %s sleeps; ask again when it is awake", view.Name)
	}
	return nil
}

// requested names those of the VMs for which a state has this command's request.
func (c *requestCommand) requested(state providers.State, vms []providers.Object) (names []string) {
	for _, vm := range vms {
		if state.For(vm.ID).Op == c.op {
			names = append(names, vm.Name)
		}
	}
	return names
}

func (c *requestCommand) edit(vms []providers.Object, now time.Time) reconcile.Edit {
	return func(old *providers.StoredRecord, next *providers.State) error {
		if old == nil {
			return errors.New("the cluster's record has gone")
		}
		for _, vm := range vms {
			if c.cancel {
				next.Withdraw(c.op, vm.ID)
			} else if err := next.Ask(providers.NodeRequest{Op: c.op, VM: vm.ID, Node: vm.Name, Force: c.force, By: approver(), At: now}); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *requestCommand) withdraw(p plans, view planner.View, vms []providers.Object, edit reconcile.Edit) error {
	names := strings.Join(c.requested(view.State(), vms), ", ")
	if names == "" {
		_, err := fmt.Fprintf(c.previewOut(), "There is no request to %s %s.\n", c.op, report.Printable(cmp.Or(c.set, vms[0].Name)))
		return err
	}
	shown := p.observe(c.Command, observeTimeout, reconcile.Options{Assume: edit})
	fmt.Fprint(c.previewOut(), shown.Diff(colour(c.previewOut())))
	if !c.yes {
		if err := confirm(c.Command, report.Printable(fmt.Sprintf("Withdraw the request to %s %s?", c.op, names))); err != nil {
			return err
		}
	}
	if err := p.editRecord(c.Command, view.Cluster, edit); err != nil {
		return err
	}
	fmt.Fprintln(c.ErrOrStderr(), "The request is withdrawn. A daemon or the next sync undoes what has begun.")
	return c.showJSON(shown)
}

func (p plans) editRecord(cmd *cobra.Command, cluster *schema.Cluster, edit reconcile.Edit) error {
	return p.onSite(cmd, cluster.Site, providers.Scope{Only: []string{cluster.Name}}, func(site providers.Provider, _ *providers.Snapshot) error {
		_, err := reconcile.EditRecord(cmd.Context(), site, p.Fleet.Name, cluster.Name, edit)
		return err
	})
}
