package sandbox

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

type serverGroup struct {
	header
	policy  string
	members map[string]bool
}

func (*serverGroup) kind() string { return "server-group" }

func (*serverGroup) notFound(id string) error {
	return fail(404, "Instance group %s could not be found.", id)
}

func routeServerGroups(r router) {
	in := func(c *Cloud) *table[*serverGroup] { return &c.serverGroups }
	r.handle("GET /os-server-groups", 200, listServerGroups)
	r.handle("POST /os-server-groups", 200, createServerGroup)
	r.handle("GET /os-server-groups/{id}", 200, on(in, func(q *call, g *serverGroup) (any, error) {
		return object{"server_group": q.viewGroup(g)}, nil
	}))
	r.handle("DELETE /os-server-groups/{id}", 204, on(in, func(q *call, g *serverGroup) (any, error) {
		q.serverGroups.remove(g) // members or not
		return nil, nil
	}))
}

// listServerGroups pages by offset, with no link to a next page, so no client
// could tell that Quirks.PageSize had cut the list, and it does not apply.
func listServerGroups(q *call) (any, error) {
	offset, _ := strconv.Atoi(q.query.Get("offset"))
	limit, _ := strconv.Atoi(q.query.Get("limit"))
	if limit <= 0 || limit > 1000 {
		limit = 1000
	}
	views := []object{}
	for g := range q.serverGroups.all() {
		if !q.lists(g) {
			continue
		}
		offset--
		if offset < 0 && len(views) < limit {
			views = append(views, q.viewGroup(g))
		}
	}
	return object{"server_groups": views}, nil
}

func (q *call) viewGroup(g *serverGroup) object {
	view := object{
		"id": g.ID, "name": g.Name, "members": orEmpty(slices.Sorted(maps.Keys(g.members))),
		"project_id": g.owner.id, "user_id": g.owner.userID,
	}
	if q.micro >= 64 {
		view["policy"], view["rules"] = g.policy, object{}
	} else {
		view["policies"], view["metadata"] = []string{g.policy}, object{}
	}
	return view
}

func createServerGroup(q *call) (any, error) {
	var in struct {
		Name, Policy string
		Policies     []string
	}
	if err := q.decodeStrictly("server_group", &in); err != nil {
		return nil, err
	}
	policy, misplaced := in.Policy, in.Policies != nil
	if q.micro < 64 {
		policy, misplaced = strings.Join(in.Policies, ","), in.Policy != ""
	}
	known := []string{"affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"}
	if misplaced || !slices.Contains(known, policy) || in.Name == "" || tooLong(in.Name, 255) {
		return nil, fail(400, "Invalid input for field/attribute server_group. It needs a name and one policy: 'policy' from 2.64, 'policies' before.")
	}
	g := &serverGroup{header{Name: in.Name, cost: usage{"server_groups": 1}}, policy, map[string]bool{}}
	if len(q.project.exceeded(g.cost)) > 0 {
		return nil, fail(403, "Quota exceeded, too many server groups.")
	}
	q.own(&g.header, q.project)
	q.serverGroups.add(g)
	return object{"server_group": q.viewGroup(g)}, nil
}

func (q *call) resolveGroup(s *server, _ serverRequest) (err error) {
	var body struct {
		Hints struct{ Group string } `json:"os:scheduler_hints"`
	}
	if err := q.decode("", &body); err != nil || body.Hints.Group == "" {
		return err
	}
	s.group, err = q.serverGroups.find(q.project, body.Hints.Group)
	if err != nil {
		return fail(400, "%v", err)
	}
	if limit := q.project.limit("server_group_members"); limit != unlimited && len(s.group.members) >= limit {
		return fail(403, "Quota exceeded, too many servers in group")
	}
	return nil
}

// joinGroup reports whether the group's policy leaves a host for the server.
func (c *Cloud) joinGroup(s *server) bool {
	g := s.group
	if g == nil {
		return true
	}
	occupied := 0
	if g.policy == "anti-affinity" {
		for id := range g.members {
			if other := c.servers.byID[id]; other.outcome == Boots && other.zone == s.zone {
				occupied++
			}
		}
	}
	g.members[s.ID] = true
	return occupied < computeHosts
}
