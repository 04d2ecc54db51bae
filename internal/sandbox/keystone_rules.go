package sandbox

import (
	"regexp"
	"slices"
	"strings"
)

// accessRule names a request that an application credential may make. It outlives the credential.
type accessRule struct {
	header
	Service string `json:"service"`
	Method  string `json:"method"`
	Path    string `json:"path"`
}

func (*accessRule) kind() string             { return "access-rule" }
func (*accessRule) notFound(id string) error { return fail(404, "Could not find Access Rule: %s.", id) }

func routeAccessRules(r router) {
	const path = "/users/{user}/access_rules"
	in := func(c *Cloud) *table[*accessRule] { return &c.accessRules }
	r.handle("GET "+path, 200, func(q *call) (any, error) {
		return listing[*accessRule]{key: "access_rules", from: &q.accessRules}.serve(q)
	})
	r.handle("DELETE "+path+"/{id}", 204, on(in, func(q *call, rule *accessRule) (any, error) {
		for cred := range q.credentials.all() {
			if slices.Contains(cred.AccessRules, rule) {
				return nil, fail(403, "May not delete access rule in use")
			}
		}
		q.accessRules.remove(rule)
		return nil, nil
	}))
}

// storeRule returns the user's rule with that ID or content, and adds one if there is none.
func (q *call) storeRule(rule *accessRule) *accessRule {
	for old := range q.accessRules.all() {
		if old.owner == q.project && (old.ID == rule.ID || old.Service == rule.Service && old.Method == rule.Method && old.Path == rule.Path) {
			return old
		}
	}
	q.own(&rule.header, q.project)
	q.accessRules.add(rule)
	return rule
}

// hasRules also tells which tokens Keystone will not validate for a caller who shows no support for
// rules. So such a token cannot be revoked, or traded for another.
func (t *token) hasRules() bool { return t.credential != nil && len(t.credential.AccessRules) > 0 }

// passesRules is the check of Keystone's middleware. Keystone itself does not act on it.
func (q *call) passesRules() bool {
	if !q.token.hasRules() || q.service == Identity {
		return true
	}
	service := q.service
	if service == Volume {
		service = "volumev3"
	}
	return !q.opts.Quirks.NoAccessRules && slices.ContainsFunc(q.token.credential.AccessRules, func(rule *accessRule) bool {
		return rule.Service == service && rule.Method == q.request.Method && rule.matches(strings.TrimPrefix(q.request.URL.Path, "/"+q.service))
	})
}

func (r *accessRule) matches(path string) bool {
	pattern := strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]+").Replace(regexp.QuoteMeta(r.Path))
	return regexp.MustCompile("^" + pattern + "$").MatchString(path)
}
