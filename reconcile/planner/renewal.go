package planner

import (
	"time"

	"github.com/planctl/planctl/providers"
)

// renewalLead is how long before its certificate ends a voter is due for replacement. From lastLead on, it waits for no stage.
const (
	renewalLead = 30 * 24 * time.Hour
	lastLead    = 7 * 24 * time.Hour
)

const fieldCertificates = "certificates"

// due leaves a short-lived certificate two thirds of its life, or its successor would be due at once.
func (c Certificate) due(now time.Time) bool {
	return c.Expires.Sub(now) < min(renewalLead, c.Expires.Sub(c.Issued)/3)
}

// planRenewals makes the voters outdated whose certificates end soon. The record lists them, so that a
// moment without the API neither cancels a replacement nor ends its approval.
func (p *nodePlan) planRenewals() {
	before, expiring := p.state.Kubeadm.Expiring, map[string]time.Time{}
	for _, n := range filter(p.nodes, p.isVoter) {
		ends, due := before[n.vm.ID]
		if certificate, known := p.view.Guest.Certificates[n.vm.ID]; known {
			ends, due = certificate.Expires.UTC(), certificate.due(p.view.Now)
		}
		if !due {
			continue
		}
		expiring[n.vm.ID], n.expiring = ends, ends.Sub(p.view.Now) < lastLead
		if n.set != nil && (!n.outdated() || n.resizable()) {
			n.renews = true
			n.changes = append(n.changes, providers.Change{
				Field: fieldCertificates, From: "until " + ends.Format(time.DateOnly), To: "new ones", Effect: providers.Recreate,
			})
		}
	}
	if len(before)+len(expiring) > 0 {
		p.state.Kubeadm.Expiring = expiring
	}
}
