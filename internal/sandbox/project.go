package sandbox

import (
	"maps"
	"slices"
)

// The projects. Each has one member, of the same name.
const (
	Project      = "lab"
	SmallProject = "lab-small"
)

type project struct {
	id, name, userID string
	limits, used     usage
	defaultGroup     *securityGroup
}

// usage maps a quota, under its service's own name for it, to an amount.
type usage map[string]int

const unlimited = -1

func (p *project) limit(quota string) int {
	if limit, ok := p.limits[quota]; ok {
		return limit
	}
	return unlimited
}

// exceeded returns the quotas that have no room for cost.
func (p *project) exceeded(cost usage) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cost)), func(quota string) bool {
		return cost[quota] <= 0 || p.limit(quota) == unlimited || p.used[quota]+cost[quota] <= p.limit(quota)
	})
}

func (p *project) charge(cost usage, sign int) {
	if p == nil {
		return
	}
	for quota, amount := range cost {
		p.used[quota] += sign * amount
	}
}

// recharge changes what a stored resource costs.
func (h *header) recharge(cost usage) {
	h.owner.charge(h.cost, -1)
	h.cost = cost
	h.owner.charge(h.cost, 1)
}

// projectNamed panics on an unknown name, which is a mistake in a test.
func (c *Cloud) projectNamed(name string) *project {
	for _, p := range c.projects {
		if p.name == name {
			return p
		}
	}
	panic("sandbox: no project " + name)
}

// ProjectID returns the ID of Project or SmallProject.
func (c *Cloud) ProjectID(name string) string { return c.projectNamed(name).id }

// SetQuota sets a limit of Project or SmallProject; -1 lifts it. Quotas have
// their services' names: "instances", "cores", "ram", "server_groups", "network",
// "port", "floatingip", "volumes", "gigabytes", "load_balancer", "zones" and so on.
func (c *Cloud) SetQuota(project, quota string, limit int) {
	defer c.enter()()
	limits := c.projectNamed(project).limits
	if _, ok := limits[quota]; !ok {
		panic("sandbox: no quota " + quota)
	}
	limits[quota] = limit
}
