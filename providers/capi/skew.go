package capi

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/schema"
)

// Cluster API's webhook compares a control plane's version only with its last spec, lets it go
// back, and does not look at workers. So the rules of skew are checked here, against the nodes.

func (d *desiredRelease) versionOf(set string) (schema.KubernetesVersion, bool) {
	return schema.ParseKubernetesVersion(d.Sets[set].Machine[settingVersion])
}

// oldest returns the lowest version among the Machines of a set that have joined.
func (c *cluster) oldest(set string) (schema.KubernetesVersion, bool) {
	var all []schema.KubernetesVersion
	for _, m := range c.machines {
		if v, ok := schema.ParseKubernetesVersion(m.Spec.Version); ok && m.set == set && m.Status.NodeRef.Name != "" {
			all = append(all, v)
		}
	}
	if len(all) == 0 {
		return schema.KubernetesVersion{}, false
	}
	return slices.MinFunc(all, schema.KubernetesVersion.MinorsAhead), true
}

func (d *desiredRelease) checkSkew(c *cluster) {
	control, known := d.versionOf(ctlplaneSet)
	if !known {
		return
	}
	running, runs := c.oldest(ctlplaneSet)
	if runs {
		d.fail(faultOf(ctlplaneSet, running.CheckUpgrade(control)))
	}
	for _, set := range d.plan.Sets {
		if worker, known := d.versionOf(set.Name); known && set.Replicas > 0 {
			d.fail(faultOf(set.Name, control.CheckWorker(worker)))
		}
		// The ctlplanes go first, so for a while they lead the workers that there are now.
		if worker, found := c.oldest(set.Name); found && runs && control.MinorsAhead(running) > 0 && control.MinorsAhead(worker) > 0 {
			d.fail(faultOf(set.Name, control.CheckWorker(worker)))
		}
	}
}

// joinFault tells of a set whose new Machines Cluster API would never make, though it may delete the old ones.
func (inv *inventory) joinFault(d *desiredRelease, t *trial) string {
	control, known := d.versionOf(ctlplaneSet)
	for _, set := range d.plan.Sets {
		worker, alsoKnown := d.versionOf(set.Name)
		if err := control.CheckJoin(worker); known && alsoKnown && err != nil && inv.builds(d, t, set) {
			return faultOf(set.Name, err)
		}
	}
	return ""
}

// builds reports whether a write may have Cluster API make a Machine of a set.
func (inv *inventory) builds(d *desiredRelease, t *trial, set *schema.NodeSet) bool {
	c := inv.cluster(d.plan.Name)
	e := c.effectOn(d, t, set)
	return c.missing(set) > 0 || c.moves(set) > 0 || len(e.changes) > 0 && e.keeps < c.size(set)
}

func faultOf(set string, err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("set %s: %v", set, err)
}
