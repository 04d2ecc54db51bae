package load

import (
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// The layers of a template are itself, its base, the base of that and so on. Each overrides
// all those below it just as a cluster overrides its template.

// layers starts with the template itself. A nil one has none.
func (t *templatePlan) layers() (layers []*templatePlan) {
	for ; t != nil; t = t.base {
		layers = append(layers, t)
	}
	return layers
}

func (t *templatePlan) hasLayer(name string) bool {
	return slices.ContainsFunc(t.layers(), func(layer *templatePlan) bool { return layer.name == name })
}

// link finds the base of a template, and reports whether the two can be used.
func (dir *dirPlan) link(t *templatePlan, from lookup) bool {
	if base := t.field.Get("base"); base.Stated() {
		from.above = append(slices.Clip(from.above), t.name)
		if t.base = dir.findTemplate(base, from); t.base == nil {
			return false
		}
	}
	return t.check()
}

// circles reports a base that is built on the template which names it.
func (l lookup) circles(base *fields.Field, name string) bool {
	i := slices.Index(l.above, name)
	if i >= 0 {
		base.Errorf("leads in a circle, %s -> %s; give one of these another base, or none", strings.Join(l.above[i:], " -> "), name)
	}
	return i >= 0
}

// flatten returns what all the layers together give a cluster, and the value of each with its parameters.
func (t *templatePlan) flatten(cluster *fields.Field, originOf func(layer *templatePlan) fields.Origin) (defaults *fields.Field, values []cue.Value) {
	var read []*fields.Field
	stated := cluster
	for _, layer := range t.layers() {
		value := t.bind(layer, stated)
		own := layer.readCluster(value, cluster, originOf(layer))
		read, values = append(read, own), append(values, value)
		if layer.base != nil { // To a base, the layers above it are part of the cluster.
			stated = stated.Clone()
			stated.Fill(own)
		}
	}
	for _, own := range slices.Backward(read) {
		if defaults != nil {
			giveWay(own, defaults)
			own.Inherit(defaults)
		}
		defaults = own
	}
	return defaults, values
}

// giveWay readies a template's fields to fill in those of a cluster, or of the template above it.
// It takes out those that would stand against the cluster's own though they have another name or place.
func giveWay(cluster, defaults *fields.Field) {
	cluster.Get("postInstall").Prepend(defaults.Get("postInstall"))
	shared := cluster.Get("machine")
	dropOverriddenSize(shared, defaults.Get("machine"))
	for _, set := range defaults.Get("nodes").Items() {
		own := cluster.Get("nodes").Get(set.Name)
		dropOverriddenSize(own, set)
		// An arbiter or a balancer is not meant by a size for all, and keeps what the template gives it.
		names := namesOf(shared)
		if role := set.Get("role").Text(); slices.ContainsFunc([]schema.Role{schema.RoleArbiter, schema.RoleLB}, func(r schema.Role) bool { return role == string(r) || set.Name == string(r) }) {
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(sizeFields, name) })
		} else {
			dropOverriddenSize(shared, set)
		}
		set.Remove(names...) // They would beat the cluster's machine.
	}
	if network := cluster.Get("network"); network.Get("existing").Stated() {
		defaults.Remove("network")
	} else if network.Get("cidr").Stated() {
		defaults.Get("network").Remove("existing", "subnet", "ownerRights")
	}
	if cluster.Get("ready").Stated() {
		defaults.Remove("ready")
	}
}

// sizeFields are the ways to say how large a machine is.
var sizeFields = []string{"class", "flavor", "cpus", "memoryMiB", "diskGiB"}

func dropOverriddenSize(own, defaults *fields.Field) {
	if statesAny(own, "class", "flavor") {
		defaults.Remove(sizeFields...)
	} else if statesAny(own, "cpus", "memoryMiB") {
		defaults.Remove("class", "flavor")
	}
}

// countSource says which part of a template gives a count. It may be worked out from any
// parameter, so those are named that the layer does not leave to a default of its own.
func (t *templatePlan) countSource(replicas, given *fields.Field) string {
	source, with := "the template", namesOf(given)
	if t.base != nil {
		source += " " + replicas.Template()
		for _, p := range t.parameters {
			if p.fallback != nil && p.fallbackFrom != replicas.Template() && !given.Get(p.name).Stated() && t.layerTakes(replicas.Template(), p.name) {
				with = append(with, p.name+" from "+p.fallbackFrom)
			}
		}
		slices.Sort(with)
	}
	if len(with) == 0 {
		return source
	}
	return source + ", with " + strings.Join(with, ", ")
}

func (t *templatePlan) layerTakes(name, parameter string) bool {
	return slices.ContainsFunc(t.layers(), func(layer *templatePlan) bool { return layer.name == name && layer.declares(parameter) })
}
