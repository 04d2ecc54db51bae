package capi

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

var _ providers.SetManager = (*inventory)(nil)

// A catalog tells what the names in a plan mean in the project.
type catalog interface {
	providers.VolumeCatalog
	Machine(plan schema.Machine) (choice openstack.Choice, fault string)
	Network(name string) (id, fault string)
	ExternalNetwork(name string) (id, fault string)
}

// A wish is the order that a plan makes now.
type wish struct {
	*order
	plan    *schema.Cluster
	classes []schema.StorageClass
	// changes says, by set, what replaces its nodes.
	changes map[string][]providers.Change
	fault   string
	notes   []string
}

// wishOf works a plan out once, for the many questions that the planner has.
func (inv *inventory) wishOf(plan *schema.Cluster) *wish {
	if w, done := inv.wishes.Load(plan); done {
		return w.(*wish)
	}
	c := inv.cluster(plan.Name)
	w := &wish{order: newOrder(inv.plan, plan), plan: plan, changes: map[string][]providers.Change{}}
	w.checkPlain(plan.Name)
	w.findNetworks(inv, c)
	if storage := plan.Kubernetes.Storage; storage != nil {
		w.findClasses(storage, inv.catalog.VolumeTypes())
	}
	for _, set := range plan.Sets {
		w.addSet(inv, c, set)
	}
	inv.wishes.Store(plan, w)
	return w
}

func (w *wish) fail(fault string) { w.fault = cmp.Or(w.fault, fault) }

func (w *wish) findNetworks(inv *inventory, c *cluster) {
	if orders := c.orders(); len(orders) > 0 {
		w.NetworkID, w.ExternalNetworkID = orders[0].NetworkID, orders[0].ExternalNetworkID
		return
	}
	var fault string
	if name := w.plan.Network.Existing; name != "" {
		w.NetworkID, fault = inv.catalog.Network(name)
		w.fail(fault)
	}
	if name := inv.plan.Project.ExternalNetwork; name != "" {
		w.ExternalNetworkID, fault = inv.catalog.ExternalNetwork(name)
		w.fail(fault)
	}
}

func (w *wish) findClasses(storage *schema.Storage, offered []string) {
	classes, err := storage.Classes(offered)
	if err != nil {
		w.fail("storage: " + err.Error())
	}
	var items []string
	for _, class := range classes {
		w.checkPlain(class.Name, class.VolumeType)
		if items = append(items, "class "+class.Name); class.Default {
			items = append(items, "default "+class.Name)
		}
	}
	for _, zone := range storage.AllowedTopologies {
		items = append(items, "topology "+zone)
	}
	slices.Sort(items)
	items = append(items, "reclaimPolicy "+storage.ReclaimPolicy, "volumeBindingMode "+storage.VolumeBindingMode, "fsType "+storage.FSType,
		"zone "+storage.Zone, "allowVolumeExpansion "+strconv.FormatBool(storage.AllowVolumeExpansion))
	w.checkPlain(storage.FSType, storage.Zone)
	w.checkNoTemplate(storage.AllowedTopologies...)
	w.classes, w.Free[settingStorage] = classes, strings.Join(items, providers.ListSeparator)
}

var kubeVersion = regexp.MustCompile(`[0-9]+\.[0-9]+\.[0-9]+`)

