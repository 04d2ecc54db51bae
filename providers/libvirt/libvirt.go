// Package libvirt is the provider for one storage pool of one KVM host.
//
// Each kind of resource has a file: network.go, address.go, dns.go, image.go, volume.go, keys.go
// and, for the VM, node.go and node_writes.go. Where libvirt needs several calls for one write, their
// order is such that what a crash leaves behind is listed, and the next run finishes or deletes it.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/images"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// Options are what the operator, and never a plan, decides.
type Options struct {
	// ImageDirs are the folders whose files a plan may name as images.
	ImageDirs []string
	// Progress, if set, is told how an image's transfer stands. It is called concurrently.
	Progress func(text string)

	// httpClient lets a test serve the images.
	httpClient *http.Client
}

type provider struct {
	name   string
	site   *schema.LibvirtSite
	client *rpc.Client
	agents *agents
	logs   *logConnection
	images *images.Library
	// lastKeys holds the large keys of the last observation.
	lastKeys atomic.Pointer[keptKeys]

	// imageLock lets one image be uploaded or deleted at a time, so that two clusters share one upload.
	imageLock chan struct{}
	// poolMu guards the making of the pool, and refreshed.
	poolMu    sync.Mutex
	refreshed time.Time
}

// New returns the provider of a site. It connects when it is first used.
func New(site *schema.Site, options Options) (providers.Provider, error) {
	if site.Libvirt.Lost {
		return lostHost{site.Name}, nil
	}
	client, err := rpc.New(site.Libvirt.URI)
	if err != nil {
		return nil, err
	}
	return &provider{
		name: site.Name, site: site.Libvirt, client: client, imageLock: make(chan struct{}, 1),
		agents: &agents{client: client.Another(), silent: map[virt.Domain]time.Time{}},
		logs:   &logConnection{client: client.Another()},
		images: &images.Library{Dirs: options.ImageDirs, HTTP: options.httpClient, Progress: options.Progress},
	}, nil
}

// A spec makes the writes for a resource.
type spec interface {
	providers.Spec
	create(ctx context.Context, p *provider, r providers.Resource, needs providers.Needs) (providers.Object, error)
	update(ctx context.Context, p *provider, o providers.Object, r providers.Resource, changes []providers.Change) error
}

// specOf returns false for a resource that is only kept.
func specOf(r providers.Resource) (spec, bool) {
	if keys, ok := r.Spec.(providers.KeysSpec); ok {
		return keysSpec{keys}, true
	}
	s, ok := r.Spec.(spec)
	return s, ok
}

// A kind finds and deletes objects by their IDs.
type kind struct {
	exists func(l *virt.Libvirt, o providers.Object) (bool, error)
	delete func(ctx context.Context, p *provider, o providers.Object) error
}

var kinds = map[providers.Kind]kind{
	kindNetwork:        {networkExists, deleteNetwork},
	kindAddress:        {addressExists, deleteAddress},
	kindDNS:            {apiNameExists, deleteAPIName},
	kindImage:          {volumeExists, deleteImage},
	kindVolume:         {partExists, deleteVolume},
	providers.KindKeys: {keysExist, deleteKeys},
	providers.KindNode: {nodeExists, deleteNode},
}

func (p *provider) Exists(ctx context.Context, object providers.Object) (found bool, err error) {
	err = p.client.Do(ctx, func(l *virt.Libvirt) error {
		found, err = kinds[object.Kind].exists(l, object)
		return rpc.UnlessAbsent(err)
	})
	return found, err
}

func (p *provider) Create(ctx context.Context, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	s, writable := specOf(r)
	if r.Fault != "" || r.Blocked != "" || !writable {
		return providers.Object{}, refusef("%s cannot be created: %s%s", r.Key, r.Fault, r.Blocked)
	}
	object, err := s.create(ctx, p, r, needs)
	if errors.Is(err, rpc.ErrUnreached) {
		err = refusal{err}
	}
	object.Key, object.Mark, object.Needs = r.Key, r.Mark, r.Needs
	return object, err
}

func (p *provider) Update(ctx context.Context, o providers.Object, r providers.Resource, changes []providers.Change, _ providers.Needs) error {
	s, writable := specOf(r)
	if !writable {
		return refusef("the plan no longer says how to make %s: retire the nodes that use it", r.Key)
	}
	return s.update(ctx, p, o, r, changes)
}

func (p *provider) Delete(ctx context.Context, object providers.Object) (bool, error) {
	err := kinds[object.Kind].delete(ctx, p, object)
	return err == nil, err
}

func (p *provider) Close() error {
	p.client.Close()
	p.agents.client.Close()
	p.logs.client.Close()
	return nil
}

// A refusal is the error of a write that has left nothing behind.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, providers.ErrRefused} }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// refusedIfAnswered is for the first call of a write: when libvirt says no, nothing has happened.
func refusedIfAnswered(err error) error {
	if rpc.Answered(err) {
		return refusal{err}
	}
	return err
}
