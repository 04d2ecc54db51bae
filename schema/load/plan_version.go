package load

import (
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// The minors of Kubernetes 1 whose kubeadm planctl knows.
const (
	oldestMinor = 30
	newestMinor = 37
)

// decodeKubernetesVersion reads a machine field that is an input only with kubeadm. On a Cluster API site the release keeps it.
func decodeKubernetesVersion(p *setPlan) {
	field := p.inherit("kubernetesVersion")
	switch {
	case p.joinsByKubeadm():
		decodeKubeadmVersion(p, field)
	case field != nil && p.parent.cluster.Kubeadm == nil:
		p.set.Machine.KubernetesVersion = strings.TrimPrefix(field.Text(), "v")
		if p.parent.lacks(p.parent.can.KubernetesVersion) && !p.parent.field.Get("kubeadm").Stated() {
			field.Warnf("has no effect, as it is for clusters with kubeadm and for Cluster API sites")
		}
	}
}

func decodeKubeadmVersion(p *setPlan, field *fields.Field) {
	if !p.parent.mustBeComplete() {
		return
	}
	if field == nil {
		p.missing("kubernetesVersion", "that of the image's kubeadm", func(s *setPlan) bool { return s.inherit("kubernetesVersion") != nil })
		return
	}
	switch version, ok := schema.ParseKubernetesVersion(field.Text()); {
	case !ok || version.Major > 1 || version.Major == 1 && version.Minor > newestMinor:
		field.Errorf("is %s, and this planctl knows kubeadm up to 1.%d; upgrade planctl", field.Shown(), newestMinor)
	case version.Major < 1 || version.Minor < oldestMinor:
		field.Errorf("is %s, and planctl knows kubeadm from 1.%d on; use an image with a later one", field.Shown(), oldestMinor)
	default:
		p.set.Machine.KubernetesVersion = version.String()
		p.addInput(schema.Input{Field: "kubernetesVersion", Value: version.String()})
	}
}

// checkKubeadmVersions holds the voters and the config to the ctlplanes' version. Workers may lag behind it.
func checkKubeadmVersions(p *clusterPlan) {
	ctlplanes := p.firstSet(schema.RoleCtlplane)
	if ctlplanes == nil {
		return
	}
	control, known := schema.ParseKubernetesVersion(ctlplanes.set.Machine.KubernetesVersion)
	if !known {
		return
	}
	reportIn(p.at("kubeadm.config").Errorf, p.cluster.Kubeadm.Config, p.documents.Check(control.String()))
	for _, s := range p.joiners() {
		switch version, known := schema.ParseKubernetesVersion(s.set.Machine.KubernetesVersion); {
		case !known || s.set.Replicas == 0:
		case s.set.Voter && version != control:
			s.inherit("kubernetesVersion").Errorf("is %s for set %s and %s for set %s; give all voters the same", version, s.set.Name, control, ctlplanes.set.Name)
		case control.CheckWorker(version) != nil:
			s.inherit("kubernetesVersion").Errorf("in set %s, %v", s.set.Name, control.CheckWorker(version))
		case version.MinorsAhead(control) < 0:
			s.inherit("kubernetesVersion").Warnf("is %s for set %s, behind the ctlplanes' %s: its nodes keep running, but none can be added, repaired or replaced, as kubeadm joins only its own minor version; give it 1.%d when you can",
				version, s.set.Name, control, control.Minor)
		}
	}
}

// checkVersionSkew compares the versions that a plan states. Those of images, and of live nodes, only a site knows.
func checkVersionSkew(p *clusterPlan) {
	ctlplanes := p.cluster.Set(string(schema.RoleCtlplane))
	if ctlplanes == nil {
		return
	}
	control, stated := schema.ParseKubernetesVersion(ctlplanes.Machine.KubernetesVersion)
	for _, set := range p.sets {
		worker, alsoStated := schema.ParseKubernetesVersion(set.set.Machine.KubernetesVersion)
		if err := control.CheckWorker(worker); stated && alsoStated && set.set.Replicas > 0 && err != nil {
			set.inherit("kubernetesVersion").Errorf("%v", err)
		}
	}
}