func (w *wish) addSet(inv *inventory, c *cluster, set *schema.NodeSet) {
	want := newSetOrder(w.plan, set, inv.chart)
	choice, fault := inv.catalog.Machine(set.Machine)
	want.ImageID, want.ImageVersion, want.Flavor = choice.ImageID, kubeVersion.FindString(choice.KubeVersion), choice.Flavor
	// A name keeps the meaning that it had when the nodes were made.
	known := false
	for _, o := range slices.Backward(c.orders()) {
		old, found := o.Sets[set.Name]
		if known = known || found; found && old.Image == want.Image {
			want.ImageID, want.ImageVersion = old.ImageID, old.ImageVersion
		}
		if found && old.Size == want.Size {
			want.Flavor = old.Flavor
		}
	}
	if choice.ImageID != "" && choice.ImageID != want.ImageID {
		w.notes = append(w.notes, fmt.Sprintf("%s keeps the image %s, and %q now names %s: to move to that, write its ID",
			set.Name, want.ImageID, want.Image, choice.ImageID))
	}
	if want.Machine[settingVersion] = cmp.Or(set.Machine.KubernetesVersion, want.ImageVersion); want.Machine[settingVersion] == "" {
		fault = cmp.Or(fault, fmt.Sprintf("image %q has no property kube_version: state kubernetesVersion beside it", want.Image))
	}
	w.Sets[set.Name], w.changes[set.Name] = want, c.changesOf(set.Name, want, sourceOf(inv.plan.Chart))
	for i, change := range w.changes[set.Name] {
		standIn := change.To
		if local := inv.plan.Chart.Local; local != nil && change.Field == settingChart {
			standIn = local.PublicHash // Its files may be sealed.
		}
		w.changes[set.Name][i] = change.Conceal(standIn)
	}
	// What is wrong with a machine matters only if one is to be built.
	if !known || len(w.changes[set.Name]) > 0 || set.Replicas > c.replicas(set.Name) {
		w.fail(fault)
	}
	w.checkPlain(want.Flavor)
	w.checkPlain(want.Groups...)
	w.checkPlain(set.Machine.Zones...)
	if root := set.Machine.RootVolume; root != nil {
		w.checkPlain(slices.Concat(root.Types, root.Zones)...)
	}
}

// checkPlain refuses the names that would not stay text in the chart, which does not quote them.
func (w *wish) checkPlain(names ...string) {
	w.checkNoTemplate(names...)
	for _, name := range names {
		var read any
		if err := yaml.Unmarshal([]byte(name), &read); name != "" && (err != nil || read != any(name)) {
			w.fail(fmt.Sprintf("the chart writes %q into YAML without quotes, where it is no text: use something of another name", name))
		}
	}
}

var templateStart = regexp.MustCompile(`\{[{%#]`)

// checkNoTemplate refuses the names that Helm, or the add-on provider's Jinja, could evaluate.
func (w *wish) checkNoTemplate(names ...string) {
	for _, name := range names {
		if templateStart.MatchString(name) {
			w.fail(fmt.Sprintf("the chart or its add-ons would take %q for a template: use something of another name", name))
		}
	}
}

// changesOf compares a set with each revision that may have reached its nodes.
func (c *cluster) changesOf(set string, want setOrder, source string) []providers.Change {
	if c.replicas(set) == 0 && len(c.orders()) == 0 {
		return nil
	}
	for _, r := range c.applied() {
		if r.byHand() || r.order == nil {
			return []providers.Change{{Field: "values", From: fmt.Sprintf("revision %d, made by hand", r.number()), To: "the plan's", Effect: providers.Recreate}}
		}
		if old, found := r.order.Sets[set]; found {
			if changes := want.changesFrom(old); len(changes) > 0 {
				return changes
			}
			if was := r.Labels[labelSource]; was != "" && was != source {
				return []providers.Change{{Field: "the chart's source", From: schema.HashPrefix + was, To: schema.HashPrefix + source, Effect: providers.Recreate}}
			}
		}
	}
	return nil
}

// replicas is read from Cluster API's objects, so that it is true whoever set it.
func (c *cluster) replicas(set string) (n int) {
	for _, g := range c.groups {
		if g.set == set && !deleting(g.Metadata) {
			n += g.Spec.Replicas
		}
	}
	return n
}

// moves counts the nodes that an upgrade would take from one of a set's groups and give to another.
func (c *cluster) moves(set *schema.NodeSet) int {
	if set == nil || set.Role != schema.RoleWorker {
		return 0
	}
	names, surplus := set.NodeGroups(), 0
	for _, g := range c.groups {
		if slot := slices.Index(names, strings.TrimPrefix(g.Metadata.Name, c.name+"-")); slot >= 0 && g.set == set.Name && !deleting(g.Metadata) {
			surplus += max(g.Spec.Replicas-share(set, slot), 0)
		}
	}
	return max(surplus-max(c.replicas(set.Name)-set.Replicas, 0), 0)
}

