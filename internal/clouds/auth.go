package clouds

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// auth returns only the fields of the chosen method, as gophercloud refuses any that are left over.
func (c entry) auth(region string) (gophercloud.AuthOptions, error) {
	s := c.settings
	if err := c.require("auth_url"); err != nil {
		return gophercloud.AuthOptions{}, err
	}
	endpoint := strings.ReplaceAll(strings.TrimSpace(s.text("auth_url")), "{region_name}", region)
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return gophercloud.AuthOptions{}, fmt.Errorf("%s: auth_url must look like https://keystone.example.com:5000/v3", s["auth_url"].at)
	}
	opts := gophercloud.AuthOptions{IdentityEndpoint: endpoint}
	var err error
	switch c.method() {
	case "password", "multifactor":
		opts.Password, opts.Passcode = s.text("password"), s.text("passcode")
		opts.AllowReauth = opts.Passcode == ""
		err = cmp.Or(c.user(&opts), c.require("password"))
		c.scope(&opts)
	case "token":
		opts.TokenID = s.text("token")
		err = c.require("token")
		c.scope(&opts)
	case "applicationcredential":
		opts.AllowReauth = true
		opts.ApplicationCredentialSecret = s.text("application_credential_secret")
		err = cmp.Or(c.require("application_credential_id", "application_credential_name"), c.require("application_credential_secret"))
		opts.ApplicationCredentialID = s.text("application_credential_id")
		if opts.ApplicationCredentialID == "" {
			opts.ApplicationCredentialName = s.text("application_credential_name")
			err = cmp.Or(err, c.user(&opts))
		}
	default:
		err = fmt.Errorf(`%s: auth_type must be password, token or v3applicationcredential; for single sign-on, make a credential with "openstack application credential create"`, s["auth_type"].at)
	}
	return opts, err
}

// method is auth_type without its version, or else what the credentials imply.
func (c entry) method() string {
	s := c.settings
	switch written := strings.ToLower(s.text("auth_type")); {
	case written != "":
		return strings.TrimPrefix(strings.TrimPrefix(written, "v3"), "v2")
	case s.text("application_credential_id") != "" || s.text("application_credential_name") != "":
		return "applicationcredential"
	case s.text("token") != "" && s.text("password") == "":
		return "token"
	}
	return "password"
}

func (c entry) user(opts *gophercloud.AuthOptions) error {
	opts.UserID = c.settings.text("user_id")
	if opts.UserID == "" {
		opts.Username = c.settings.text("username")
		opts.DomainID, opts.DomainName = c.domain("user_domain")
	}
	return c.require("username", "user_id")
}

// scope is always stated, or gophercloud would look for the project in the user's domain.
// The tenant fields serve Keystone v2.
func (c entry) scope(opts *gophercloud.AuthOptions) {
	s := c.settings
	scope := &gophercloud.AuthScope{}
	switch {
	case s.text("trust_id") != "":
		scope.TrustID = s.text("trust_id")
	case s.text("project_id") != "":
		scope.ProjectID = s.text("project_id")
	case s.text("project_name") != "":
		scope.ProjectName = s.text("project_name")
		scope.DomainID, scope.DomainName = c.domain("project_domain")
	case s.text("system_scope") != "":
		scope.System = true
	case s.text("domain_id") != "" || s.text("domain_name") != "":
		scope.DomainID, scope.DomainName = c.domain("domain")
	}
	opts.Scope, opts.TenantID, opts.TenantName = scope, scope.ProjectID, scope.ProjectName
}

// domain returns either an ID or a name. The user's domain never stands in for the project's.
func (c entry) domain(own string) (id, name string) {
	for _, prefix := range []string{own, "domain", "default_domain"} {
		if id := c.settings.text(prefix + "_id"); id != "" {
			return id, ""
		}
		if name := c.settings.text(prefix + "_name"); name != "" {
			return "", name
		}
	}
	return cmp.Or(c.settings.text("default_domain"), "default"), ""
}
