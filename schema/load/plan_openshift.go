package load

import (
	"cmp"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// decodeOpenShift runs after the rules of the other topics, as it rests on the sets and the domain.
func decodeOpenShift(p *clusterPlan) {
	if field := p.field.Get("openshift"); field.Stated() {
		decodeInstallConfig(p, field)
		checkOpenShift(p)
		warnOfNoInstall(p, field)
	}
	checkInstall(p)
	checkInstallEndpoint(p)
}

func decodeInstallConfig(p *clusterPlan, field *fields.Field) {
	// Only an install needs these files, so one that is gone does not hold the cluster.
	o := &schema.OpenShift{
		Install: p.cluster.InstallsOpenShift(), Version: field.Get("version").Text(),
		BaseDomain: cmp.Or(field.Get("baseDomain").Text(), p.cluster.DNS.Domain),
		PullSecret: p.optionalFile(field.Get("pullSecret")), TrustBundle: p.optionalFile(field.Get("trustBundle")),
	}
	p.cluster.OpenShift = o
	p.warnIfUnencrypted(field.Get("pullSecret"), o.PullSecret)
	o.Release = schema.ReleaseOf(o.Version)
	if o.Install {
		o.BaseDomain = p.cluster.DNS.Domain // The installer takes no capitals.
	}
	decodeInstallManifests(p, field.Get("manifests"))
	o.Platform = cmp.Or(field.Get("platform").Text(), defaultPlatform(p.cluster))
	for _, item := range field.Get("fencing").Items() {
		bmc := schema.BMC{
			Address: item.Get("address").Text(), Username: item.Get("username").Text(),
			Password: p.optionalFile(item.Get("password")), Insecure: item.Get("insecure").Bool(),
		}
		p.warnIfUnencrypted(item.Get("password"), bmc.Password)
		o.Fencing = append(o.Fencing, bmc)
	}
	for _, item := range field.Get("extraFiles").Items() {
		o.ExtraFiles = append(o.ExtraFiles, p.optionalFile(item))
	}
	o.Extra, _ = field.Get("extra").Data().(map[string]any)
	for _, item := range field.Get("extra").Items() {
		if strings.EqualFold(item.Name, "pullSecret") {
			item.Errorf("must not stand in the plan; put it in a file, and name that in openshift.pullSecret")
		}
	}
}

// defaultPlatform is none wherever that can be installed. An arbiter leaves only one other choice.
func defaultPlatform(c *schema.Cluster) string {
	if c.Replicas(schema.RoleArbiter) > 0 && (!c.OpenShift.Release.HasArbitersOnNone() || c.LoadBalancer.Kind == schema.EndpointVIP) {
		return schema.PlatformBareMetal
	}
	return schema.PlatformNone
}

func checkOpenShift(p *clusterPlan) {
	field, c := p.field.Get("openshift"), p.cluster
	o, arbiters := c.OpenShift, c.Replicas(schema.RoleArbiter) > 0
	switch platform := field.Get("platform"); {
	case o.Platform == schema.PlatformOpenStack && p.lacks(p.can.OpenShiftPlatform == o.Platform):
		platform.Errorf(`is "openstack", and the site %s is not one; write "none"`, p.site.Name)
	case o.Platform == schema.PlatformOpenStack && arbiters:
		platform.Errorf(`is "openstack", on which OpenShift has no arbiters; write "baremetal", or from 4.22 "none". Both run on OpenStack too`)
	case o.Platform == schema.PlatformOpenStack && len(o.Fencing) > 0:
		platform.Errorf(`is "openstack", on which OpenShift has no fencing; write "none" or "baremetal". Both run on OpenStack too`)
	case o.Platform == schema.PlatformNone && arbiters && !o.Release.HasArbitersOnNone():
		platform.Errorf(`is "none", on which OpenShift has arbiters only from 4.22; write "baremetal", or choose a later release`)
	}
	if arbiters && o.Release != (schema.Release{}) && o.Release.Before(4, 19) {
		field.Get("version").Errorf("is %s, and OpenShift has arbiters from 4.19; choose a later release, or 3 ctlplanes", o.Release)
	}
	if len(o.Fencing) > 0 && (!c.Fencing || len(o.Fencing) != 2 || c.Replicas(schema.RoleCtlplane) != 2 || arbiters) {
		field.Get("fencing").Errorf("is for a cluster with fencing: true, 2 ctlplanes and no arbiter, and has an entry for each of the two")
	}
	if domain, base := c.DNS.Domain, field.Get("baseDomain"); domain != "" && base.Stated() && !strings.EqualFold(strings.TrimSuffix(base.Text(), "."), domain) {
		base.Errorf("differs from %s, under which the cluster's DNS records are; remove it", domain)
	}
}

// warnOfNoInstall tells of a plan whose VMs would come up empty, and count as converged.
func warnOfNoInstall(p *clusterPlan, field *fields.Field) {
	ctlplanes := p.firstSet(schema.RoleCtlplane)
	if ctlplanes == nil || ctlplanes.set.Machine.Ignition != nil || len(ctlplanes.set.Adopt) > 0 || p.statesInstall() || statesAny(p.field, "assets", "kubeconfig") {
		return
	}
	if field.Get("pullSecret").Stated() && !field.Get("install").Stated() {
		field.Warnf("has no install, and the cluster no assets, so its VMs get no OpenShift; write install: true before the first sync, or install: false if that is meant")
	}
}
