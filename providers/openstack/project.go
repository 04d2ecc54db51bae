package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A Project serves a provider that has something else build on OpenStack: it looks up what
// plans name, and keeps application credentials.
type Project struct {
	provider *provider
	env      clouds.Env
}

// NewProject reads the credentials, but does not use the network.
func NewProject(site *schema.OpenStackSite, options Options) (*Project, error) {
	p, err := New(&schema.Site{OpenStack: site}, options)
	if err != nil {
		return nil, err
	}
	return &Project{p.(*provider), options.Env}, nil
}

// An Account says who is logged in, and how another program would reach the same cloud.
type Account struct {
	Project, User, Region, AuthURL string
	// Roles are the login's.
	Roles []Role
	// CA is nil where the system's certificates are trusted.
	CA       []byte
	Insecure bool
}

// Account logs in, if that has not been done.
func (p *Project) Account(ctx context.Context) (Account, error) {
	s, err := p.provider.client.Session(ctx)
	if err != nil {
		return Account{}, err
	}
	cloud, err := clouds.Load(p.env, p.provider.site.Cloud, p.provider.site.Region)
	if err != nil {
		return Account{}, err
	}
	return Account{Project: s.Project, User: s.User, Region: s.Region, AuthURL: s.AuthURL, Roles: s.Roles, CA: cloud.CACert, Insecure: cloud.TLS.InsecureSkipVerify}, nil
}

// A Catalog answers from one reading of the project, with no I/O. A fault is a sentence for a Resource.
type Catalog struct {
	*inventory
	networks networkListing
	zones    zones
	Warnings []string
}

// Catalog reads the images, flavors, zones, networks and volume types that the plans could name.
func (p *Project) Catalog(ctx context.Context, plans []*schema.Cluster) (*Catalog, error) {
	session, err := p.provider.client.Session(ctx)
	if err != nil {
		return nil, err
	}
	plans = slices.DeleteFunc(slices.Clone(plans), func(c *schema.Cluster) bool { return c.Absent })
	obs := &observer{inventory: newInventory("", p.provider.site, session), client: p.provider.client, plans: plans}
	c := &Catalog{inventory: obs.inventory}
	if len(plans) == 0 {
		return c, nil
	}
	obs.group, ctx = errgroup.WithContext(ctx)
	obs.spawn(func() error { return obs.listFlavors(ctx) })
	obs.spawn(func() error { return obs.listImages(ctx) })
	obs.spawn(func() error { return obs.listVolumeTypes(ctx) })
	obs.spawn(func() error { return c.zones.read(ctx, obs, api.Nova) })
	obs.spawn(func() (err error) {
		c.networks.byID, err = listTable[network](ctx, obs.client, api.Neutron.At("networks"), "networks")
		return err
	})
	err = obs.group.Wait()
	c.Warnings = obs.warnings
	return c, err
}

// A Choice is what a plan's machine means in the project.
type Choice struct {
	ImageID, Flavor string
	// KubeVersion is the image's property kube_version.
	KubeVersion string
}

// Machine picks the image and the flavor, by the rules of an OpenStack site.
func (c *Catalog) Machine(plan schema.Machine) (choice Choice, fault string) {
	m := c.resolve(plan)
	return Choice{m.image.ID, m.flavor.Name, m.image.KubeVersion}, cmp.Or(m.fault(), c.zones.fault("zone", plan.Zones))
}

// Network returns the ID of a network that has a subnet.
func (c *Catalog) Network(name string) (id, fault string) {
	n, fault := c.networks.named(name)
	return n.ID, fault
}

// ExternalNetwork returns the ID of an external network.
func (c *Catalog) ExternalNetwork(name string) (id, fault string) {
	n, fault := c.networks.external(name)
	return n.ID, fault
}

// A Credential is an application credential of the account's user.
type Credential = api.Credential

// A Role is one in the project.
type Role = api.Role

// Credentials lists them. Keystone shows nobody those of another user.
func (p *Project) Credentials(ctx context.Context) ([]Credential, error) {
	return p.provider.client.Credentials(ctx)
}

// FindCredential asks for one by its ID. Of another user's, Keystone tells only that it exists.
func (p *Project) FindCredential(ctx context.Context, id string) (exists, readable bool, err error) {
	_, exists, err = p.provider.client.FindCredential(ctx, id)
	if api.Status(err) == http.StatusForbidden {
		return true, false, nil
	}
	return exists, exists, err
}

// CreateCredential makes one in the project. It cannot make others.
func (p *Project) CreateCredential(ctx context.Context, credential Credential) (Credential, error) {
	credential, err := p.provider.client.CreateCredential(ctx, credential)
	return credential, explainRestriction(err)
}

// DeleteCredential removes one. That it is absent is no error.
func (p *Project) DeleteCredential(ctx context.Context, id string) error {
	return explainRestriction(p.provider.client.DeleteCredential(ctx, id))
}

func explainRestriction(err error) error {
	if api.Status(err) == http.StatusForbidden && strings.Contains(err.Error(), "application_credential") {
		return fmt.Errorf("%w; log in with a password, or with an application credential that is unrestricted", err)
	}
	return err
}

// Close ends the connection.
func (p *Project) Close() error { return p.provider.Close() }
