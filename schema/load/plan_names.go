package load

import (
	"regexp"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const maxHostName = 63

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// checkName refuses a name that would not work as a host name.
func checkName(field *fields.Field, name string) {
	if len(name) > maxHostName {
		field.Errorf("the name has %d characters; a host name has at most %d", len(name), maxHostName)
	} else if !hostName.MatchString(name) {
		example := spelling.Slug(name)
		if example == "" {
			example = "edge-1"
		}
		field.Errorf("the name must work as a host name: lower-case letters, digits and inner hyphens, such as %q", example)
	}
}

func checkNodeNameLength(p *setPlan) {
	cluster, set := p.parent.cluster, p.set
	// A replacement may be built beside the nodes that exist, and skips the retired names.
	highest := max(set.Replicas+max(set.MaxSurge, 1)+len(set.Retire)-1, 0)
	name := cluster.NodeName(set, highest)
	if len(name) > maxHostName && len(cluster.Name) <= maxHostName && len(set.Name) <= maxHostName {
		p.field.Errorf("the node name %s has %d characters, and a host name has at most %d; shorten the cluster's name or the set's",
			name, len(name), maxHostName)
	}
}
