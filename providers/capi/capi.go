// Package capi runs clusters through a Cluster API management cluster, with the Helm chart that
// Magnum uses. Cluster API makes and rolls the VMs, so the provider manages whole sets.
//
// A cluster is a namespace, which is also its record; an application credential; the Secret that
// holds it; and a release. Everything is read from the API server. Helm runs only
// to write, and to render a write that is due for its dry run.
package capi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

// Options connect a provider to its surroundings.
type Options struct {
	// Env is where the OpenStack credentials are looked for.
	Env clouds.Env
	// SecretsDir is the folder of a kubeconfig that the plan names as secret:NAME.
	SecretsDir string
	// Trusted lets a kubeconfig that the plan names run a command and name any file.
	Trusted bool
	// OnRequest, if set, is called after each request, concurrently. Status 0 means no reply.
	OnRequest func(service string, status int, took time.Duration)
}

const (
	kindCredential providers.Kind = "credential"
	kindSecret     providers.Kind = "secret"
	kindRelease    providers.Kind = "release"
)

// helmsAtOnce bounds the memory that a site's writes take.
const helmsAtOnce = 4

type provider struct {
	site    *schema.CAPISite
	options Options
	project *openstack.Project
	helms   chan struct{}
	// current is nil until the first observation, and after one that failed.
	current *connection
	// cachedInputs holds those of each revision that was last listed, by its Secret's UID.
	cachedInputs map[types.UID]*inputs
	// deleted holds the IDs of other users' credentials that Keystone no longer has.
	deleted map[string]bool

	// lastTrials holds each cluster's newest trial, and writing the clusters whose release is being written.
	lastTrials, writing sync.Map

	mu sync.Mutex
	// last is the last whole observation. Writes go where it was made.
	last *inventory
	// fresh holds the secrets of the credentials that no Secret has yet, by ID.
	fresh map[string]string
}

// New returns the provider of a site. It reads the OpenStack credentials, but does not use the network.
func New(site *schema.Site, options Options) (providers.Provider, error) {
	if site.CAPI == nil {
		return nil, fmt.Errorf("site %s is not a Cluster API site", site.Name)
	}
	project, err := openstack.NewProject(&site.CAPI.Project, openstack.Options{Env: options.Env, OnRequest: options.OnRequest})
	if err != nil {
		return nil, err
	}
	return &provider{site: site.CAPI, options: options, project: project, helms: make(chan struct{}, helmsAtOnce), fresh: map[string]string{}, deleted: map[string]bool{}}, nil
}

// A session makes the writes that follow from an observation.
type session struct {
	*provider
	*inventory
}

func (p *provider) session() session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return session{p, p.last}
}

func (p *provider) Exists(ctx context.Context, object providers.Object) (bool, error) {
	s := p.session()
	switch object.Kind {
	case kindCredential:
		// Another user's is no object, as it cannot be deleted from here.
		_, readable, err := p.project.FindCredential(ctx, object.ID)
		return readable, err
	case kindRelease:
		_, ours, err := s.findRelease(ctx, object.Parent, object.Name)
		return ours, err
	case kindSecret:
		return s.has(ctx, secrets, object)
	}
	return s.has(ctx, s.resources.machines, object)
}

func (s session) has(ctx context.Context, resource apiResource, object providers.Object) (bool, error) {
	stored, found, err := s.find(ctx, resource, object.Parent, object.Name)
	return found && string(stored.UID) == object.ID, err
}

func (p *provider) Create(ctx context.Context, resource providers.Resource, needs providers.Needs) (object providers.Object, err error) {
	if resource.Fault != "" {
		return object, refusal("%s", resource.Fault)
	}
	switch spec := resource.Spec.(type) {
	case credentialSpec:
		object, err = p.session().createCredential(ctx, resource.Mark.Cluster, spec)
	case secretSpec:
		object, err = p.session().createSecret(ctx, resource, spec, needs)
	case releaseSpec:
		object, err = p.session().install(ctx, resource.Name, spec)
	default:
		err = refusal("%s has no spec", resource.Key)
	}
	object.Key, object.Mark, object.Needs, object.Phase = resource.Key, resource.Mark, resource.Needs, providers.Ready
	return object, err
}

func (p *provider) Update(ctx context.Context, object providers.Object, resource providers.Resource, _ []providers.Change, needs providers.Needs) error {
	switch spec := resource.Spec.(type) {
	case secretSpec:
		return p.session().updateSecret(ctx, object, needs)
	case releaseSpec:
		return p.session().upgrade(ctx, object, spec)
	case replicasSpec:
		return p.session().grow(ctx, spec)
	}
	return refusal("a %s cannot be changed in place", object.Kind)
}

func (p *provider) Delete(ctx context.Context, object providers.Object) (gone bool, err error) {
	switch object.Kind {
	case kindRelease:
		return p.session().uninstall(ctx, object)
	case kindSecret:
		err = p.session().deleteSecret(ctx, object)
	case kindCredential:
		err = p.project.DeleteCredential(ctx, object.ID)
	default:
		err = refusal("Cluster API alone deletes a %s", object.Kind)
	}
	return err == nil, err
}

func (p *provider) Close() error {
	if p.current != nil {
		p.current.conn.Close()
	}
	return p.project.Close()
}

// refused is the error of a write that certainly had no effect.
type refused struct{ error }

func (refused) Is(target error) bool { return errors.Is(target, providers.ErrRefused) }

func refusal(format string, args ...any) error { return refused{fmt.Errorf(format, args...)} }
