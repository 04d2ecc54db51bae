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

const leftToOthers = " A daemon or the next sync goes on with it once nothing holds it. The same command with --cancel withdraws it."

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
	_ = cmd.RegisterFlagCompletionFunc("set", cobra.NoFileCompletions) // It fails only for a flag that does not exist.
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
	preview := p.previewRequest(c.Command, edit, strings.Join(c.approve, ","))
	if err := preview.impossible(vms); err != nil {
		return err
	}
	preview.write(c.previewOut())
	for _, vm := range vms {
		if old := view.State().For(vm.ID); old.Op == providers.RebootNode && c.op == providers.ReplaceNode {
			fmt.Fprintln(c.previewOut(), report.Printable(fmt.Sprintf("This takes the place of the reboot of %s that %s has asked for.", vm.Name, old.By)))
		}
	}
	if !c.yes {
		if err := confirm(c.Command, "Go ahead?"); err != nil {
			return err
		}
	}
	if err := p.editRecord(c.Command, view.Cluster, edit); err != nil {
		return err
	}
	if c.noWait {
		fmt.Fprintln(c.ErrOrStderr(), "The request is stored."+leftToOthers)
		return c.showJSON(preview.after)
	}
	if preview.alone() {
		err = c.converge(p)
	} else {
		err = cmp.Or[error](c.showJSON(preview.after), errUnfinished)
	}
	return c.conclude(p, preview, vms, err)
}

func (c *requestCommand) showJSON(shown report.Result) error {
	return show(c.Command, c.output, shown.DiffDocument(), func(bool) string { return "" })
}

// conclude goes by the requests alone: the rest of the cluster may well have been unconverged before.
func (c *requestCommand) conclude(p plans, preview requestPreview, vms []providers.Object, synced error) error {
	if synced == nil {
		return nil
	}
	if c.Context().Err() == nil {
		now := requestPreview{preview.before, p.observe(c.Command, observeTimeout, reconcile.Options{})}
		if record := now.cluster().Sighting.Record; record != nil && len(c.requested(record.State, vms)) == 0 {
			if now.leavesWork(vms) {
				return synced // A request ends with its VM, and the successor may have failed.
			}
			return nil
		}
	}
	fmt.Fprintln(c.ErrOrStderr(), "The request stays stored."+leftToOthers)
	return synced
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
	for _, vm := range vms {
		if c.op == providers.RebootNode && (vm.Phase == providers.Broken || vm.Phase == providers.Failed) {
			return fmt.Errorf("%s has failed on its site (%s), and cannot be rebooted; planctl node replace %[1]s makes a new one", vm.Name, vm.Detail)
		}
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
		for _, vm := range vms {
			if other := view.State().For(vm.ID).Op; other == providers.ReplaceNode || other == providers.RebootNode {
				return fmt.Errorf("the request for %s is to %s it; planctl node %[2]s %[1]s --cancel withdraws that", vm.Name, other)
			}
		}
		what := vms[0].Name
		if c.set != "" {
			what = "a node of set " + c.set
		}
		_, err := fmt.Fprintf(c.previewOut(), "There is no request to %s %s.\n", c.op, report.Printable(what))
		return err
	}
	preview := p.previewRequest(c.Command, edit, "")
	preview.write(c.previewOut())
	if !c.yes {
		if err := confirm(c.Command, report.Printable(fmt.Sprintf("Withdraw the request to %s %s?", c.op, names))); err != nil {
			return err
		}
	}
	if err := p.editRecord(c.Command, view.Cluster, edit); err != nil {
		return err
	}
	fmt.Fprintln(c.ErrOrStderr(), "The request is withdrawn. A daemon or the next sync undoes whatever has been done for it.")
	return c.showJSON(preview.after)
}

func (p plans) editRecord(cmd *cobra.Command, cluster *schema.Cluster, edit reconcile.Edit) error {
	return p.onSite(cmd, cluster.Site, providers.Scope{Only: []string{cluster.Name}}, func(site providers.Provider, _ *providers.Snapshot) error {
		_, err := reconcile.EditRecord(cmd.Context(), site, p.Fleet.Name, cluster.Name, edit)
		return err
	})
}
