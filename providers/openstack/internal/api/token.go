package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// A Token is a credential for the whole project that planctl hands to a node.
type Token struct {
	Secret  string
	Expires time.Time
}

// IssueToken logs in once more, for a token that can be revoked without ending any session.
func (c *Client) IssueToken(ctx context.Context) (Token, error) {
	own, err := c.Session(ctx)
	if err != nil {
		return Token{}, err
	}
	if auth, err := c.config.Credentials(); err == nil && auth.TokenID != "" && (auth.Scope == nil || *auth.Scope == gophercloud.AuthScope{}) {
		// Such a login hands back the operator's own token.
		return Token{}, Refusal("no token can be issued from another without a project: name one in %s", c.config.Source)
	}
	session, err := c.login(ctx)
	if err != nil {
		return Token{}, err
	}
	if session.Project != own.Project {
		return Token{}, Refusal("%s is now for project %s, but was for %s", c.config.Source, session.Project, own.Project)
	}
	result, ok := session.client.GetAuthResult().(tokens.CreateResult)
	if !ok {
		return Token{}, unexpected(Keystone)
	}
	token, err := result.ExtractToken()
	if err != nil {
		return Token{}, unexpected(Keystone)
	}
	return Token{Secret: session.client.Token(), Expires: token.ExpiresAt}, nil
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
	err = persist(ctx, true, func() error { return c.send(ctx, bearer, request) })
	if status := Status(err); status == http.StatusUnauthorized || status == http.StatusNotFound {
		return nil
	}
	return err
}

// PublicImageURL returns the address of an image's data, as a node reaches it.
func (s *Session) PublicImageURL(id string) string {
	return s.publicGlance + Glance.At("images", id, "file").String()
}
