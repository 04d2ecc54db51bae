package api

import (
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
)

// A Role is one that a token or an application credential has in the project.
type Role struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// An AccessRule names one request that an application credential may make. Keystone stores it
// apart from the credential, and keeps it when that is deleted.
type AccessRule struct {
	ID      string `json:"id"`
	Service string `json:"service"`
	Method  string `json:"method"`
	Path    string `json:"path"`
}

// A Credential is an application credential of the user who is logged in. It cannot make others.
type Credential struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Without Roles it gets all of the user's, and without Rules it may make any request.
	Roles   []Role       `json:"roles"`
	Rules   []AccessRule `json:"access_rules"`
	Expires Time         `json:"expires_at"`
	// Secret is set only on one that has just been made.
	Secret string `json:"secret"`
}

// The collections of a user.
const (
	credentials = "application_credentials"
	accessRules = "access_rules"
)

func (c *Client) ofUser(ctx context.Context, segments ...string) (URL, error) {
	session, err := c.Session(ctx)
	if err != nil {
		return URL{}, err
	}
	return Keystone.At(append([]string{"users", session.User}, segments...)...), nil
}

func listOfUser[T any](ctx context.Context, c *Client, collection string) ([]T, error) {
	at, err := c.ofUser(ctx, collection)
	if err != nil {
		return nil, err
	}
	return List[T](ctx, c, at, collection)
}

func (c *Client) deleteOfUser(ctx context.Context, collection, id string) error {
	at, err := c.ofUser(ctx, collection, id)
	if err == nil {
		_, err = c.Delete(ctx, at)
	}
	return err
}

// Credentials lists the user's, in all projects. Keystone lists nobody those of another user.
func (c *Client) Credentials(ctx context.Context) ([]Credential, error) {
	return listOfUser[Credential](ctx, c, credentials)
}

// FindCredential asks for one by its ID. The status of the error is 403 for another user's.
func (c *Client) FindCredential(ctx context.Context, id string) (credential Credential, found bool, err error) {
	at, err := c.ofUser(ctx, credentials, id)
	if err != nil {
		return Credential{}, false, err
	}
	return Find[Credential](ctx, c, at, "application_credential")
}

// CreateCredential makes one in the project.
func (c *Client) CreateCredential(ctx context.Context, credential Credential) (Credential, error) {
	at, err := c.ofUser(ctx, credentials)
	if err != nil {
		return Credential{}, err
	}
	options := applicationcredentials.CreateOpts{Name: credential.Name, Description: credential.Description}
	if !credential.Expires.IsZero() {
		options.ExpiresAt = &credential.Expires.Time
	}
	for _, role := range credential.Roles {
		// Keystone refuses a role that has both an ID and a name.
		options.Roles = append(options.Roles, applicationcredentials.Role{ID: role.ID})
	}
	for _, rule := range credential.Rules {
		options.AccessRules = append(options.AccessRules,
			applicationcredentials.AccessRule{ID: rule.ID, Service: rule.Service, Method: rule.Method, Path: rule.Path})
	}
	return Create[Credential](ctx, c, at, "application_credential", options.ToApplicationCredentialCreateMap)
}

// DeleteCredential removes one, which ends its tokens. That it is absent is no error.
func (c *Client) DeleteCredential(ctx context.Context, id string) error {
	return c.deleteOfUser(ctx, credentials, id)
}

// AccessRules lists the user's.
func (c *Client) AccessRules(ctx context.Context) ([]AccessRule, error) {
	return listOfUser[AccessRule](ctx, c, accessRules)
}

// DeleteAccessRule removes one, unless a credential uses it. That it is absent is no error.
func (c *Client) DeleteAccessRule(ctx context.Context, id string) error {
	err := c.deleteOfUser(ctx, accessRules, id)
	if Status(err) == http.StatusForbidden {
		return nil
	}
	return err
}
