package capi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

// A catalog tells what the names in a plan mean in the project.
type catalog interface {
	providers.VolumeCatalog
	Machine(plan schema.Machine) (choice openstack.Choice, fault string)
	FlavorSize(name, imageID string, fromVolume bool) providers.Size
	Network(name string) (id, fault string)
	ExternalNetwork(name string) (id, fault string)
}

// A desiredRelease is what a plan asks of the release now.
type desiredRelease struct {
	*inputs
	plan    *schema.Cluster
	classes []schema.StorageClass
	// changes says, by set, what may replace its nodes. A trial tells whether it does.
	changes map[string][]providers.Change
	fault   string
	notes   []string
	// trialKey is set if a write is due.
	trialKey string
}

// desiredOf works a plan out once, for the many questions that the planner has.
func (inv *inventory) desiredOf(plan *schema.Cluster) *desiredRelease {
	if d, done := inv.desired.Load(plan); done {
		return d.(*desiredRelease)
	}
	c := inv.cluster(plan.Name)
	d := &desiredRelease{inputs: newInputs(inv.plan, plan), plan: plan, changes: map[string][]providers.Change{}}
	d.checkPlain(plan.Name)
	d.findNetworks(inv, c)
	if storage := plan.Kubernetes.Storage; storage != nil {
		d.findClasses(storage, inv.catalog.VolumeTypes())
	}
	for _, set := range plan.Sets {
		d.addSet(inv, c, set)
	}
	d.checkSkew(c)
	d.noteStrayCtlplanes(c)
	d.trialKey = inv.trialKey(c, d)
	inv.desired.Store(plan, d)
	return d
}

func (d *desiredRelease) fail(fault string) { d.fault = cmp.Or(d.fault, fault) }

func (d *desiredRelease) findNetworks(inv *inventory, c *cluster) {
	if applied := c.appliedInputs(); len(applied) > 0 {
		d.NetworkID, d.ExternalNetworkID = applied[0].NetworkID, applied[0].ExternalNetworkID
		return
	}
	var fault string
	if name := d.plan.Network.Existing; name != "" {
		d.NetworkID, fault = inv.catalog.Network(name)
		d.fail(fault)
	}
	if name := inv.plan.Project.ExternalNetwork; name != "" {
		d.ExternalNetworkID, fault = inv.catalog.ExternalNetwork(name)
		d.fail(fault)
	}
}

func (d *desiredRelease) findClasses(storage *schema.Storage, offered []string) {
	classes, err := storage.Classes(offered)
	if err != nil {
		d.fail("storage: " + err.Error())
	}
	var items []string
	for _, class := range classes {
		d.checkPlain(class.Name, class.VolumeType)
		items = append(items, "class "+class.Name)
		if class.Default {
			items = append(items, "default "+class.Name)
		}
	}
	for _, zone := range storage.AllowedTopologies {
		items = append(items, "topology "+zone)
	}
	slices.Sort(items)
	items = append(items, "reclaimPolicy "+storage.ReclaimPolicy, "volumeBindingMode "+storage.VolumeBindingMode, "fsType "+storage.FSType,
		"zone "+storage.Zone, "allowVolumeExpansion "+strconv.FormatBool(storage.AllowVolumeExpansion))
	d.checkPlain(storage.FSType, storage.Zone)
	d.checkNoTemplate(storage.AllowedTopologies...)
	d.classes, d.Free[settingStorage] = classes, strings.Join(items, providers.ListSeparator)
}

var kubeVersion = regexp.MustCompile(`[0-9]+\.[0-9]+\.[0-9]+`)

func (d *desiredRelease) addSet(inv *inventory, c *cluster, set *schema.NodeSet) {
	want := newSetInputs(d.plan, set, inv.chart)
	choice, fault := inv.catalog.Machine(set.Machine)
	want.ImageID, want.ImageVersion, want.Flavor = choice.ImageID, kubeVersion.FindString(choice.KubeVersion), choice.Flavor
	// A name keeps the meaning that it had when the nodes were made.
	known := false
	for _, o := range slices.Backward(c.appliedInputs()) {
		old, found := o.Sets[set.Name]
		known = known || found
		if found && old.Image == want.Image {
			want.ImageID, want.ImageVersion = old.ImageID, old.ImageVersion
		}
		if found && old.Size == want.Size {
			want.Flavor = old.Flavor
		}
	}
	if choice.ImageID != "" && choice.ImageID != want.ImageID {
		d.notes = append(d.notes, fmt.Sprintf("%s keeps the image %s, and %q now names %s: to move to that, write its ID",
			set.Name, want.ImageID, want.Image, choice.ImageID))
	}
	want.Machine[settingVersion] = cmp.Or(set.Machine.KubernetesVersion, want.ImageVersion)
	if want.Machine[settingVersion] == "" {
		fault = cmp.Or(fault, fmt.Sprintf("image %q has no property kube_version: state kubernetesVersion beside it", want.Image))
	}
	d.Sets[set.Name], d.changes[set.Name] = want, c.changesOf(set.Name, want, sourceOf(inv.plan.Chart))
	for i, change := range d.changes[set.Name] {
		standIn := change.To
		if local := inv.plan.Chart.Local; local != nil && change.Field == settingChart {
			standIn = local.PublicHash // Its files may be sealed.
		}
		d.changes[set.Name][i] = change.Conceal(standIn)
	}
	// What is wrong with a machine matters only if one is to be built.
	if !known || len(d.changes[set.Name]) > 0 || c.missing(set) > 0 {
		d.fail(fault)
	}
	d.checkPlain(want.Flavor)
	d.checkPlain(want.Groups...)
	d.checkPlain(set.Machine.Zones...)
	if root := set.Machine.RootVolume; root != nil {
		d.checkPlain(slices.Concat(root.Types, root.Zones)...)
	}
}

// noteStrayCtlplanes tells of those that new zones have left where they were.
func (d *desiredRelease) noteStrayCtlplanes(c *cluster) {
	zones := d.plan.Set(ctlplaneSet).Machine.Zones
	var stray []string
	for _, m := range c.machines {
		if zone := m.Spec.FailureDomain; m.set == ctlplaneSet && len(zones) > 0 && !slices.Contains(zones, zone) && !deleting(m.Metadata) {
			stray = append(stray, m.Metadata.Name)
		}
	}
	if len(stray) > 0 {
		d.notes = append(d.notes, fmt.Sprintf("Cluster API moves no ctlplane for new zones: %s will be placed by them only when next replaced", strings.Join(stray, ", ")))
	}
}

// checkPlain refuses the names that would not stay text in the chart, which does not quote them.
func (d *desiredRelease) checkPlain(names ...string) {
	d.checkNoTemplate(names...)
	for _, name := range names {
		var read any
		if err := yaml.Unmarshal([]byte(name), &read); name != "" && (err != nil || read != any(name)) {
			d.fail(fmt.Sprintf("the chart writes %q into YAML without quotes, where it is no text: use something of another name", name))
		}
	}
}

var templateStart = regexp.MustCompile(`\{[{%#]`)

// checkNoTemplate refuses the names that Helm, or the add-on provider's Jinja, could evaluate.
func (d *desiredRelease) checkNoTemplate(names ...string) {
	for _, name := range names {
		if templateStart.MatchString(name) {
			d.fail(fmt.Sprintf("the chart or its add-ons would take %q for a template: use something of another name", name))
		}
	}
}
