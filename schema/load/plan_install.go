package load

import (
	"path"
	"regexp"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// wholeVersion also takes those before a release, such as 4.22.0-rc.1 and 4.21.0-okd-scos.3.
var wholeVersion = regexp.MustCompile(`^[1-9][0-9]*(\.(0|[1-9][0-9]*)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// statesInstall is also true where the field is at fault, so that no more is said of what follows from it.
func (p *clusterPlan) statesInstall() bool {
	install := p.at("openshift.install")
	return install.Bool() || !install.WellFormed()
}

// decodeInstall runs before the topics whose fields it refuses, and whose defaults it changes.
// kubeadm and a Cluster API site refuse the whole block.
func decodeInstall(p *clusterPlan) {
	if !p.at("openshift.install").Bool() || p.can.ManagesSets {
		return
	}
	p.cluster.OpenShift = &schema.OpenShift{Install: true}
	refuseWithInstall(p.field.Get("assets"), "planctl runs the installer, and keeps its output on the site; remove one of the two. A cluster that was built from assets keeps them")
	refuseWithInstall(p.field.Get("etcd"), "planctl reaches its etcd through the API; remove it")
}

func refuseWithInstall(field *fields.Field, why string) {
	if field.Stated() {
		field.Errorf("is not for a cluster with openshift.install: %s", why)
		field.Abandon()
	}
}

// installedBy names the field that makes planctl install the cluster.
func (p *clusterPlan) installedBy() string {
	if p.cluster.Kubeadm != nil {
		return "kubeadm"
	}
	return "openshift.install"
}

// checkInstall refuses a plan that planctl could not take to the end of its install.
func checkInstall(p *clusterPlan) {
	if !p.cluster.InstallsOpenShift() {
		return
	}
	field := p.field.Get("openshift")
	switch version := field.Get("version"); {
	case !version.Stated():
		version.Errorf(`is missing, and it chooses the installer; write a whole one such as "4.22.3"`)
	case !wholeVersion.MatchString(version.Text()):
		version.Errorf(`is %s, and it chooses the installer; write a whole one such as "4.22.3", as openshift-install version prints it`, version.Shown())
	}
	if secret := field.Get("pullSecret"); !secret.Stated() {
		secret.Errorf(`is missing; name its file, as in "secret:pull-secret.json"`)
	}
	if base := field.Get("baseDomain"); !base.Stated() && !p.field.Get("dns").Stated() {
		base.Errorf(`is missing; write the domain under which the cluster's name lies, such as "example.com"`)
	}
	for _, set := range p.sets {
		checkInstallSet(set)
	}
}

func checkInstallSet(p *setPlan) {
	refuseWithInstall(p.field.Get("adopt"), "planctl has the keys only of a cluster that it installed; to adopt one, state its kubeconfig or assets in place of install")
	requireKubernetesReadiness(p)
	switch p.set.Role {
	case schema.RoleEtcd:
		p.field.Errorf("is not for a cluster with openshift.install: etcd runs on its ctlplanes and arbiters; remove the set")
	case schema.RoleBootstrap:
		// A plan does not show whether its cluster is new, and a new one would wait for ever.
		if p.set.Replicas == 0 {
			p.field.Get("replicas").Errorf("is 0, and no install can start without that node; remove the field, as planctl deletes the node when its work is done")
		}
		if p.set.Until != schema.UntilKubernetes {
			refuseWithInstall(p.field.Get("until"), "the cluster says when bootstrap is complete; remove it")
		}
	default:
	}
}

// installs reports whether the plan has a bootstrap node, and ctlplanes that boot from the installer's config.
func (p *clusterPlan) installs() bool {
	ctlplanes := p.firstSet(schema.RoleCtlplane)
	return p.cluster.InstallsOpenShift() || p.assets != nil && p.cluster.Replicas(schema.RoleBootstrap) > 0 && ctlplanes != nil && ctlplanes.ignition == p.field.Get("assets")
}

// checkInstallEndpoint refuses an install whose api-int cannot lead to bootstrap first, and to the ctlplanes afterwards.
func checkInstallEndpoint(p *clusterPlan) {
	if !p.installs() || p.can.ManagesEndpoint {
		return
	}
	const why = "and an install needs api-int to lead to both bootstrap and the ctlplanes"
	field, c := p.field.Get("loadBalancer"), p.cluster
	orElse := ". If the install is over, write nodes: bootstrap: replicas: 0"
	if c.InstallsOpenShift() {
		orElse = ""
	}
	switch kind := c.LoadBalancer.Kind; {
	case !field.Stated():
		field.Errorf(`is missing, %s; state its kind: "octavia", "vm", "vip", or "external" if you see to that yourself%s`, why, orElse)
	case kind == schema.EndpointVM && c.Replicas(schema.RoleLB) == 0 && !c.InstallsOpenShift():
		field.Errorf("has no lb node, %s; write nodes: lb: replicas: 1%s", why, orElse)
	case c.OpenShift != nil:
		if err := c.CheckVirtualIPs(); err != nil {
			field.Get("kind").Errorf("%v%s", err, orElse)
		}
	}
}

// warnOfMachineManifests looks into bootstrap's config for what should have been deleted before it was made.
func warnOfMachineManifests(field *fields.Field, file *schema.File, config *ignition.Config) {
	for _, pattern := range schema.MachineManifests {
		if found := config.FindFile(path.Join(schema.BootstrapManifests, pattern)); found != "" {
			field.Warnf("%s has the manifest %q, with which the cluster builds VMs of its own; make the assets again without it", file, path.Base(found))
		}
	}
}
