package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// siteDependent lists the settings whose effect only a provider knows, once it has seen the site.
var siteDependent = []string{"network.", "loadBalancer.", "dns."}

// onlyForInstall reports whether the setting goes to OpenShift's installer, and nowhere else.
func (d difference) onlyForInstall() bool {
	return strings.HasPrefix(d.path, "openshift.") && d.path != "openshift.version" && d.path != "openshift.baseDomain"
}

// cluster adds to a cluster's forecast the settings that differ, and what the forecast cannot tell.
func (p pair) cluster(name string, forecast planner.Plan) Cluster {
	was, is := p.base.Fleet.Cluster(name), p.head.Fleet.Cluster(name)
	c := Cluster{Plan: forecast}
	if is == nil {
		return c
	}
	c.Cluster, c.Site = name, is.Site
	switch {
	case was == nil && len(p.base.Fleet.Errors()) > 0:
		c.unknown("the base has errors, and may hold this cluster already")
		return c
	case was == nil && is.Absent:
		c.unknown("the base has no plan for it: whatever the site holds of it would be torn down")
	case was == nil:
		return c
	case is.Absent || was.Absent:
		c.Changes = describe(p.differences("", guardsOf(was), guardsOf(is)))
	default:
		for _, d := range p.differences("", was, is) {
			if was.InstallsOpenShift() && is.InstallsOpenShift() && d.onlyForInstall() {
				c.Changes = append(c.Changes, d.String()+" (only an install reads it: a cluster that runs stays as it is)")
				continue
			}
			c.Changes = append(c.Changes, d.String())
			c.flagDifference(d, was, is)
		}
		c.flagMachines(p, was, is)
		c.flagChart(p, was, is)
		c.flagKubeadm(was, is)
		c.flagUpgrade()
		c.flagOnCreate(was, is)
		c.flagAutoscaled(was, is)
		c.flagStopped(was, is)
	}
	if was != nil && p.base.Fleet.PausedBy(was) != "" && p.head.Fleet.PausedBy(is) == "" {
		c.unknown("it was paused: whatever changed meanwhile would be applied too")
	}
	if was != nil && !slices.Equal(was.Discard, is.Discard) && len(is.Discard) > 0 {
		c.unknown("discard: each of these disks that the site retains would be deleted")
	}
	if is.Approve != "" && (was == nil || was.Approve != is.Approve) {
		c.unknown("approve: which held actions the digest releases, if any")
	}
	return c
}

// guardsOf is what counts of a cluster that is, or was, absent.
func guardsOf(c *schema.Cluster) *schema.Cluster {
	return &schema.Cluster{
		Site: c.Site, Stage: c.Stage, Labels: c.Labels, Absent: c.Absent, Stopped: c.Stopped,
		Paused: c.Paused, Protect: c.Protect, Approve: c.Approve, Discard: c.Discard,
	}
}

func (c *Cluster) unknown(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.Unknown, text) {
		c.Unknown = append(c.Unknown, text)
	}
}

// flagDifference marks a difference whose effect the forecast may lack.
func (c *Cluster) flagDifference(d difference, was, is *schema.Cluster) {
	if d.unreadable != "" && (d.path == "kubeadm.config" || strings.HasPrefix(d.path, "kubeadm.patches")) {
		c.unknown("%s: which nodes would be replaced, or whether the change would be held, as %s", d.path, d.unreadable)
		return
	}
	for _, set := range is.Sets {
		old := was.Set(set.Name)
		for _, field := range schema.FileInputs {
			path := "nodes." + set.Name + "." + field
			if old != nil && strings.HasPrefix(d.path, path) && (!hasInput(old, field) || !hasInput(set, field)) {
				c.unknown("%s: whether the set's nodes would be replaced, as %s", path, cmp.Or(unavailable(set), unavailable(old)))
				return
			}
		}
	}
	if d.unreadable != "" {
		c.unknown("%s: whether its content differs, as %s", d.path, d.unreadable)
	}
	if slices.ContainsFunc(siteDependent, func(prefix string) bool { return strings.HasPrefix(d.path, prefix) }) {
		c.unknown("%s: what the site would do about it; some of these cannot change under a live cluster", strings.Split(d.path, ".")[0])
	}
}

// flagKubeadm marks what only the cluster, or its backup, can tell.
func (c *Cluster) flagKubeadm(was, is *schema.Cluster) {
	if is.Restore != "" && is.Restore != was.Restore {
		c.unknown("restore: whether the backup exists, is whole and fits the plan")
	}
	if slices.ContainsFunc(c.Actions, func(a planner.Action) bool { return a.SettingsChange != nil && a.SettingsChange.From != "" }) {
		c.unknown("whether clients use an API that the new version removes, which would take an approval")
	}
}

