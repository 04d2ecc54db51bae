package report

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/adoption"
	"github.com/planctl/planctl/schema"
)

// Adoption shows which VM becomes which node, what goes with it, and how it differs from the plan.
func Adoption(proposal adoption.Proposal, colour bool) string {
	p := printer{colour: colour}
	p.line(bold, "cluster %s on %s", proposal.Cluster.Name, proposal.Cluster.Site)
	for _, m := range proposal.Matches {
		p.line(green, "  + node %s  is the VM %s (%s)", m.Mark.Node, m.VM.Name, m.VM.ID)
		var parts []string
		for _, nic := range m.NICs {
			if nic.ID != "" && nic.MAC == "" {
				parts = append(parts, "port "+nic.String())
			}
			if nic.Floating.ID != "" {
				parts = append(parts, "floating IP "+nic.Floating.Address.String())
			}
		}
		for _, disk := range m.Disks {
			parts = append(parts, "disk "+disk.String()+plannedAs(proposal.Cluster.Set(m.Mark.Set), disk.As))
		}
		if len(parts) > 0 {
			p.line(plain, "      goes with it: %s", strings.Join(parts, ", "))
		}
		for _, part := range m.Unmanaged {
			p.line(faint, "      stays yours: %s", part)
		}
		for _, difference := range m.Differences {
			p.line(yellow, "      differs in %s", difference)
		}
	}
	for _, note := range proposal.Notes {
		p.line(faint, "  note: %s", note)
	}
	switch {
	case len(proposal.Refusals) > 0:
	case proposal.Empty():
		p.line(plain, "Nothing to adopt: each VM that the plan names is a node already.")
	default:
		p.line(bold, "%s to adopt. Only marks are written: no VM is restarted or changed.", count(len(proposal.Matches), "VM"))
	}
	return p.String()
}

// plannedAs says which of a set's disks one becomes. Only their order tells two of a size apart.
func plannedAs(set *schema.NodeSet, name string) string {
	for _, disk := range set.Machine.Disks {
		if disk.Name == name && disk.Keep {
			return " (the plan's " + name + ", with keep)"
		} else if disk.Name == name {
			return " (the plan's " + name + ")"
		}
	}
	return ""
}

// Release shows what loses its mark.
func Release(release adoption.Release, colour bool) string {
	p := printer{colour: colour}
	p.line(bold, "cluster %s", release.Cluster)
	for _, item := range release.Items {
		if item.Discarded {
			p.line(red, "  - %s  has no use without its mark, and is deleted", item.Key)
		} else {
			p.line(yellow, "  ~ %s  loses its mark", item.Key)
		}
	}
	if release.KeepsRecord {
		p.line(yellow, "  ~ record %s  stays, to keep the plan from building a duplicate: remove the plan, and release again", release.Cluster)
	} else {
		p.line(red, "  - record %s", release.Cluster)
	}
	if slices.ContainsFunc(release.Items, func(item adoption.Item) bool { return item.Kind == providers.KindKeys }) {
		p.line(red, "planctl loses its way into the cluster, and adopt does not bring its keys back. First save what planctl kubeconfig "+
			"prints and, for OpenShift, what it prints with --kubeadmin.")
	}
	p.line(bold, "The VMs keep running, with their disks and addresses.")
	return p.String()
}
