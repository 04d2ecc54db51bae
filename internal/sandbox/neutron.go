package sandbox

import (
	"slices"
	"strconv"
	"strings"
)

// neutronHeader holds the standard attributes of Neutron's resources.
type neutronHeader struct {
	header
	Description string   `json:"description"`
	ProjectID   string   `json:"project_id"`
	TenantID    string   `json:"tenant_id"`
	Tags        []string `json:"tags"`
	Revision    int      `json:"revision_number"`
	Created     string   `json:"created_at"`
	Updated     string   `json:"updated_at"`
}

func (h *neutronHeader) standard() *neutronHeader { return h }

func routeNeutron(r router) {
	routeTagged(r, networkCollection())
	routeTagged(r, subnetCollection())
	routeTagged(r, portCollection())
	routeTagged(r, groupCollection())
	routeTagged(r, floatingCollection())
	ruleCollection().route(r)
	routeRouters(r)
	r.handle("GET /quotas/{id}", 200, neutronQuotas(false))
	r.handle("GET /quotas/{id}/details", 200, neutronQuotas(true))
	r.handle("GET /quotas/{id}/details.json", 200, neutronQuotas(true))
}

func (c *Cloud) initNeutron(h *neutronHeader) {
	h.ProjectID = operatorID
	if h.owner != nil {
		h.ProjectID = h.owner.id
	}
	h.TenantID, h.Tags, h.Revision = h.ProjectID, []string{}, 1
	h.Created = c.stamp(zonedSeconds)
	h.Updated = h.Created
}

// admit checks that the owner has room for one more of a kind, and fills in
// the standard attributes.
func (c *Cloud) admit(h *neutronHeader, quota string) error {
	h.cost = usage{quota: 1}
	c.initNeutron(h)
	return neutronQuota(h.owner, h.cost)
}

func neutronQuota(p *project, cost usage) error {
	if over := p.exceeded(cost); len(over) > 0 {
		return failAs(409, "OverQuota", "Quota exceeded for resources: ['%s'].", over[0])
	}
	return nil
}

func (h *neutronHeader) matches(q *call) bool {
	return matchesTags(h.Tags, q.query, slices.Contains)
}

func (h *neutronHeader) mayChange(q *call) error {
	if h.owner != q.project {
		return failAs(403, "PolicyNotAuthorized", "This request is disallowed by policy")
	}
	wanted, ok := strings.CutPrefix(q.request.Header.Get("If-Match"), "revision_number=")
	if ok && wanted != strconv.Itoa(h.Revision) {
		return failAs(412, "RevisionNumberConstraintFailed", "Constrained to %s, but current revision is %d", wanted, h.Revision)
	}
	return nil
}

func (h *neutronHeader) changed(q *call) { q.revise(h) }

func (c *Cloud) revise(h *neutronHeader) {
	h.Revision++
	h.Updated = c.stamp(zonedSeconds)
}

func badRequest(resource, reason string) error {
	return failAs(400, "BadRequest", "Bad %s request: %s.", resource, reason)
}

func forbiddenByPolicy(action, attribute string) error {
	return failAs(403, "PolicyNotAuthorized", "(rule:%s and rule:%[1]s:%s) is disallowed by policy", action, attribute)
}

func invalidOperation(reason string) error {
	return failAs(400, "InvalidInput", "Invalid input for operation: %s.", reason)
}

// routeTagged adds a collection and its tags, which need requests of their own.
func routeTagged[T any, R interface {
	*T
	editable
	standard() *neutronHeader
}](r router, k collection[T, R]) {
	k.route(r)
	retag := func(edit func(q *call, tags []string) ([]string, error)) handler {
		return on(k.table, func(q *call, item R) (any, error) {
			h := item.standard()
			if err := h.mayChange(q); err != nil {
				return nil, err
			}
			tags, err := edit(q, h.Tags)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(tags, func(tag string) bool { return tooLong(tag, 255) }) {
				return nil, invalidOperation("a tag exceeds maximum length of 255")
			}
			h.Tags = sortedSet(tags)
			q.revise(h)
			if q.out.status != 200 {
				return nil, nil
			}
			return object{"tags": h.Tags}, nil
		})
	}
	path := k.path + "/{id}/tags"
	r.handle("GET "+path, 200, on(k.table, func(_ *call, item R) (any, error) {
		return object{"tags": item.standard().Tags}, nil
	}))
	r.handle("PUT "+path, 200, retag(func(q *call, _ []string) (tags []string, err error) {
		err = q.decode("tags", &tags)
		return tags, err
	}))
	r.handle("DELETE "+path, 204, retag(func(*call, []string) ([]string, error) { return nil, nil }))
	r.handle("PUT "+path+"/{tag}", 201, retag(func(q *call, tags []string) ([]string, error) {
		return append(tags, q.param("tag")), nil
	}))
	r.handle("DELETE "+path+"/{tag}", 204, retag(func(q *call, tags []string) ([]string, error) {
		if !slices.Contains(tags, q.param("tag")) {
			return nil, failAs(404, "TagNotFound", "Tag %s could not be found.", q.param("tag"))
		}
		return without(tags, q.param("tag")), nil
	}))
}

func neutronQuotas(detailed bool) handler {
	return func(q *call) (any, error) {
		p := q.project
		if q.param("id") != p.id {
			return nil, failAs(403, "AdminRequired", "User does not have admin privileges: Only admin is authorized to access quotas for another tenant.")
		}
		quotas := object{}
		for _, name := range strings.Fields("network subnet subnetpool port router floatingip security_group security_group_rule") {
			quotas[name] = p.limit(name)
			if detailed {
				quotas[name] = usage{"limit": p.limit(name), "used": p.used[name], "reserved": 0}
			}
		}
		return object{"quota": quotas}, nil
	}
}