func (inv *inventory) Sets(plan *schema.Cluster) (providers.Key, []providers.ManagedSet) {
	c := inv.cluster(plan.Name)
	busy := map[string]string{}
	for _, set := range plan.Sets {
		busy[set.Name] = ""
	}
	for _, m := range c.machines {
		busy[m.set] = ""
	}
	for _, g := range c.groups {
		busy[g.set] = cmp.Or(busy[g.set], g.busy())
	}
	delete(busy, "")
	var sets []providers.ManagedSet
	for _, name := range slices.Sorted(maps.Keys(busy)) {
		set := providers.ManagedSet{Name: name, Role: roleOf(name), Replicas: c.replicas(name), Busy: busy[name]}
		if !plan.Absent {
			set.Changes, set.Moves = inv.wishOf(plan).changes[name], c.moves(plan.Set(name))
		}
		sets = append(sets, set)
	}
	return releaseKey(plan.Name), sets
}

func (inv *inventory) Drift(plan *schema.Cluster, set *schema.NodeSet, _ providers.Object) ([]providers.Change, error) {
	return inv.wishOf(plan).changes[set.Name], nil
}

func (inv *inventory) namespaceOf(c *cluster) string {
	if c.namespace != nil {
		return c.namespace.Name
	}
	return inv.plan.Namespace(c.name)
}

func (inv *inventory) Expand(request providers.Request) (x providers.Expansion) {
	c := inv.cluster(request.Cluster.Name)
	namespace := inv.namespaceOf(c)
	if request.Cluster.Absent {
		for _, thing := range c.foreign {
			x.Obstacles = append(x.Obstacles, thing+" in the namespace "+namespace)
		}
		if user := inv.otherUser(c); user != "" {
			x.Obstacles = append(x.Obstacles, othersCredential(c.secret.Annotations[noteCredential], user))
		}
		x.Obstacles = append(x.Obstacles, c.strays...)
		return x
	}

	w := inv.wishOf(request.Cluster)
	spec := releaseSpec{namespace: namespace, values: func() []byte { return w.values(inv.owner(c.name)) }}
	if len(c.revisions) > 0 {
		spec.after = c.latest().number()
	}
	for _, set := range w.Sets {
		for _, group := range set.Groups {
			spec.deployments = append(spec.deployments, c.name+"-"+group)
		}
	}
	release := providers.Resource{
		Key: releaseKey(c.name), Mark: request.Mark(), Needs: []providers.Key{secretKey(c.name)}, Spec: spec,
		Summary: fmt.Sprintf("chart %s in the namespace %s", cmp.Or(inv.chart, "unknown"), namespace), Fault: w.fault, Blocked: inv.noChart,
		Fields: append(w.fields(),
			providers.Field{Name: fieldStatus, Value: statusDeployed, Effect: providers.InPlace},
			providers.Field{Name: fieldNamespace, Value: inv.plan.Namespace(c.name), Effect: providers.Immutable}),
	}
	if c.usurped {
		release.Fault = fmt.Sprintf("the release or Cluster %s in the namespace %s is not planctl's, and is left alone: remove it, or rename the cluster", c.name, namespace)
	} else if c.namespace == nil && inv.taken[namespace] {
		release.Fault = fmt.Sprintf("the namespace %s is not this site's, and is left alone: rename the cluster, or change namespacePrefix", namespace)
	}
	x.Resources, x.Notes = append(inv.expandCredential(c, request.Mark()), release), slices.Concat(w.notes, inv.surplusNote(c))
	if inv.noChart != "" && len(c.revisions) > 0 {
		x.Unchecked = []string{"the release is not compared with its chart: " + inv.noChart}
	}
	for _, stray := range c.strays {
		x.Notes = append(x.Notes, "the cluster no longer uses "+stray+": a sync by that user does so")
	}
	if c.object != nil && c.object.Spec.ControlPlaneEndpoint.Host != "" {
		api := c.object.Spec.ControlPlaneEndpoint
		x.Endpoints = []providers.Endpoint{{Kind: "api", Name: c.name, Address: net.JoinHostPort(api.Host, strconv.Itoa(api.Port))}}
	}
	return x
}
