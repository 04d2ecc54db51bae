package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
)

// A Token is one that planctl hands to a node. Revoking it ends no session of planctl's.
type Token struct {
	*Session
	Secret  string
	Expires time.Time
	// CredentialID is set if its credential was made for it.
	CredentialID string

	client *Client
}

// FreshToken logs in, apart from the client's session.
func (c *Client) FreshToken(ctx context.Context) (*Token, error) {
	session, err := c.login(ctx)
	if err != nil {
		return nil, err
	}
	return &Token{Session: session, Secret: session.client.Token(), Expires: session.expires, client: c}, nil
}

// IssueToken returns a token with all the rights of the client's own.
func (c *Client) IssueToken(ctx context.Context) (*Token, error) {
	own, err := c.Session(ctx)
	if err != nil {
		return nil, err
	}
	if auth, err := c.config.Credentials(); err == nil && auth.TokenID != "" && (auth.Scope == nil || *auth.Scope == gophercloud.AuthScope{}) {
		// Such a login hands back the operator's own token.
		return nil, Refusal("no token can be issued from another without a project: name one in %s", c.config.Source)
	}
	token, err := c.FreshToken(ctx)
	if err == nil && token.Project != own.Project {
		return nil, Refusal("%s is now for project %s, but was for %s", c.config.Source, token.Project, own.Project)
	}
	return token, err
}

// IssueTokenOf logs in with a credential that has just been made.
func (c *Client) IssueTokenOf(ctx context.Context, credential Credential) (*Token, error) {
	config := c.config
	config.Source = "the node"
	config.Credentials = func() (gophercloud.AuthOptions, error) {
		own, err := c.config.Credentials()
		return gophercloud.AuthOptions{
			IdentityEndpoint: own.IdentityEndpoint, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret,
		}, err
	}
	token, err := New(config).FreshToken(ctx)
	if err == nil {
		token.CredentialID = credential.ID
	}
	return token, err
}

// Download fetches an image's data with the token, and drops it.
func (t *Token) Download(ctx context.Context, imageID string) error {
	request := Request{Method: http.MethodGet, URL: Glance.At("images", imageID, "file")}
	return retry(ctx, true, func() error { return t.client.send(ctx, t.Session, request) })
}

// RevokeToken ends a token. One that has ended already is no error. The token vouches for
// the request itself, so that one user can revoke what another issued.
func (c *Client) RevokeToken(ctx context.Context, secret string) error {
	own, err := c.Session(ctx)
	if err != nil {
		return err
	}
	identity, err := openstack.NewIdentityV3(own.client, gophercloud.EndpointOpts{})
	if err != nil {
		return unexpected(Keystone)
	}
	bearer := &Session{
		client:    &gophercloud.ProviderClient{TokenID: secret, HTTPClient: own.client.HTTPClient, UserAgent: own.client.UserAgent},
		endpoints: map[Service]string{Keystone: Keystone.base(identity.Endpoint)},
	}
	request := Request{Method: http.MethodDelete, URL: Keystone.At("auth", "tokens"), Header: map[string]string{"X-Subject-Token": secret}}
	err = retry(ctx, true, func() error { return c.send(ctx, bearer, request) })
	if status := Status(err); status == http.StatusUnauthorized || status == http.StatusNotFound {
		return nil
	}
	return err
}

// PublicImageURL returns the address of an image's data, as a node reaches it.
func (s *Session) PublicImageURL(id string) string {
	return s.publicGlance + Glance.At("images", id, "file").String()
}

// ImagePaths returns each path under which Glance may see a request for an image's data. A proxy in
// front of it may or may not take away the endpoint's prefix.
func (s *Session) ImagePaths(id string) []string {
	var paths []string
	for _, base := range []string{Glance.base(""), s.publicGlance, s.endpoints[Glance]} {
		if at, err := url.Parse(base + Glance.At("images", id, "file").String()); err == nil && !slices.Contains(paths, at.Path) {
			paths = append(paths, at.Path)
		}
	}
	return paths
}
