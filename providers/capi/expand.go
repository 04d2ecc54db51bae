package capi

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
)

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
			x.Obstacles = append(x.Obstacles, othersCredential(c.secret.Annotations[annotationCredential], user))
		}
		x.Obstacles = append(x.Obstacles, c.unusedCredentials...)
		return x
	}

	d := inv.desiredOf(request.Cluster)
	release := providers.Resource{
		Key: releaseKey(c.name), Mark: request.Mark(), Needs: []providers.Key{secretKey(c.name)}, Spec: inv.releaseSpec(d), Fields: inv.releaseFields(d),
		Summary: fmt.Sprintf("chart %s in the namespace %s", cmp.Or(inv.chart, "unknown"), namespace), Fault: d.fault, Blocked: inv.noChart,
	}
	switch t := inv.trialOf(d); {
	case t == nil && inv.noChart == "":
		release.Fault = cmp.Or(d.fault, inv.joinFault(d, nil))
	case t == nil:
	case t.untried:
		x.Notes = []string{t.failure + "; so each changed set counts as replaced, and the write will be tried before it is made"}
	case t.failure != "":
		release.Blocked = t.failure
	default:
		release.Fault = cmp.Or(t.refusal, inv.joinFault(d, t))
	}
	if c.nameTaken {
		release.Fault = fmt.Sprintf("the release or Cluster %s in the namespace %s is not planctl's, and is left alone: remove it, or rename the cluster", c.name, namespace)
	} else if c.namespace == nil && inv.taken[namespace] {
		release.Fault = fmt.Sprintf("the namespace %s is not this site's, and is left alone: rename the cluster, or change namespacePrefix", namespace)
	}
	x.Resources, x.Notes = append(inv.expandCredential(c, request.Mark()), release), slices.Concat(x.Notes, d.notes, inv.surplusNote(c))
	if inv.noChart != "" && len(c.revisions) > 0 {
		x.Unchecked = []string{"the release is not compared with its chart: " + inv.noChart}
	}
	for _, unused := range c.unusedCredentials {
		x.Notes = append(x.Notes, "the cluster no longer uses "+unused+": a sync by that user does so")
	}
	if c.object != nil && c.object.Spec.ControlPlaneEndpoint.Host != "" {
		api := c.object.Spec.ControlPlaneEndpoint
		x.Endpoints = []providers.Endpoint{{Kind: "api", Name: c.name, Address: net.JoinHostPort(api.Host, strconv.Itoa(api.Port))}}
	}
	return x
}

func (inv *inventory) releaseFields(d *desiredRelease) []providers.Field {
	return append(d.fields(),
		providers.Field{Name: fieldStatus, Value: statusDeployed, Effect: providers.InPlace},
		providers.Field{Name: fieldNamespace, Value: inv.plan.Namespace(d.plan.Name), Effect: providers.Immutable})
}

func (inv *inventory) releaseSpec(d *desiredRelease) releaseSpec {
	c := inv.cluster(d.plan.Name)
	spec := releaseSpec{
		namespace: inv.namespaceOf(c), values: func() []byte { return d.values(inv.owner(c.name)) }, scaling: c.scalingOf(d.plan),
		trial: inv.trialOf(d), trialKey: d.trialKey, joinFault: func(t *trial) string { return inv.joinFault(d, t) },
	}
	if len(c.revisions) > 0 {
		spec.after = c.latest().number()
	}
	for _, set := range d.plan.Sets {
		for _, group := range d.Sets[set.Name].Groups {
			spec.deployments = append(spec.deployments, c.name+"-"+group)
		}
		spec.keeps = append(spec.keeps, c.effectOn(d, spec.trial, set).kept...)
	}
	return spec
}
