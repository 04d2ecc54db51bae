package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// A Session is one token and its catalog. Nothing changes it.
type Session struct {
	// Project is the ID of the token's project.
	Project string
	// Place is the same for all sessions with this project and region, whichever interface they use.
	Place string
	// User is the ID of the token's user, Region that of Nova, and AuthURL is Keystone's public address.
	User, Region, AuthURL string
	// CA is that of the Config.
	CA []byte
	// Roles are the token's.
	Roles []Role
	// Restricted is true for a restricted application credential, and Trusted for a trust. Neither can make a credential.
	Restricted, Trusted bool
	// Rules, if there are any, name the only requests that the services take.
	Rules []AccessRule

	client       *gophercloud.ProviderClient
	endpoints    map[Service]string
	where        gophercloud.EndpointOpts
	publicGlance string
	expires      time.Time
}

// Lacks says that the catalog has no endpoint for a service. It is empty if there is one.
func (s *Session) Lacks(service Service) string {
	if _, found := s.endpoints[service]; found {
		return ""
	}
	text := fmt.Sprintf("the cloud has no %s endpoint for %s", s.where.Availability, service.Name)
	if s.where.Region != "" {
		text += fmt.Sprintf(" in region %q", s.where.Region)
	}
	return text
}

// Session returns the current session, and logs in if there is none.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	return c.renew(ctx, nil)
}

// renew replaces a session that the cloud has rejected, unless another caller has done so.
func (c *Client) renew(ctx context.Context, rejected *Session) (*Session, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, &requestError{text: ctx.Err().Error(), cause: ctx.Err(), refused: true}
	}
	if c.session != rejected {
		return c.session, nil
	}
	session, err := c.login(ctx)
	if err != nil {
		// The status is dropped: a 404 from Keystone must not pass for a missing object.
		return nil, &requestError{text: err.Error(), cause: ctx.Err(), refused: true}
	}
	if want := c.config.Project; want != "" && session.Project != want {
		return nil, Refusal("%s is for project %s, but the site's projectID is %s: correct one of them",
			c.config.Source, session.Project, want)
	}
	if rejected != nil && session.Project != rejected.Project {
		return nil, Refusal("%s is now for project %s, but was for %s: restore it, or restart planctl if that is meant",
			c.config.Source, session.Project, rejected.Project)
	}
	c.session = session
	return session, nil
}

func (c *Client) login(ctx context.Context) (*Session, error) {
	auth, err := c.config.Credentials()
	if err != nil {
		return nil, err
	}
	auth.AllowReauth = false // Do decides when to log in again
	client, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("auth_url is not a URL: correct %s", c.config.Source)
	}
	client.UserAgent.Prepend("planctl")
	client.HTTPClient = http.Client{
		Transport: meter{c},
		// A followed redirect would turn a write into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	err = retry(ctx, true, func() error {
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, serviceKey{}, Keystone), requestTimeout)
		defer cancel()
		if err := openstack.AuthenticateV3(ctx, client, &auth, gophercloud.EndpointOpts{}); err != nil {
			return explain(Keystone, auth.IdentityEndpoint, err, auth.Password, auth.ApplicationCredentialSecret, auth.TokenID, auth.Passcode)
		}
		return nil
	})
	switch {
	case auth.ApplicationCredentialSecret != "" && (Status(err) == http.StatusUnauthorized || Status(err) == http.StatusNotFound):
		return nil, fmt.Errorf("%s rejected the credentials: check that the application credential of %s still exists and has not expired, and auth_url",
			Keystone.Name, c.config.Source)
	case Status(err) == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s rejected the credentials: check the user, password and project of %s", Keystone.Name, c.config.Source)
	case err != nil && ctx.Err() == nil:
		return nil, fmt.Errorf("%w: check the network and %s", err, c.config.Source)
	case err != nil:
		return nil, err
	}
	return c.newSession(client)
}

func (c *Client) newSession(client *gophercloud.ProviderClient) (*Session, error) {
	token, ok := client.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
		ExtractUser() (*tokens.User, error)
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
		ExtractInto(any) error
	})
	if !ok {
		return nil, unexpected(Keystone)
	}
	project, projectErr := token.ExtractProject()
	catalog, catalogErr := token.ExtractServiceCatalog()
	var grant struct {
		Roles      []Role
		Expires    Time      `json:"expires_at"`
		Trust      *struct{} `json:"OS-TRUST:trust"`
		Credential struct {
			Restricted bool
			Rules      []AccessRule `json:"access_rules"`
		} `json:"application_credential"`
	}
	if errors.Join(projectErr, catalogErr, token.ExtractInto(&grant)) != nil {
		return nil, unexpected(Keystone)
	}
	if project == nil {
		return nil, fmt.Errorf("the token is for no project: name one in %s", c.config.Source)
	}
	where := c.config.Endpoint
	where.Availability = cmp.Or(where.Availability, gophercloud.AvailabilityPublic)
	session := &Session{
		Project: project.ID, CA: c.config.CA,
		Roles: grant.Roles, Restricted: grant.Credential.Restricted, Trusted: grant.Trust != nil, Rules: grant.Credential.Rules,
		client: client, endpoints: map[Service]string{}, where: where, expires: grant.Expires.Time,
	}
	for _, service := range services {
		regions := endpointsByRegion(catalog, service, where)
		if len(regions) > 1 && service != Keystone {
			return nil, fmt.Errorf("the cloud has several regions (%s): set the site's region",
				strings.Join(slices.Sorted(maps.Keys(regions)), ", "))
		}
		for region, endpoint := range regions {
			session.endpoints[service] = service.base(endpoint)
			if service == Nova {
				session.Region = region
			}
		}
	}
	compute := session.endpoints[Nova]
	where.Availability = gophercloud.AvailabilityPublic
	for _, endpoint := range endpointsByRegion(catalog, Nova, where) {
		compute = Nova.base(endpoint)
	}
	session.publicGlance = session.endpoints[Glance]
	for _, endpoint := range endpointsByRegion(catalog, Glance, where) {
		session.publicGlance = Glance.base(endpoint)
	}
	session.AuthURL = Keystone.base(client.IdentityEndpoint)
	if endpoint := endpointsByRegion(catalog, Keystone, where)[session.Region]; endpoint != "" {
		session.AuthURL = Keystone.base(endpoint)
	}
	if user, _ := token.ExtractUser(); user != nil {
		session.User = user.ID
	}
	session.Place = "project " + project.ID + " at " + compute
	return session, nil
}

// endpointsByRegion reads the catalog itself, as gophercloud takes the first of several
// regions, and that may be another one after the next login.
func endpointsByRegion(catalog *tokens.ServiceCatalog, service Service, where gophercloud.EndpointOpts) map[string]string {
	regions := map[string]string{}
	for _, name := range service.catalogTypes() {
		for _, entry := range catalog.Entries {
			for _, endpoint := range entry.Endpoints {
				region := cmp.Or(endpoint.RegionID, endpoint.Region)
				if entry.Type == name && endpoint.Interface == string(where.Availability) && cmp.Or(where.Region, region) == region {
					regions[region] = cmp.Or(regions[region], endpoint.URL)
				}
			}
		}
	}
	return regions
}
