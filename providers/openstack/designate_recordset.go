package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/dns/v2/recordsets"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	kindDNSRecord providers.Kind = "dns-record"

	fieldTTL = "ttl"
	// formerSeparator stands between a record's key and the place that the plan has left.
	formerSeparator = "@"

	// maxDNSMark is the length of a description in Designate.
	maxDNSMark = 160
)

type dnsRecordKind struct{}

type recordSet struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Description string   `json:"description"`
	ProjectID   string   `json:"project_id"`
	ZoneID      string   `json:"zone_id"`
	ZoneName    string   `json:"zone_name"`
	Records     []string `json:"records"`
	TTL         int      `json:"ttl"`
	Status      string   `json:"status"`
	Action      string   `json:"action"`
	CreatedAt   api.Time `json:"created_at"`
	UpdatedAt   api.Time `json:"updated_at"`
}

type dnsZone struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	ProjectID string `json:"project_id"`
}

func (z dnsZone) id() string    { return z.ID }
func (z dnsZone) label() string { return plainName(z.Name) }

// plainName returns a DNS name in the form that plans have.
func plainName(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

type dnsRecordSpec struct {
	dnsName
	ZoneID string
	TTL    int
}

type dnsRecordListing struct {
	// absent says why there is no Designate, if there is none.
	absent string
	zones  []dnsZone
	byName map[string][]recordSet
	// plans holds what each planned cluster says of DNS.
	plans map[string]schema.DNS
}

func (*dnsRecordSpec) Kind() providers.Kind         { return kindDNSRecord }
func (dnsRecordKind) name() providers.Kind          { return kindDNSRecord }
func (dnsRecordKind) usedBy(c *schema.Cluster) bool { return c.DNS.Zone != "" }

func (dnsRecordKind) url(o providers.Object) api.URL {
	return api.Designate.At("zones", o.Parent, "recordsets", o.ID)
}

func (k dnsRecordKind) list(ctx context.Context, obs *observer) (listing, error) {
	l := &dnsRecordListing{absent: obs.session.Lacks(api.Designate), byName: map[string][]recordSet{}, plans: map[string]schema.DNS{}}
	for _, plan := range obs.plans {
		l.plans[plan.Name] = plan.DNS
	}
	if l.absent != "" {
		if !slices.ContainsFunc(obs.plans, k.usedBy) {
			obs.warn("DNS records that a cluster once had cannot be listed: " + l.absent)
		}
		return l, nil
	}
	obs.spawn(func() (err error) {
		l.zones, err = api.List[dnsZone](ctx, obs.client, api.Designate.At("zones").With("limit", largestPage), "zones")
		return err
	})
	sets, err := api.List[recordSet](ctx, obs.client, api.Designate.At("recordsets").With("limit", largestPage), "recordsets")
	for _, set := range sets {
		l.byName[plainName(set.Name)] = append(l.byName[plainName(set.Name)], set)
	}
	return l, err
}

func (l *dnsRecordListing) objects(inv *inventory) (all []observed) {
	places := map[string]dnsPlace{}
	for _, sets := range l.byName {
		for _, set := range sets {
			o, ours := inv.claim(kindDNSRecord, set.ID, set.Description)
			if !ours || set.ProjectID != inv.session.Project {
				continue
			}
			o.Parent, o.Created, o.Changed = set.ZoneID, set.CreatedAt.Time, set.UpdatedAt.Time
			o.Phase, o.Detail = set.phase()
			places[set.ID] = set.place(o.Mark.Cluster)
			var values []string
			for _, text := range set.Records {
				if address, err := netip.ParseAddr(text); err == nil {
					values = append(values, address.String())
				}
			}
			o.Fields = []providers.Field{
				{Name: fieldAddress, Value: shortList(values)},
				{Name: fieldTTL, Value: strconv.Itoa(set.TTL)},
			}
			all = append(all, o)
		}
	}
	l.rekeyFormer(all, places)
	return all
}

// A dnsPlace is where a cluster's records lie.
type dnsPlace struct{ domain, zone string }

func (s recordSet) place(cluster string) dnsPlace {
	_, rest, _ := strings.Cut(strings.TrimPrefix(plainName(s.Name), "*."), ".")
	return dnsPlace{strings.TrimPrefix(rest, cluster+"."), plainName(s.ZoneName)}
}

// rekeyFormer gives the records under an earlier domain or zone keys of their own, such as
// edge.api@example.com, so that they can stay until their successors are served.
func (l *dnsRecordListing) rekeyFormer(records []observed, places map[string]dnsPlace) {
	first, scattered := map[string]dnsPlace{}, map[string]bool{}
	for _, o := range records {
		first[o.Mark.Cluster] = cmp.Or(first[o.Mark.Cluster], places[o.ID])
		scattered[o.Mark.Cluster] = scattered[o.Mark.Cluster] || first[o.Mark.Cluster] != places[o.ID]
	}
	for i, o := range records {
		plan, at := l.plans[o.Mark.Cluster], places[o.ID]
		if at == (dnsPlace{plan.Domain, plan.Zone}) || plan.Zone == "" && !scattered[o.Mark.Cluster] {
			continue
		}
		records[i].Name += formerSeparator + strings.Join(slices.Compact([]string{at.domain, at.zone}), "/")
	}
}

func (s recordSet) phase() (providers.Phase, string) {
	switch {
	case s.Status == statusActive:
		return providers.Ready, ""
	case s.Status == "ERROR":
		return providers.Broken, "Designate could not pass it on to the name servers"
	case s.Action == "DELETE":
		return providers.Deleting, ""
	}
	return providers.Building, "it is on its way to the name servers"
}

func (l *dnsRecordListing) expand(x *expansion) {
	plan := x.Cluster.DNS
	if plan.Zone == "" {
		return
	}
	zone, fault := choose("DNS zone", plan.Zone, l.zones)
	if strings.HasPrefix(fault, "there is no") {
		fault += "; create it, or write dns.domain instead of dns.zone"
	}
	if l.absent != "" {
		fault = l.absent + ": write dns.domain instead of dns.zone, and create the records that status prints"
	}
	succeeds := map[string]bool{}
	for _, o := range x.Objects {
		if key, _, former := strings.Cut(o.Name, formerSeparator); former && o.Kind == kindDNSRecord {
			succeeds[key] = true
		}
	}
	for _, name := range x.dnsNames() {
		r := x.add(providers.Resource{
			Key: providers.Key{Kind: kindDNSRecord, Name: name.Key}, Mark: name.Mark, Summary: name.recordType() + " " + name.Name,
			Cost: recordCost(plan.Zone), Fault: fault, Blocked: cmp.Or(l.clash(x, zone, name), l.delegation(x, zone, name)),
			Spec: &dnsRecordSpec{name, zone.ID, plan.TTL},
			Fields: []providers.Field{
				{Name: fieldAddress, Value: name.Target.describe(x.existing), Effect: providers.InPlace},
				{Name: fieldTTL, Value: strconv.Itoa(plan.TTL), Effect: providers.InPlace},
			},
		})
		// Once it has the address, a record is no reason to keep the port.
		have, built := x.existing[r.Key].Field(fieldAddress)
		moves := have != name.Target.describe(x.existing)
		switch supplied := attachmentKey(name.Target.Address); {
		case !moves:
			r.Spec.(*dnsRecordSpec).Target.Address = name.Target.in(x.existing)
		case name.Target.Key.Name != "":
			need(r, name.Target.Key)
		case built && x.byKey[supplied] != nil:
			need(r, supplied)
		}
		if name.Mark.Node == "" {
			x.addToRoute(r.Key, built && moves)
			x.awaitCaches(x.existing[r.Key], plan.TTL)
		} else if succeeds[name.Key] {
			x.addToRoute(r.Key, false)
		}
		if len(markText(*r)) > maxDNSMark {
			r.Fault = fmt.Sprintf("the mark of %s is over Designate's %d characters: shorten the name of the fleet, cluster or set", r.Key, maxDNSMark)
		}
	}
}

// awaitCaches notes how long resolvers may give what a record said before its last change.
func (x *expansion) awaitCaches(record providers.Object, ttl int) {
	if until := record.Changed.Add(time.Duration(ttl) * time.Second); !record.Changed.IsZero() && until.After(x.route.CachedUntil) {
		x.route.CachedUntil = until
	}
}

// clash tells of another's record that has the place of one of the cluster's.
func (l *dnsRecordListing) clash(x *expansion, zone dnsZone, name dnsName) string {
	for _, set := range l.byName[name.Name] {
		m, ours := x.marked(set.Description)
		if set.ZoneID == zone.ID && (set.Type == name.recordType() || set.Type == "CNAME") && (!ours || m.Cluster != x.Cluster.Name) {
			return fmt.Sprintf("the zone has a record %s %s that is not the cluster's, and planctl leaves it alone: delete it, or choose another domain", set.Type, name.Name)
		}
	}
	return ""
}

// delegation tells of a name that the zone leaves to other name servers. Designate takes a record below it,
// and no resolver asks for that, so an install that depends on it would fail only after hours.
func (l *dnsRecordListing) delegation(x *expansion, zone dnsZone, name dnsName) string {
	if !x.Cluster.InstallsOpenShift() || name.Mark.Node != "" {
		return ""
	}
	for at := name.Name; strings.HasSuffix(at, "."+zone.label()); _, at, _ = strings.Cut(at, ".") {
		if slices.ContainsFunc(l.byName[at], func(set recordSet) bool { return set.ZoneID == zone.ID && set.Type == "NS" }) {
			return fmt.Sprintf("the zone leaves %s to other name servers, so its record %s would not be served: "+
				"delete that NS record, or name the zone that has the name", at, name.Name)
		}
	}
	return ""
}

// records returns the values of the record set.
func (s *dnsRecordSpec) records(needs providers.Needs) ([]string, error) {
	address := s.Target.in(needs)
	if !address.IsValid() {
		return nil, api.Refusal("%s has no address for a record of type %s", s.Target.Key, s.recordType())
	}
	return []string{address.String()}, nil
}

func (dnsRecordKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*dnsRecordSpec)
	records, err := spec.records(needs)
	if err != nil {
		return providers.Object{}, err
	}
	options := recordsets.CreateOpts{Name: spec.Name + ".", Description: markText(r), Type: spec.recordType(), TTL: spec.TTL, Records: records}
	set, err := api.Create[recordSet](ctx, c, api.Designate.At("zones", spec.ZoneID, "recordsets"), "", options.ToRecordSetCreateMap)
	return providers.Object{ID: set.ID, Parent: spec.ZoneID, Phase: providers.Building}, err
}

func (k dnsRecordKind) update(ctx context.Context, c *api.Client, u update) error {
	spec := u.resource.Spec.(*dnsRecordSpec)
	records, err := spec.records(u.needs)
	if err != nil {
		return err
	}
	return c.Put(ctx, k.url(u.object), recordsets.UpdateOpts{TTL: &spec.TTL, Records: records}.ToRecordSetUpdateMap)
}

func (k dnsRecordKind) delete(ctx context.Context, c *api.Client, object providers.Object) (bool, error) {
	return c.Delete(ctx, k.url(object))
}
