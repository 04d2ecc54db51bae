package load

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeFleetGuards(field *fields.Field, fleet *schema.Fleet) {
	budget := field.Get("budget")
	fleet.Prune = field.Get("prune").Bool()
	fleet.Budget = schema.Budget{Cluster: budget.Get("cluster").Int(), Set: budget.Get("set").Int(), Fleet: budget.Get("fleet").Int()}
	fleet.ConcurrentRollouts = field.Get("concurrentRollouts").Int()
	fleet.Approve = digestsOf(field.Get("approve"))
}

var digestText = regexp.MustCompile(`^[A-Za-z0-9.-]+$`)

// digestsOf reads one text or a list. As with --approve, a text may hold several digests between commas.
func digestsOf(field *fields.Field) (digests []string) {
	items := field.Items()
	if field.IsText() {
		items = []*fields.Field{field}
	}
	for _, item := range items {
		for digest := range strings.SplitSeq(item.Text(), ",") {
			if digest = strings.TrimSpace(digest); digestText.MatchString(digest) {
				digests = append(digests, strings.ToLower(digest))
				if _, whole := schema.DigestBody(digest); !whole {
					item.StrictWarnf("is cut short or mistyped, and approves nothing; paste all of the digest that diff prints")
				}
			} else if digest != "" {
				item.Errorf("is no digest; paste just the one that diff prints, on one line: it has only letters, digits, dots and dashes")
			}
		}
	}
	return digests
}

func decodeGuards(p *clusterPlan) {
	protect := p.field.Get("protect")
	p.cluster.Protect, p.cluster.ProtectStated = protect.Bool(), protect.Stated()
	if !protect.Stated() {
		p.cluster.Protect = p.cluster.HasAPI()
	}
	p.cluster.Approve = strings.TrimSpace(p.field.Get("approve").Text())
	for _, item := range p.field.Get("force").Items() {
		if !strings.HasPrefix(item.Text(), p.cluster.Name+"-") {
			item.Errorf("%q is not a node of this cluster; its nodes have names such as %q", item.Text(), p.cluster.Name+"-worker-1")
		}
		p.cluster.Force = append(p.cluster.Force, item.Text())
	}
	for _, item := range p.field.Get("discard").Items() {
		if !strings.HasPrefix(item.Text(), p.cluster.Name+"-") {
			item.Errorf("%q is not a disk of this cluster; its disks have names such as %q", item.Text(), p.cluster.Name+"-worker-1-data")
		}
		p.cluster.Discard = append(p.cluster.Discard, item.Text())
	}
	if p.cluster.Absent || p.cluster.Stopped {
		p.cluster.StrayState = strayState(p.field)
	}
}

// strayState says why a cluster's state may have been meant for another, or nothing.
func strayState(cluster *fields.Field) string {
	file := cluster.Get("state").LiteralFile()
	if file == "" {
		return "its state comes from a pattern, a loop or a reference"
	}
	own := cluster.Get("nodes").Files()
	if len(own) == 0 {
		own = cluster.Files()
	}
	for _, other := range own {
		if other != file {
			return fmt.Sprintf("its state is in %s, and the rest of its plan in %s", file, other)
		}
	}
	return ""
}

// countFrom returns a set's CountFrom. Records hold these words, so they must not change.
func countFrom(p *clusterPlan, set *fields.Field) string {
	switch replicas := set.Get("replicas"); {
	case replicas.Own() && replicas.LiteralFile() != "":
		return ""
	case replicas.Own() && len(replicas.Files()) > 0:
		return "an expression"
	case replicas.Own():
		return "a pattern, a loop or a condition"
	case !replicas.Stated():
		return "planctl's default"
	case !replicas.FromTemplate():
		return "a default in the plans"
	}
	return p.dir.templates[p.cluster.Name].countSource(set.Get("replicas"), p.field.Get("parameters"))
}
