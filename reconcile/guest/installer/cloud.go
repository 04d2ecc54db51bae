package installer

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gophercloud/gophercloud/v2"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/schema"
)

// defaultCloud is the entry that the installer reads if the install-config names none.
const defaultCloud = "openstack"

// networkVariables are passed on to an installer that has a cloud to reach.
var networkVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// loadCloud returns the credentials that the operator has set aside for a cluster, under whichever name the install-config has.
// Whoever can push can read them from a node, so they are never planctl's own, and a plan cannot choose others.
func loadCloud(env clouds.Env, cluster string, site *schema.OpenStackSite, name string) (*clouds.Cloud, error) {
	entry := "planctl-cluster-" + cluster
	cloud, err := clouds.Load(env, entry, site.Region)
	if err == nil && !cloud.Auth.AllowReauth {
		err = errors.New("a token or a passcode would soon expire")
	}
	if err != nil {
		return nil, fmt.Errorf("on the platform openstack the cluster keeps credentials of its own: give clouds.yaml an entry %s, with an application credential for the site's project (%w)", entry, err)
	}
	cloud.Name = cmp.Or(name, defaultCloud)
	return &cloud, nil
}

// A cloudEntry is one cloud of a clouds.yaml.
type cloudEntry struct {
	Auth       cloudAuth `json:"auth"`
	AuthType   string    `json:"auth_type,omitempty"`
	APIVersion string    `json:"identity_api_version"`
	Region     string    `json:"region_name,omitempty"`
	Interface  string    `json:"interface,omitempty"`
	Verify     bool      `json:"verify"`
	CACert     string    `json:"cacert,omitempty"`
	Cert       string    `json:"cert,omitempty"`
	Key        string    `json:"key,omitempty"`
}

type cloudAuth struct {
	URL               string `json:"auth_url"`
	Username          string `json:"username,omitempty"`
	UserID            string `json:"user_id,omitempty"`
	UserDomainID      string `json:"user_domain_id,omitempty"`
	UserDomainName    string `json:"user_domain_name,omitempty"`
	Password          string `json:"password,omitempty"`
	CredentialID      string `json:"application_credential_id,omitempty"`
	CredentialName    string `json:"application_credential_name,omitempty"`
	CredentialSecret  string `json:"application_credential_secret,omitempty"`
	ProjectID         string `json:"project_id,omitempty"`
	ProjectName       string `json:"project_name,omitempty"`
	ProjectDomainID   string `json:"project_domain_id,omitempty"`
	ProjectDomainName string `json:"project_domain_name,omitempty"`
	TrustID           string `json:"trust_id,omitempty"`
}

func entryOf(cloud *clouds.Cloud) cloudEntry {
	auth, scope := cloud.Auth, cmp.Or(cloud.Auth.Scope, &gophercloud.AuthScope{})
	entry := cloudEntry{
		APIVersion: "3", Region: cloud.Endpoint.Region, Interface: string(cloud.Endpoint.Availability), Verify: !cloud.TLS.InsecureSkipVerify,
		Auth: cloudAuth{
			URL: auth.IdentityEndpoint, Username: auth.Username, UserID: auth.UserID, UserDomainID: auth.DomainID, UserDomainName: auth.DomainName, Password: auth.Password,
			CredentialID: auth.ApplicationCredentialID, CredentialName: auth.ApplicationCredentialName, CredentialSecret: auth.ApplicationCredentialSecret,
			ProjectID: scope.ProjectID, ProjectName: scope.ProjectName, ProjectDomainID: scope.DomainID, ProjectDomainName: scope.DomainName, TrustID: scope.TrustID,
		},
	}
	if auth.ApplicationCredentialSecret != "" {
		entry.AuthType = "v3applicationcredential"
	}
	return entry
}

// writeCloud writes a clouds.yaml with one entry, and the files that this names. The installer looks
// in its working folder first, and there an empty secure.yaml hides the user's and the system's.
func writeCloud(dir string, cloud *clouds.Cloud) error {
	entry, files := entryOf(cloud), map[string][]byte{"secure.yaml": []byte("{}\n")}
	add := func(name string, content []byte) string {
		files[name] = append(files[name], content...)
		return filepath.Join(dir, name)
	}
	if len(cloud.CACert) > 0 {
		entry.CACert = add("cacert.pem", cloud.CACert)
	}
	for _, pair := range cloud.TLS.Certificates {
		key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		if err != nil {
			return fmt.Errorf("the key of the cloud's client certificate: %w", err)
		}
		entry.Key = add("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
		for _, certificate := range pair.Certificate {
			entry.Cert = add("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
		}
	}
	text, err := yaml.Marshal(map[string]map[string]cloudEntry{"clouds": {cloud.Name: entry}})
	add("clouds.yaml", text)
	for name, content := range files {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}

// networkEnvironment returns those of networkVariables that are set.
func networkEnvironment() (env []string) {
	for _, name := range networkVariables {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
