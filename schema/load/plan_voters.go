package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

const maxVoters = 7

func assignVoters(p *clusterPlan) {
	p.cluster.Fencing = p.field.Get("fencing").Bool()
	ownEtcd := p.firstSet(schema.RoleEtcd) != nil
	for _, set := range p.cluster.Sets {
		set.Voter = set.Role == schema.RoleEtcd || !ownEtcd && (set.Role == schema.RoleCtlplane || set.Role == schema.RoleArbiter)
	}
}

// firstSet returns the first set with a role, or nil.
func (p *clusterPlan) firstSet(role schema.Role) *setPlan {
	if i := slices.IndexFunc(p.sets, func(s *setPlan) bool { return s.set.Role == role }); i >= 0 {
		return p.sets[i]
	}
	return nil
}

func checkVoters(p *clusterPlan) {
	count, voters := map[schema.Role]int{}, 0
	for _, s := range p.sets {
		if s.set.Role == "" || s.set.Role != schema.RoleWorker && !s.field.Get("replicas").WellFormed() {
			return // The numbers are not known.
		}
		count[s.set.Role] += s.set.Replicas
		if s.set.Voter {
			voters += s.set.Replicas
		}
	}
	ctlplane := p.field.Get("nodes").Get("ctlplane")
	if p.cluster.Set("ctlplane") == nil {
		ctlplane.Errorf("is missing; every cluster needs it, as in nodes: ctlplane: replicas: 3")
		return
	}
	etcd, arbiter := p.firstSet(schema.RoleEtcd), p.firstSet(schema.RoleArbiter)
	replicas := ctlplane.Get("replicas")
	if count[schema.RoleCtlplane] == 0 {
		replicas.Errorf(`a cluster needs at least one ctlplane; to tear it down, write state: "absent"`)
		return
	}
	if count[schema.RoleArbiter] > 0 && count[schema.RoleCtlplane] != 2 {
		arbiter.field.Errorf("an arbiter needs exactly 2 ctlplanes, and the cluster has %d; change their number or remove the arbiter", count[schema.RoleCtlplane])
		return
	}
	if etcd != nil {
		replicas = etcd.field.Get("replicas")
		if count[schema.RoleArbiter] > 0 {
			arbiter.field.Warnf("does not vote, as the cluster has an etcd set; remove one of the two")
		}
	}
	switch {
	case p.can.ManagesSets: // Its provider has a stricter rule.
	case voters == 0:
		replicas.Errorf("an etcd set holds all the voters, so it needs at least one node; remove the set to run etcd on the ctlplanes")
	case voters == 2 && p.cluster.Kubeadm != nil && p.field.Get("fencing").WellFormed():
		replicas.Errorf("2 voters lose quorum when either fails; use 1 or 3, or add an arbiter to 2 ctlplanes")
	case voters == 2 && !p.cluster.Fencing && p.field.Get("fencing").WellFormed():
		replicas.Errorf("2 voters lose quorum when either fails; use 3, add an arbiter to 2 ctlplanes, or state fencing: true")
	case voters > maxVoters:
		replicas.Errorf("%d voters slow etcd down; use at most %d", voters, maxVoters)
	case voters == 4 || voters == 6:
		replicas.Warnf("%d voters survive no more failures than %d; use an odd number", voters, voters-1)
	}
}
