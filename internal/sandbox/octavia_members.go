package sandbox

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
)

type member struct {
	octaviaHeader
	Address        string   `json:"address"`
	Port           int      `json:"protocol_port"`
	Weight         int      `json:"weight"`
	Backup         bool     `json:"backup"`
	SubnetID       nullable `json:"subnet_id"`
	MonitorAddress nullable `json:"monitor_address"`
	MonitorPort    *int     `json:"monitor_port"`

	pool *pool
}

func memberCollection() collection[member, *member] {
	const attributes = "name admin_state_up tags weight backup monitor_address monitor_port"
	return collection[member, *member]{
		path: "/pools/{pool}/members", one: "member", many: "members",
		blank: func() *member { return &member{octaviaHeader: newOctaviaHeader(), Weight: 1} },
		table: func(c *Cloud) *table[*member] { return &c.members },
		parent: func(q *call) error {
			_, err := q.pools.find(q.project, q.param("pool"))
			return err
		},
		creatable: attributes + " address protocol_port subnet_id", updatable: attributes,
	}
}

func (*member) kind() string             { return "member" }
func (*member) notFound(id string) error { return fail(404, "Member %s not found.", id) }

func (m *member) matches(q *call) bool {
	return m.pool.ID == q.param("pool") && m.octaviaHeader.matches(q)
}

// backend is what no two members of a pool may share.
type backend struct {
	address string
	port    int
}

func (m *member) backend() backend { return backend{m.Address, m.Port} }

func (c *Cloud) membersOf(p *pool) map[backend]*member {
	members := map[backend]*member{}
	for _, id := range p.Members.ids {
		m := c.members.byID[id]
		members[m.backend()] = m
	}
	return members
}

func (m *member) check(q *call) error {
	if _, err := netip.ParseAddr(m.Address); err != nil {
		return fail(400, "Invalid input for field/attribute address. Value: '%s'. Value should be IPv4 or IPv6 format", m.Address)
	}
	if _, err := q.subnets.find(q.project, string(m.SubnetID)); m.SubnetID != "" && err != nil {
		return fail(400, "Subnet %s not found.", m.SubnetID)
	}
	return cmp.Or(requirePort(m.Port), q.placePart(&m.octaviaHeader, &m.pool.octaviaHeader, "member"))
}

func (m *member) create(q *call) error {
	m.pool = cmp.Or(m.pool, q.pools.byID[q.param("pool")])
	if err := cmp.Or(m.check(q), q.roomForParts("member", 1)); err != nil {
		return err
	}
	if q.membersOf(m.pool)[m.backend()] != nil {
		return fail(409, "Another member on this pool is already using ip %s on protocol_port %d", m.Address, m.Port)
	}
	m.join(q)
	return nil
}

func (m *member) join(q *call) {
	if m.pool.MonitorID == "" {
		m.Operating = "NO_MONITOR"
	}
	m.pool.Members.ids = append(m.pool.Members.ids, m.ID)
	q.members.add(m)
	q.provision(&m.octaviaHeader, "PENDING_CREATE", nil)
}

func (m *member) delete(q *call) error {
	q.provision(&m.octaviaHeader, "PENDING_DELETE", func() {
		m.pool.Members.ids = without(m.pool.Members.ids, m.ID)
		q.members.remove(m)
	})
	return nil
}

// replaceMembers is the batch update. A member that stays keeps its ID, and
// what the request leaves out goes back to its default.
func replaceMembers(q *call, p *pool) (any, error) {
	var requested []json.RawMessage
	if err := cmp.Or(p.mayChange(q), q.decode("members", &requested)); err != nil {
		return nil, err
	}
	k := memberCollection()
	var wanted []*member
	for _, raw := range requested {
		m := k.blank()
		m.pool = p
		q.own(&m.header, q.project)
		if err := cmp.Or(assign(m, raw, k.creatable), m.check(q)); err != nil {
			return nil, err
		}
		wanted = append(wanted, m)
	}
	present, unwanted := q.membersOf(p), q.membersOf(p)
	// Only the net gain counts against the quota.
	additive, gain := strings.EqualFold(q.query.Get("additive_only"), "true"), len(wanted)-len(present)
	if additive {
		gain = len(slices.DeleteFunc(slices.Clone(wanted), func(m *member) bool { return present[m.backend()] != nil }))
	}
	if err := q.roomForParts("member", gain); err != nil {
		return nil, err
	}
	q.provision(&p.octaviaHeader, "PENDING_UPDATE", nil)
	for _, m := range wanted {
		delete(unwanted, m.backend())
		old := present[m.backend()]
		if old == nil {
			present[m.backend()] = m
			m.join(q)
			continue
		}
		old.Name, old.AdminUp, old.Tags, old.Weight, old.Backup = m.Name, m.AdminUp, m.Tags, m.Weight, m.Backup
		old.MonitorAddress, old.MonitorPort = m.MonitorAddress, m.MonitorPort
		old.changed(q)
	}
	if !additive {
		for _, m := range unwanted {
			_ = m.delete(q) // never fails
		}
	}
	return nil, nil
}
