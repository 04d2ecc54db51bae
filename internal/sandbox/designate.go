package sandbox

import (
	"cmp"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
)

// dnsHeader is what zones and record sets have in common.
type dnsHeader struct {
	header
	Description nullable `json:"description"`
	TTL         *int     `json:"ttl"`
	Type        string   `json:"type"`
	ProjectID   string   `json:"project_id"`
	Action      string   `json:"action"`
	Version     int      `json:"version"`
	Created     string   `json:"created_at"`
	Updated     nullable `json:"updated_at"`
}

type zone struct {
	dnsHeader
	Email  string `json:"email"`
	Serial int64  `json:"serial"`

	sets map[string]map[string]*recordSet // by lower-case name, then type
}

type recordSet struct {
	dnsHeader
	ZoneID   string   `json:"zone_id"`
	ZoneName string   `json:"zone_name"`
	Records  []string `json:"records"`

	zone *zone
}

func (*zone) kind() string          { return "zone" }
func (*recordSet) kind() string     { return "record-set" }
func (*zone) notFound(string) error { return failAs(404, "zone_not_found", "Could not find Zone") }

func (*recordSet) notFound(string) error {
	return failAs(404, "recordset_not_found", "Could not find RecordSet")
}

func routeDesignate(r router) {
	zones := func(c *Cloud) *table[*zone] { return &c.zones }
	r.handle("GET /zones", 200, func(q *call) (any, error) {
		return listing[*zone]{key: "zones", from: &q.zones, match: dnsFilter[*zone](q)}.serve(q)
	})
	r.handle("POST /zones", 202, createZone)
	r.handle("GET /zones/{id}", 200, on(zones, func(_ *call, z *zone) (any, error) { return z, nil }))
	r.handle("DELETE /zones/{id}", 202, on(zones, deleteZone))

	const path = "/zones/{id}/recordsets"
	onSet := func(handle func(*call, *recordSet) (any, error)) handler {
		return on(zones, func(q *call, z *zone) (any, error) {
			set := q.recordSets.byID[q.param("set")]
			if set == nil || set.zone != z {
				return nil, set.notFound("")
			}
			if set.builtin && q.request.Method != http.MethodGet {
				return nil, fail(400, "Managed records may not be updated or deleted")
			}
			return handle(q, set)
		})
	}
	r.handle("GET /recordsets", 200, func(q *call) (any, error) { return listRecordSets(q, nil) })
	r.handle("GET "+path, 200, on(zones, listRecordSets))
	r.handle("POST "+path, 202, on(zones, createRecordSet))
	r.handle("GET "+path+"/{set}", 200, onSet(func(_ *call, set *recordSet) (any, error) { return set, nil }))
	r.handle("PUT "+path+"/{set}", 202, onSet(updateRecordSet))
	r.handle("DELETE "+path+"/{set}", 202, onSet(func(q *call, set *recordSet) (any, error) {
		q.propagate(&set.dnsHeader, "DELETE", func() { q.removeRecordSet(set) })
		return set, nil
	}))
	r.handle("GET /quotas/{id}", 200, func(q *call) (any, error) {
		quotas := usage{"recordset_records": recordsPerSet}
		for _, name := range []string{"zones", "zone_recordsets", "zone_records"} {
			quotas[name] = q.project.limit(name)
		}
		return quotas, nil
	})
}

// dnsFilter applies Designate's filters, which ignore case and take * for any text.
func dnsFilter[R record](q *call) func(R) bool {
	patterns := map[string]*regexp.Regexp{}
	for name := range q.query {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(q.query.Get(name), "?"))
		patterns[name] = regexp.MustCompile("(?is)^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$")
	}
	return func(r R) bool {
		for _, name := range []string{"name", "type", "description", "email", "status"} {
			if value, ok := field(r, name); ok && patterns[name] != nil && !patterns[name].MatchString(value.String()) {
				return false
			}
		}
		return true
	}
}

// propagate holds h PENDING until the name servers would have the change.
func (c *Cloud) propagate(h *dnsHeader, action string, done func()) {
	h.Status, h.Action = "PENDING", action
	h.Version++
	if action != "CREATE" {
		h.Updated = nullable(c.stamp(bareMicros))
	}
	version := h.Version
	c.after(c.opts.PendingTime, func() {
		if h.Version == version {
			h.Status, h.Action = "ACTIVE", "NONE"
		}
		if done != nil {
			done()
		}
	})
}

func (q *call) initDNS(h *dnsHeader) {
	q.own(&h.header, q.project)
	h.ProjectID, h.Created = q.project.id, q.stamp(bareMicros)
}

func invalidObject(reason string) error {
	return failAs(400, "invalid_object", "Provided object is not valid. Got a ValueError error with message %s", reason)
}

var dnsName = regexp.MustCompile(`^(\*\.)?([A-Za-z0-9_][A-Za-z0-9_-]{0,62}\.)+$`)

func (h *dnsHeader) check() error {
	if !dnsName.MatchString(h.Name) {
		return invalidObject("Host name " + h.Name + " is not match")
	}
	if tooLong(string(h.Description), 160) {
		return invalidObject("Value too long for description")
	}
	return nil
}

