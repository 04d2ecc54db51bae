package openstack

import (
	"context"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// inZone stands between a quota of Designate's and the zone that it limits.
const inZone = " in zone "

func recordCost(zone string) []providers.Amount {
	return append(one(quotaRecordSets+inZone+zone), cost(quotaRecords+inZone+zone, 1))
}

// readDNSQuotas counts what is in use in the plans' zones, as Designate tells only the limits.
func (obs *observer) readDNSQuotas(ctx context.Context) error {
	var limits struct {
		Sets    *int `json:"zone_recordsets"`
		Records *int `json:"zone_records"`
	}
	if err := obs.client.Get(ctx, api.Designate.At("quotas", obs.session.Project), &limits); err != nil {
		return err
	}
	l := listingOf[*dnsRecordListing](obs.inventory)
	sets, records := map[string]int{}, map[string]int{}
	for _, named := range l.byName {
		for _, set := range named {
			sets[set.ZoneID]++
			// The SOA and NS records that Designate gives a zone are free, though their sets are not.
			if set.Type != "SOA" && (set.Type != "NS" || set.Name != set.ZoneName) {
				records[set.ZoneID] += len(set.Records)
			}
		}
	}
	for _, zone := range l.zones {
		planned := slices.ContainsFunc(obs.plans, func(c *schema.Cluster) bool { return c.DNS.Zone == zone.label() })
		// A zone that another project shares is under that project's limits.
		if planned && zone.ProjectID == obs.session.Project {
			obs.addCounted(quotaRecordSets+inZone+zone.label(), limits.Sets, sets[zone.ID])
			obs.addCounted(quotaRecords+inZone+zone.label(), limits.Records, records[zone.ID])
		}
	}
	return nil
}
