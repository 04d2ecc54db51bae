// Package openstack runs clusters in an OpenStack project.
//
// It is one package, as its kinds read each other's listings. A file is named after the
// service that it uses: nova_, neutron_, cinder_, glance_, octavia_, designate_ or keystone_.
// What spans services has a plain name.
//
// Each kind of resource is one file and one line of the table in kind.go. neutron_subnet.go is
// the shortest example, and cinder_disk.go shows how one kind amends another's spec. The node is
// larger: nova_node.go makes it, nova_server.go observes it, and nova_drift.go and
// nova_resize.go change it.
package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// Options connect a provider to its surroundings.
type Options struct {
	// Env is where the credentials are looked for.
	Env clouds.Env
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
	// OnRequest, if set, is called after each request, concurrently. Status 0 means no reply.
	OnRequest func(service string, status int, took time.Duration)
}

// idleConnections per host is enough to keep those of all concurrent calls open.
const idleConnections = 64

type provider struct {
	site   *schema.OpenStackSite
	client *api.Client
	// network is nil when Options replaced it.
	network *http.Transport
	// lastKeys holds the large keys of the last observation, so that each is downloaded once.
	lastKeys atomic.Pointer[keysListing]
}

// New returns the provider of a site. It reads the credentials, but does not use the network.
func New(site *schema.Site, options Options) (providers.Provider, error) {
	if site.OpenStack == nil {
		return nil, fmt.Errorf("site %s is not an OpenStack site", site.Name)
	}
	load := func() (clouds.Cloud, error) {
		return clouds.Load(options.Env, site.OpenStack.Cloud, site.OpenStack.Region)
	}
	cloud, err := load()
	if err != nil {
		return nil, err
	}
	p := &provider{site: site.OpenStack}
	config := api.Config{
		Credentials: func() (gophercloud.AuthOptions, error) {
			cloud, err := load()
			return cloud.Auth, err
		},
		Source:    "the OS_* environment",
		Endpoint:  cloud.Endpoint,
		Project:   site.OpenStack.ProjectID,
		Transport: options.Transport,
		OnRequest: options.OnRequest,
		CA:        cloud.CACert,
	}
	if cloud.InFile {
		config.Source = fmt.Sprintf("cloud %q in clouds.yaml", cloud.Name)
	}
	if config.Transport == nil {
		p.network = http.DefaultTransport.(*http.Transport).Clone()
		p.network.TLSClientConfig = cloud.TLS
		p.network.MaxIdleConnsPerHost = idleConnections
		config.Transport = p.network
	}
	if name := site.OpenStack.IgnitionCloud; name != "" {
		reader := config
		reader.Source = fmt.Sprintf("cloud %q in clouds.yaml", name)
		reader.Credentials = func() (gophercloud.AuthOptions, error) {
			cloud, err := clouds.Load(options.Env, name, site.OpenStack.Region)
			return cloud.Auth, err
		}
		config.Reader = api.New(reader)
	}
	p.client = api.New(config)
	return p, nil
}

func (p *provider) Exists(ctx context.Context, object providers.Object) (bool, error) {
	kind, err := kindOf(object.Kind)
	if err != nil {
		return false, err
	}
	if own, ok := kind.(finder); ok {
		return own.exists(ctx, p.client, object)
	}
	if d, ok := described[object.Kind]; ok {
		text, _, err := d.read(ctx, p.client, kind.url(object))
		return stillMarks(text, object), err
	}
	_, found, err := api.Find[json.RawMessage](ctx, p.client, kind.url(object), "")
	return found, err
}

func (p *provider) Create(ctx context.Context, resource providers.Resource, needs providers.Needs) (providers.Object, error) {
	kind, err := kindOf(resource.Kind)
	if err != nil {
		return providers.Object{}, err
	}
	if err := creatable(resource, needs); err != nil {
		return providers.Object{}, err
	}
	object, err := kind.create(ctx, p.client, resource, needs)
	if err != nil {
		return providers.Object{}, err
	}
	if object.ID == "" {
		return providers.Object{}, fmt.Errorf("the cloud accepted %s but told no ID", resource.Key)
	}
	object.Key, object.Mark, object.Needs = resource.Key, resource.Mark, resource.Needs
	return object, nil
}

// creatable makes the checks that let each kind's create trust its spec and its needs.
func creatable(resource providers.Resource, needs providers.Needs) error {
	for _, reason := range []string{resource.Fault, resource.Blocked} {
		if reason != "" {
			return api.Refusal("%s", reason)
		}
	}
	if resource.Spec == nil || resource.Spec.Kind() != resource.Kind {
		return api.Refusal("%s has no spec", resource.Key)
	}
	for _, key := range resource.Needs {
		if needs[key].ID == "" {
			return api.Refusal("%s needs %s, which does not exist", resource.Key, key)
		}
	}
	if len(markText(resource)) > maxMark {
		return api.Refusal("the mark of %s is over %d characters: shorten the name of the fleet, cluster or set", resource.Key, maxMark)
	}
	return nil
}

func (p *provider) Update(ctx context.Context, object providers.Object, resource providers.Resource, changes []providers.Change, needs providers.Needs) error {
	kind, err := kindOf(object.Kind)
	if err != nil {
		return err
	}
	own, ok := kind.(updater)
	if !ok {
		return api.Refusal("a %s cannot be changed in place", object.Kind)
	}
	return own.update(ctx, p.client, update{object, resource, changes, needs})
}

func (p *provider) Delete(ctx context.Context, object providers.Object) (bool, error) {
	kind, err := kindOf(object.Kind)
	if err != nil {
		return false, err
	}
	if object.ID == "" {
		return false, api.Refusal("%s has no ID", object.Key)
	}
	if own, ok := kind.(deleter); ok {
		return own.delete(ctx, p.client, object)
	}
	_, err = p.client.Delete(ctx, kind.url(object))
	return err == nil, err
}

func (p *provider) Close() error {
	if p.network != nil {
		p.network.CloseIdleConnections()
	}
	return nil
}
