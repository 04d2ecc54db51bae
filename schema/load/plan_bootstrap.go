package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

// addBootstrapSet gives a cluster that planctl installs its bootstrap node.
func addBootstrapSet(p *clusterPlan) {
	if p.cluster.InstallsOpenShift() && p.mustBeComplete() && p.firstSet(schema.RoleBootstrap) == nil {
		set := &schema.NodeSet{Name: string(schema.RoleBootstrap), Role: schema.RoleBootstrap, Replicas: 1}
		p.sets = append(p.sets, &setPlan{parent: p, field: p.field.Get("nodes").Get(set.Name), set: set})
	}
}

func decodeBootstrap(p *setPlan) {
	if p.set.Role != schema.RoleBootstrap {
		p.onlyFor(schema.RoleBootstrap, "until")
		return
	}
	until := p.field.Get("until")
	p.set.Until = schema.BootstrapEnd(until.Text())
	switch {
	case p.set.Until == schema.UntilKubernetes:
		p.parent.needKubeconfig(until)
	case p.set.Until != "":
	case p.parent.cluster.Kubeconfig != nil || p.parent.cluster.InstallsOpenShift():
		p.set.Until = schema.UntilKubernetes
	default:
		p.set.Until = schema.UntilManual
	}
	if p.set.Replicas > 1 {
		p.field.Get("replicas").Errorf("is %d; a cluster has one bootstrap node, so write 1, or 0 to end it", p.set.Replicas)
	}
}

// checkBootstrapEnd refuses to end a real install as soon as its voters are switched on.
func checkBootstrapEnd(p *clusterPlan) {
	bootstrap := p.firstSet(schema.RoleBootstrap)
	if bootstrap == nil || bootstrap.set.Until != schema.UntilReady || !p.field.Get("ready").WellFormed() {
		return
	}
	installs := slices.ContainsFunc(p.cluster.Sets, func(s *schema.NodeSet) bool { return s.Machine.Ignition != nil })
	unproven := slices.ContainsFunc(p.cluster.Sets, func(s *schema.NodeSet) bool { return s.Voter && s.Ready.Check == schema.CheckRunning })
	if installs && unproven {
		bootstrap.field.Get("until").Errorf(`is "ready" while ready is "running", which would end the install as soon as the VMs are on; write "kubernetes" or "manual", or give ready a check such as {tcp: 6443}`)
	}
}

// onlyFor refuses fields that mean nothing unless the set has a role.
func (p *setPlan) onlyFor(role schema.Role, names ...string) {
	for _, name := range names {
		if field := p.field.Get(name); field.Stated() && p.set.Role != role && p.set.Role != "" {
			field.Errorf("applies only to the %s role, and this set's is %s; remove it", role, p.set.Role)
		}
	}
}