// flagOnCreate marks the inputs that leave onCreate, as the forecast takes every node to match the base.
func (c *Cluster) flagOnCreate(was, is *schema.Cluster) {
	for _, set := range is.Sets {
		old := was.Set(set.Name)
		if old == nil || set.Update == schema.UpdateOnCreate {
			continue
		}
		left := slices.DeleteFunc(slices.Clone(old.OnCreate), func(field string) bool { return slices.Contains(set.OnCreate, field) })
		if len(left) > 0 {
			c.unknown("nodes.%s.onCreate: which nodes are outdated in %s, and would now be replaced or resized", set.Name, strings.Join(left, ", "))
		}
	}
}

// flagAutoscaled marks the sets whose size only the record knows.
func (c *Cluster) flagAutoscaled(was, is *schema.Cluster) {
	for _, old := range was.Sets {
		set := is.Set(old.Name)
		if old.Autoscale != nil && (set == nil || set.Autoscale == nil || set.Fewest() > old.Fewest() || set.Replicas < old.Replicas || set.Machine.PublicHash != old.Machine.PublicHash) {
			c.unknown("nodes.%s: its present size, which the autoscaler picks, so it is counted at its max of %d", old.Name, old.Replicas)
		}
	}
}

// flagStopped marks what follows from a stop at the base, where the forecast has the cluster running.
func (c *Cluster) flagStopped(was, is *schema.Cluster) {
	switch {
	case was.Stopped && !is.Stopped:
		c.unknown("it was stopped: its VMs would be started, and whatever changed meanwhile would be applied too")
	case was.Stopped && len(c.Actions) > 0:
		c.unknown("when these actions would run: they wait until it is no longer stopped")
	}
}

// flagUpgrade marks what the forecast takes for granted of OpenShift.
func (c *Cluster) flagUpgrade() {
	for _, action := range c.Actions {
		if action.Kind == planner.KindUpgrade && action.Verb == planner.Create {
			c.unknown("openshift.version: whether the cluster offers the upgrade to %s", action.Name)
		}
	}
}

// flagMachines marks the changes of VMs that the site's catalogue or the provider decides.
func (c *Cluster) flagMachines(p pair, was, is *schema.Cluster) {
	for _, action := range c.Actions {
		if action.Kind == providers.KindNode && action.Verb == planner.Update {
			c.unknown("whether each resize can be made in place: a disk that would shrink takes a replacement")
		} else if viaOpenShift(is) && (action.Kind == planner.KindMember || votes(action)) {
			c.unknown("whether the voters can change: through a kubeconfig that takes OpenShift's etcd operator")
		}
	}
	for _, name := range is.Sites() {
		old, site := p.base.Fleet.Sites[name], p.head.Fleet.Sites[name]
		if old == nil || old.Libvirt == nil || site.Libvirt == nil {
			continue
		}
		for _, set := range is.Sets {
			before := was.Set(set.Name)
			if before == nil {
				continue
			}
			if flavor := set.Machine.Flavor; old.Libvirt.Flavors[flavor] != site.Libvirt.Flavors[flavor] {
				c.unknown("nodes.%s: its flavor is redefined, so its nodes would be resized or replaced", set.Name)
			}
			if before.Machine.UEFI != set.Machine.UEFI || len(p.differences("", before.Pins, set.Pins)) > 0 {
				c.unknown("nodes.%s: which nodes a change of firmware, MAC or address would replace", set.Name)
			}
		}
	}
}

// hasInput is false for a field that names a file without content.
func hasInput(set *schema.NodeSet, field string) bool {
	return slices.ContainsFunc(set.Machine.Inputs, func(in schema.Input) bool { return in.Field == field })
}

// unavailable says why one of a machine's files has no content, or nothing if all have.
func unavailable(set *schema.NodeSet) string {
	files := []*schema.File{set.Machine.Ignition, set.Machine.CloudInit}
	for _, file := range set.Machine.Files {
		files = append(files, file.Content)
	}
	for _, unit := range set.Machine.Units {
		files = append(files, unit.Content)
	}
	for _, file := range files {
		if file != nil && file.Unavailable != "" {
			return file.Unavailable
		}
	}
	return ""
}

// viaOpenShift reports whether etcd's members can change if, and only if, the cluster turns out to be OpenShift.
func viaOpenShift(c *schema.Cluster) bool {
	return c.Etcd == nil && !c.HasKeys() && c.Kubeconfig != nil && !slices.ContainsFunc(c.Sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleEtcd })
}

// votes reports whether an action creates or deletes a node that votes in OpenShift.
func votes(action planner.Action) bool {
	var role schema.Role
	if action.Object != nil {
		role = action.Object.Mark.Role
	} else if action.Resource != nil {
		role = action.Resource.Mark.Role
	}
	return role == schema.RoleCtlplane || role == schema.RoleArbiter
}
