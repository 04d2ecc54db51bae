package openstack

import (
	"context"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// kinds is in the order of expansion: a kind can amend the resources of those above it.
var kinds = []kind{
	networkKind{},
	subnetKind{},
	routerKind{},
	interfaceKind{},
	portKind{},
	securityGroupKind{},
	floatingIPKind{},
	attachmentKind{},
	nodeKind{},
	backendsKind{},
	serverGroupKind{},
	volumeKind{},
	ignitionKind{},
	balancerKind{},
	dnsRecordKind{},
	staleRecordKind{},
	keysKind{},
}

// A kind is one sort of resource. It has no state: what it has seen is in its listing.
type kind interface {
	name() providers.Kind
	// usedBy reports whether a plan calls for the kind. One that neither a plan nor a
	// record calls for is not listed, and then takes no part in expansion. One that
	// an empty plan calls for is always listed.
	usedBy(cluster *schema.Cluster) bool
	// list reads the kind in bulk, while the other kinds do the same.
	list(ctx context.Context, obs *observer) (listing, error)
	// create makes the one write. The spec is of the kind's type, and all needs are there.
	// The caller fills in the object's key, mark and needs.
	create(ctx context.Context, c *api.Client, resource providers.Resource, needs providers.Needs) (providers.Object, error)
	// url is where an object is read and deleted.
	url(object providers.Object) api.URL
}

// A listing is what one observation saw of a kind, foreign things included.
// Other kinds reach it through listingOf.
type listing interface {
	// objects returns those that carry the fleet's mark. All listings are complete by then.
	objects(inv *inventory) []observed
	// expand adds the kind's resources for one cluster, and amends those of other kinds.
	// It is not called for an absent cluster.
	expand(x *expansion)
}

// What a kind may do besides.
type (
	// An updater can change an object in place.
	updater interface {
		update(ctx context.Context, c *api.Client, u update) error
	}
	// A deleter takes more than a DELETE of the object's URL, or is not done when that returns.
	deleter interface {
		delete(ctx context.Context, c *api.Client, object providers.Object) (gone bool, err error)
	}
	// A finder takes more than a GET of the object's URL to tell whether it exists.
	finder interface {
		exists(ctx context.Context, c *api.Client, object providers.Object) (bool, error)
	}
)

// What a listing may do besides.
type (
	// A confirmer reads by ID what other listings name and its own lacks. Confirmers run
	// one at a time, from the bottom of the table up.
	confirmer interface {
		confirm(ctx context.Context, obs *observer) error
	}
	// A preparer reads, through spawn, what only a create has to know. It is given a sample
	// of the resources that are missing on the site, which is empty when all are at rest.
	preparer interface {
		prepare(ctx context.Context, obs *observer, missing []providers.Resource)
	}
	// An obstructer names the foreign things that would block a cluster's teardown.
	obstructer interface {
		obstacles(x *expansion) []string
	}
)

// An update holds the arguments of Provider.Update.
type update struct {
	object   providers.Object
	resource providers.Resource
	changes  []providers.Change
	needs    providers.Needs
}

// An observed object names its ties by ID. Those between objects of one cluster become Needs.
type observed struct {
	providers.Object
	// uses must outlast this object, and this object must outlast usedBy.
	uses, usedBy []string
}

// always is embedded by the kinds that every cluster calls for.
type always struct{}

func (always) usedBy(*schema.Cluster) bool { return true }

func kindOf(name providers.Kind) (kind, error) {
	for _, kind := range kinds {
		if kind.name() == name {
			return kind, nil
		}
	}
	return nil, api.Refusal("OpenStack has no kind %q", name)
}
