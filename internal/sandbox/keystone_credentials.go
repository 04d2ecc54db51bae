package sandbox

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// credential is an application credential.
type credential struct {
	header
	Description  nullable      `json:"description"`
	ProjectID    string        `json:"project_id"`
	UserID       string        `json:"user_id"`
	ExpiresAt    nullable      `json:"expires_at"`
	Unrestricted bool          `json:"unrestricted"`
	Roles        []reference   `json:"roles"`
	AccessRules  []*accessRule `json:"access_rules,omitempty"`
	Secret       string        `json:"secret,omitempty"` // only in the reply to its creation

	secret  string
	expires time.Time
}

func (*credential) kind() string { return "application-credential" }

func (*credential) notFound(id string) error {
	return fail(404, "Could not find Application Credential: %s.", id)
}

func routeCredentials(r router) {
	const path = "/users/{user}/application_credentials"
	in := func(c *Cloud) *table[*credential] { return &c.credentials }
	r.handle("GET "+path, 200, func(q *call) (any, error) {
		return listing[*credential]{key: "application_credentials", from: &q.credentials,
			match: func(cred *credential) bool { return matchesFields(cred, q.query) }}.serve(q)
	})
	r.handle("POST "+path, 201, createCredential)
	r.handle("GET "+path+"/{id}", 200, func(q *call) (any, error) {
		if cred := q.credentials.byID[q.param("id")]; cred != nil && cred.owner != q.project {
			return nil, notAuthorized("identity:get_application_credential")
		}
		cred, err := q.credentials.find(q.project, q.param("id"))
		return object{"application_credential": cred}, err
	})
	r.handle("DELETE "+path+"/{id}", 204, on(in, func(q *call, cred *credential) (any, error) {
		err := q.mayManageCredentials()
		if err == nil {
			q.credentials.remove(cred)
		}
		return nil, err
	}))
}

func (q *call) mayManageCredentials() error {
	if q.param("user") != q.project.userID {
		return fail(403, "Cannot create an application credential for another user.")
	}
	if cred := q.token.credential; cred != nil && !cred.Unrestricted {
		return notAuthorized("Using method 'application_credential' is not allowed for managing additional application credentials.")
	}
	return nil
}

func createCredential(q *call) (any, error) {
	cred := &credential{}
	if err := cmp.Or(q.mayManageCredentials(), q.decode("application_credential", cred)); err != nil {
		return nil, err
	}
	if _, err := q.credentials.named(q.project, cred.Name); err == nil {
		return nil, fail(409, "Conflict occurred attempting to store application_credential - Duplicate entry found with name %s.", cred.Name)
	}
	if cred.ExpiresAt != "" {
		var err error
		cred.expires, err = time.Parse(bareSeconds, strings.TrimSuffix(string(cred.ExpiresAt), "Z"))
		if err != nil || !cred.expires.After(q.now) {
			return nil, fail(400, "The 'expires_at' must not be before now. The server could not comply with the request.")
		}
		cred.ExpiresAt = nullable(cred.expires.Format(bareMicros))
	}
	held := q.token.roles()
	for i, role := range cred.Roles {
		if role.ID != "" && role.Name != "" {
			return nil, fail(400, "Invalid input for field 'roles/%d': it has too many properties", i)
		}
		at := slices.IndexFunc(held, func(r reference) bool { return r.ID == role.ID || r.Name == role.Name })
		if at < 0 {
			return nil, fail(400, "Invalid application credential: Cannot create an application credential with unassigned role")
		}
		cred.Roles[i] = held[at]
	}
	if len(cred.Roles) == 0 {
		cred.Roles = held
	}
	for i, rule := range cred.AccessRules {
		cred.AccessRules[i] = q.storeRule(rule)
	}
	cred.ID = keystoneID(uuid.NewString())
	q.own(&cred.header, q.project)
	cred.ProjectID, cred.UserID = q.project.id, q.project.userID
	cred.secret, cred.Secret = cmp.Or(cred.Secret, rand.Text()), ""
	q.credentials.add(cred)
	shown := *cred
	shown.Secret = cred.secret
	return object{"application_credential": shown}, nil
}

func (cred *credential) authenticate(t *token, secret string) error {
	if secret != cred.secret {
		return errUnauthorized
	}
	if !cred.expires.IsZero() && cred.expires.Before(t.expires) {
		t.expires = cred.expires
	}
	if !t.issued.Before(t.expires) {
		return errUnauthorized
	}
	t.user, t.credential = cred.owner, cred
	return nil
}
