package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/importer"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/adoption"
	"github.com/planctl/planctl/schema"
)

var errInvalidPlans = errors.New("adopt needs valid plans; to start with none, pass --cloud or --libvirt")

type adoptCommand struct {
	*cobra.Command
	timeout      *period
	yes, release bool
	warnings     cloudWarnings
	// The rest is for a cluster without a plan.
	fleet, site, cloud, uri, pool string
}

func newAdoptCommand() *cobra.Command {
	c := &adoptCommand{Command: &cobra.Command{
		Use:   "adopt [DIR]",
		Short: "Take over running VMs, or release them",
		Long: `Matches running VMs with the nodes of one cluster's plan, by name or by each set's adopt.
It shows the match and any differences, asks, and then writes only marks.

For a cluster without a plan, it prints one from what is running and writes nothing. The
site is that of the plans in DIR or, with --cloud or --libvirt, needs no plans.

With --release it takes the marks off, and leaves the VMs running.

Exit status: 0 done, 1 declined, 2 refused or error.`,
		Example: `  planctl adopt --cloud prod --cluster shop > plan.cue
  planctl adopt --site east --cluster shop > shop.cue
  planctl adopt
  planctl adopt --release --cluster shop`,
	}}
	c.timeout = addPeriod(c.Command, "timeout", 10*time.Minute, "how long to work before giving up")
	flags := c.Flags()
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&c.release, "release", false, "take the cluster's marks off, and leave its VMs")
	flags.StringVar(&c.site, "site", "", "`name` of the site of a printed plan")
	flags.StringVar(&c.cloud, "cloud", "", "print a whole plan, from this `entry` of clouds.yaml")
	flags.StringVar(&c.uri, "libvirt", "", "print a whole plan, from the libvirt host at this `URI`")
	flags.StringVar(&c.pool, "pool", "default", "`name` of the storage pool, with --libvirt")
	flags.StringVar(&c.fleet, "fleet", "", "`name` of a whole plan's fleet (default: the cluster's)")
	c.MarkFlagsMutuallyExclusive("cloud", "libvirt", "release")
	addTrust(c.Command)
	c.PreRunE = refuseDaemonVariables
	withPlans := readsPlans(c.Command, c.run).RunE
	flags.Lookup("cluster").Usage = "the cluster, unless the plans or the site have only one"
	flags.Lookup("selector").Usage = "the cluster, by labels that only its plan has"
	c.RunE = func(cmd *cobra.Command, args []string) error {
		selected := selectionOf(cmd)
		names := nameList(selected.Names)
		if len(names) > 1 {
			return errors.New("adopt works on one cluster at a time: give --cluster once")
		}
		existing := plansAroundOutput(cmd, dirArgument(args))
		switch {
		case !selected.Selector.Empty() && (c.cloud != "" || c.uri != "" || existing != nil && !c.release):
			return errors.New("--selector matches the labels of a plan, and this cluster has none yet: name it with --cluster")
		case c.cloud != "" || c.uri != "":
			if existing != nil {
				c.fleet = cmp.Or(c.fleet, existing.Name)
			}
			return c.printPlan(importer.DiscoverOptions{Site: c.flaggedSite(), Fleet: c.fleet, Cluster: names.String(), Standalone: true})
		case existing != nil && !c.release:
			return c.printBesidePlans(existing, names.String())
		}
		return withPlans(cmd, args)
	}
	return c.Command
}

func (c *adoptCommand) flaggedSite() *schema.Site {
	site := &schema.Site{Name: cmp.Or(c.site, "main"), OpenStack: &schema.OpenStackSite{Cloud: c.cloud}}
	if c.uri != "" {
		site.OpenStack, site.Libvirt = nil, &schema.LibvirtSite{URI: c.uri, Pool: c.pool}
	}
	return site
}

func (c *adoptCommand) open(site *schema.Site) (providers.Provider, error) {
	return plans{warnings: &c.warnings}.opener(c.Command)(site, nil)
}

func (c *adoptCommand) run(p plans) error {
	if len(p.Fleet.Errors()) > 0 || p.Fleet.Name == "" {
		return errInvalidPlans
	}
	if len(p.only) > 1 {
		return fmt.Errorf("adopt works on one cluster at a time, and --selector matches %s", strings.Join(p.only, ", "))
	}
	p.warnings = &c.warnings
	name := strings.Join(p.only, "")
	if clusters := p.Fleet.Clusters; name == "" && len(clusters) == 1 {
		name = clusters[0].Name
	} else if name == "" && (len(clusters) > 1 || c.release) {
		return errors.New("adopt works on one cluster at a time: name it with --cluster")
	}
	job := &adoption.Job{
		Revision: p.Revision, Cluster: name, Open: c.open, Machines: kubernetesCheck(c.Command).Machines, Holder: holder(c.Command),
		Waiting: func(holder string) {
			fmt.Fprintf(c.ErrOrStderr(), "Waiting for %s, which holds the cluster.\n", report.Printable(holder))
		},
	}
	defer job.Close()
	switch plan := p.Fleet.Cluster(name); {
	case c.release:
		return c.runRelease(job)
	case plan != nil && plan.Absent:
		return fmt.Errorf(`the plan of %s says state: "absent", so its VMs would be deleted: remove that`, name)
	case plan != nil:
		p.only = []string{name}
		return c.runAdopt(p, job)
	}
	return c.printCluster(p.Fleet, name)
}