func createZone(q *call) (any, error) {
	z := &zone{dnsHeader: dnsHeader{Type: "PRIMARY", TTL: new(3600)}, Serial: q.now.Unix(), sets: map[string]map[string]*recordSet{}}
	if err := cmp.Or(assign(z, q.body, "name email description ttl type attributes masters"), z.check()); err != nil {
		return nil, err
	}
	if z.Email == "" {
		return nil, invalidObject("'email' is a required property")
	}
	for other := range q.zones.all() {
		if strings.EqualFold(other.Name, z.Name) {
			return nil, failAs(409, "duplicate_zone", "Duplicate Zone")
		}
	}
	z.cost = (usage{"zones": 1})
	if len(q.project.exceeded(z.cost)) > 0 {
		return nil, failAs(413, "over_quota", "Quota exceeded for zones.")
	}
	q.initDNS(&z.dnsHeader)
	q.zones.add(z)
	q.propagate(&z.dnsHeader, "CREATE", nil)
	soa := "ns.lab.test. " + strings.Replace(z.Email, "@", ".", 1) + ". 1 3600 600 86400 3600"
	for _, stock := range [][2]string{{"NS", "ns.lab.test."}, {"SOA", soa}} {
		set := &recordSet{Records: []string{stock[1]}}
		set.Name, set.Type, set.builtin = z.Name, stock[0], true
		q.addRecordSet(z, set)
	}
	return z, nil
}

func deleteZone(q *call, z *zone) (any, error) {
	q.propagate(&z.dnsHeader, "DELETE", func() {
		for _, byType := range z.sets {
			for _, set := range byType {
				q.removeRecordSet(set)
			}
		}
		q.zones.remove(z)
	})
	return z, nil
}

// listRecordSets lists those of one zone, or of all for nil.
func listRecordSets(q *call, z *zone) (any, error) {
	matches := dnsFilter[*recordSet](q)
	return listing[*recordSet]{key: "recordsets", from: &q.recordSets, match: func(set *recordSet) bool {
		return (z == nil || set.zone == z) && matches(set)
	}}.serve(q)
}

const recordsPerSet = 20

// admitRecords checks the quota of a zone that is to have more records. Those that it was created with are free.
func (q *call) admitRecords(z *zone, more int) error {
	for _, byType := range z.sets {
		for _, set := range byType {
			if !set.builtin {
				more += len(set.Records)
			}
		}
	}
	if limit := q.project.limit("zone_records"); limit != unlimited && more > limit {
		return failAs(413, "over_quota", "Quota exceeded for zone_records.")
	}
	return nil
}

func (set *recordSet) checkRecords() error {
	if len(set.Records) > recordsPerSet {
		return failAs(413, "over_quota", "Quota exceeded for recordset_records.")
	}
	for _, text := range set.Records {
		address, err := netip.ParseAddr(text)
		if (set.Type == "A" || set.Type == "AAAA") && (err != nil || address.Is4() != (set.Type == "A")) {
			return invalidObject("'" + text + "' is not a '" + set.Type + "' Record")
		}
	}
	return set.check()
}

func createRecordSet(q *call, z *zone) (any, error) {
	set := &recordSet{}
	if err := cmp.Or(assign(set, q.body, "name type records description ttl"), set.checkRecords()); err != nil {
		return nil, err
	}
	name := strings.ToLower(set.Name)
	siblings, count := z.sets[name], 0
	for _, byType := range z.sets {
		count += len(byType)
	}
	switch limit := q.project.limit("zone_recordsets"); {
	case z.Action == "DELETE":
		return nil, fail(400, "Can not create recordset in a deleting zone")
	case !strings.HasSuffix("."+name, "."+strings.ToLower(z.Name)):
		return nil, failAs(400, "invalid_recordset_location", "RecordSet is not contained within it's parent zone")
	case siblings[set.Type] != nil:
		return nil, failAs(409, "duplicate_recordset", "Duplicate RecordSet")
	case siblings["CNAME"] != nil || (set.Type == "CNAME" && len(siblings) > 0):
		return nil, failAs(400, "invalid_recordset_location", "CNAME recordsets may not share a name with any other records")
	case limit != unlimited && count >= limit:
		return nil, failAs(413, "over_quota", "Quota exceeded for zone_recordsets.")
	}
	if err := q.admitRecords(z, len(set.Records)); err != nil {
		return nil, err
	}
	q.addRecordSet(z, set)
	return set, nil
}

func (q *call) addRecordSet(z *zone, set *recordSet) {
	q.initDNS(&set.dnsHeader)
	set.zone, set.ZoneID, set.ZoneName = z, z.ID, z.Name
	name := strings.ToLower(set.Name)
	if z.sets[name] == nil {
		z.sets[name] = map[string]*recordSet{}
	}
	z.sets[name][set.Type] = set
	q.recordSets.add(set)
	q.propagate(&set.dnsHeader, "CREATE", nil)
}

func updateRecordSet(q *call, set *recordSet) (any, error) {
	updated := *set
	if err := cmp.Or(assign(&updated, q.body, "records description ttl"), updated.checkRecords()); err != nil {
		return nil, err
	}
	if err := q.admitRecords(set.zone, len(updated.Records)-len(set.Records)); err != nil {
		return nil, err
	}
	*set = updated
	q.propagate(&set.dnsHeader, "UPDATE", nil)
	return set, nil
}

func (c *Cloud) removeRecordSet(set *recordSet) {
	if !set.removed {
		delete(set.zone.sets[strings.ToLower(set.Name)], set.Type)
		c.recordSets.remove(set)
	}
}
