package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// checkMinimum gives the ctlplanes their minimum size, and holds what the plans tell of theirs to it.
// It is a strict warning, as an error would end the repair of a cluster that runs at that size.
func checkMinimum(p *clusterPlan) {
	p.cluster.Undersized = p.field.Get("undersized").Bool()
	minimum := p.minimum()
	if minimum == nil || p.cluster.Undersized || p.can.ManagesSets {
		return
	}
	for _, s := range p.sets {
		if s.set.Role != schema.RoleCtlplane || s.set.Replicas == 0 {
			continue
		}
		s.set.Minimum = minimum
		for _, name := range s.set.Sites(p.cluster) {
			if site := p.dir.sites[name]; site != nil {
				s.checkSize(site)
			}
		}
	}
}

// minimum is nil where the plan does not tell what the cluster runs.
func (p *clusterPlan) minimum() *schema.Minimum {
	switch {
	case p.cluster.Kubeadm != nil:
		return &schema.KubeadmMinimum
	case statesAny(p.field, "openshift", "assets"):
		return &schema.OpenShiftMinimum
	// Of the built-in templates, all that do not state kubeadm are OpenShift's.
	case slices.ContainsFunc(p.dir.templates[p.cluster.Name].layers(), func(t *templatePlan) bool { return t.builtin }):
		return &schema.OpenShiftMinimum
	}
	return nil
}

// checkSize blames the first field that is too small.
func (p *setPlan) checkSize(site *schema.Site) {
	size, minimum := site.StatedSize(p.set.Machine), p.set.Minimum
	shortfall := minimum.Shortfall(size)
	if shortfall == "" {
		return
	}
	causes := []string{"flavor", "cpus", "memoryMiB"}
	switch {
	case minimum.Shortfall(schema.Size{CPUs: size.CPUs}) != "":
	case minimum.Shortfall(schema.Size{MemoryMiB: size.MemoryMiB}) != "":
		causes = []string{"flavor", "memoryMiB", "cpus"}
	default:
		causes = []string{"rootVolume", "flavor", "diskGiB"}
	}
	for _, name := range causes {
		if field := p.inherit(name); field != nil {
			if fromClass(field) {
				field = p.inherit("class")
			}
			field.StrictWarnf("gives the set %s %s; %s", p.set.Name, shortfall, schema.UndersizedRemedy)
			return
		}
	}
}

// fromClass reports whether a field of a machine is what its class means on the site.
func fromClass(field *fields.Field) bool { return fields.Within(field.Path(), "site") }