// printBesidePlans prints into a file among the plans. It never goes on to write marks: the shell may
// have emptied a part of the plans.
func (c *adoptCommand) printBesidePlans(fleet *schema.Fleet, name string) error {
	fmt.Fprint(c.ErrOrStderr(), report.PlanProblems(fleet))
	if len(fleet.Errors()) > 0 || fleet.Name == "" {
		return errInvalidPlans
	}
	if fleet.Cluster(name) != nil {
		return fmt.Errorf("%s has a plan already; remove the empty .cue file, and run adopt without >", name)
	}
	return c.printCluster(fleet, name)
}

// printCluster prints the plan of a cluster on one of the fleet's sites.
func (c *adoptCommand) printCluster(fleet *schema.Fleet, name string) error {
	sites := slices.Sorted(maps.Keys(fleet.Sites))
	if len(sites) == 1 {
		c.site = cmp.Or(c.site, sites[0])
	}
	if fleet.Sites[c.site] == nil {
		return fmt.Errorf("there is no plan to adopt into; to print one, pass --cloud, --libvirt or --site with a site of the plans (%s)", strings.Join(sites, ", "))
	}
	return c.printPlan(importer.DiscoverOptions{Site: fleet.Sites[c.site], Fleet: fleet.Name, Cluster: name})
}

// withTimeout bounds one phase of the work, so that the time a person takes to answer does not count.
func withTimeout[T any](c *adoptCommand, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(c.Context(), c.timeout.Duration)
	defer cancel()
	return work(ctx)
}

func (c *adoptCommand) printPlan(options importer.DiscoverOptions) error {
	provider, err := c.open(options.Site)
	if err != nil {
		return err
	}
	defer provider.Close()
	adopter, ok := provider.(providers.Adopter)
	if !ok {
		return fmt.Errorf("site %s has no VMs that can be adopted", options.Site.Name)
	}
	found, err := withTimeout(c, adopter.Discover)
	if err != nil {
		return err
	}
	text, notes, err := importer.Discover(c.Context(), found, options)
	if err != nil {
		return err
	}
	for _, note := range append(notes, "Nothing was changed. Save this plan, read it, and run planctl adopt on it.") {
		fmt.Fprintln(c.ErrOrStderr(), report.Printable(note))
	}
	_, err = c.OutOrStdout().Write(text)
	return err
}

// confirmed asks, and then writes.
func (c *adoptCommand) confirmed(write func(context.Context) error) error {
	if !c.yes {
		if err := confirm(c.Command, "Go ahead?"); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(c.Context(), c.timeout.Duration)
	defer cancel()
	return write(ctx)
}

func (c *adoptCommand) runAdopt(p plans, job *adoption.Job) error {
	proposal, err := withTimeout(c, job.Propose)
	if err != nil {
		return err
	}
	out := c.OutOrStdout()
	fmt.Fprint(out, report.Adoption(proposal, colour(out)))
	if len(proposal.Refusals) > 0 {
		return fmt.Errorf("%s is not adopted:\n  %s", job.Cluster, strings.Join(proposal.Refusals, "\n  "))
	}
	if proposal.Empty() {
		return nil
	}
	if err := c.confirmed(func(ctx context.Context) error { return job.Adopt(ctx, proposal) }); err != nil {
		return err
	}
	fmt.Fprint(out, "Adopted. The diff is now:\n", p.observe(c.Command, observeTimeout, reconcile.Options{}).Diff(colour(out)))
	if by := p.Fleet.PausedBy(proposal.Cluster); by != "" {
		fmt.Fprintf(out, "Remove paused from %s to let planctl act on the cluster.\n", by)
	}
	return nil
}

func (c *adoptCommand) runRelease(job *adoption.Job) error {
	release, err := withTimeout(c, job.ProposeRelease)
	if err != nil {
		return err
	}
	if release.Empty() {
		return fmt.Errorf("nothing carries the mark of a cluster %q of fleet %s", job.Cluster, job.Fleet.Name)
	}
	out := c.OutOrStdout()
	fmt.Fprint(out, report.Release(release, colour(out)))
	if err := c.confirmed(func(ctx context.Context) error { return job.Release(ctx, release) }); err != nil {
		return err
	}
	fmt.Fprintln(out, "Released. Remove the cluster's plan, if it has one.")
	return nil
}
