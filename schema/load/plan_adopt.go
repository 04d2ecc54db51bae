package load

import "github.com/planctl/planctl/schema"

func decodeAdopt(p *setPlan) {
	cluster := p.parent.cluster
	for _, item := range p.field.Get("adopt").Items() {
		switch example := cluster.NodeName(p.set, schema.NodeIndex(item.Name)); {
		case p.set.Role == schema.RoleBootstrap:
			item.Errorf("would be deleted, as bootstrap counts as ended in an adopted cluster; remove it")
		case item.Name != example:
			item.Errorf("is not a node of this set; its nodes have names such as %q", example)
		}
		if p.set.Adopt == nil {
			p.set.Adopt = map[string]string{}
		}
		p.set.Adopt[item.Name] = item.Text()
	}
}
