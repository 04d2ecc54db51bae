package schema

func decodeBootstrap(p *setPlan) {
	if p.set.Role != RoleBootstrap {
		p.onlyFor(RoleBootstrap, "until")
		return
	}
	p.set.Until = BootstrapEnd(p.field.Get("until").Text())
	if p.set.Replicas > 1 {
		p.field.Get("replicas").Errorf("is %d; a cluster has one bootstrap node, so write 1, or 0 to end it", p.set.Replicas)
	}
}

// onlyFor refuses fields that mean nothing unless the set has a role.
func (p *setPlan) onlyFor(role Role, names ...string) {
	for _, name := range names {
		if field := p.field.Get(name); field.Stated() && p.set.Role != role && p.set.Role != "" {
			field.Errorf("applies only to the %s role, and this set's is %s; remove it", role, p.set.Role)
		}
	}
}
