// Package providers is the contract between the planner and the places where VMs run.
//
// A Resource is something that a cluster should have. An Object is something that it
// has. Both go by a Key and carry a Mark. A provider lists objects, says which
// resources a cluster needs, and makes single writes. It decides nothing about
// quorum, rollouts, budgets or order.
package providers

import (
	"context"
	"errors"
	"time"

	"github.com/planctl/planctl/schema"
)

// A Provider is the connection to one site. Its methods are called concurrently, and
// any call may be the process's last. Errors never hold a secret. Observe has succeeded once
// before any other call but Close.
type Provider interface {
	// Observe lists the site in a number of requests that grows with pages only. It
	// writes nothing. If any listing fails it returns an error, never a part. Where a
	// listing can omit a VM without a sign, it asks by ID for those that a record names.
	Observe(ctx context.Context, scope Scope) (*Snapshot, error)

	// Exists asks for one object by its ID. It is called when a listing omits an object
	// that was there before or has just been created. One that has lost its mark does not
	// exist, so that a process which saw it before a release cannot delete it afterwards.
	Exists(ctx context.Context, object Object) (bool, error)

	// Create makes a resource with one write that also sets its mark, and does not wait
	// for it. It never repeats a request that may have taken effect. The object that it
	// returns has at least its key, ID, mark and phase, and whatever the resources that
	// need it will read. Any further write must be one that Update would make up for.
	Create(ctx context.Context, resource Resource, needs Needs) (Object, error)

	// Update makes one write towards the changes, or the next one of an Unfinished
	// object. Repeating it is harmless.
	Update(ctx context.Context, object Object, resource Resource, changes []Change, needs Needs) error

	// Delete removes an object by its ID; one that is absent is no error. It reports
	// whether the object is gone already. If not, a later listing will tell. For a disk that the
	// site will not delete, it may return ErrSetAside.
	Delete(ctx context.Context, object Object) (gone bool, err error)

	// ReadRecord returns one cluster's newest record, or nil if it has none. It costs a request or two.
	ReadRecord(ctx context.Context, fleet, cluster string) (*StoredRecord, error)

	// SwapRecord stores next if old is still the cluster's record, or if old is nil and
	// the cluster has none. Otherwise it returns ErrConflict. Of several racing calls
	// exactly one succeeds, and a call whose reply was lost finds out whether it did.
	SwapRecord(ctx context.Context, old *StoredRecord, next Record) (StoredRecord, error)

	// DeleteRecord removes a record whose lease the caller holds, or which holds only a pause, and all earlier copies.
	DeleteRecord(ctx context.Context, record StoredRecord) error

	// Close ends the connection.
	Close() error
}

var (
	// ErrRefused is wrapped by the error of a write that certainly had no effect.
	// Any other failed write may have happened.
	ErrRefused = errors.New("refused")
	// ErrConflict means that another writer changed the record first.
	ErrConflict = errors.New("another writer changed the record")
)

// A Scope says what an observation is for.
type Scope struct {
	Fleet string
	// Clusters are the plans that use the site, so that the provider can look up the
	// images and networks that they name. Objects of all the fleet's clusters are
	// listed, with or without a plan.
	Clusters []*schema.Cluster
	// Only names the clusters that will be shown or acted on. Empty means all. The others are
	// still planned, but may go without what is costly to find out.
	Only []string
	// Gone holds the IDs of VMs that need not be asked for, though a record names them.
	Gone map[string]bool
	// Quotas asks for Snapshot.Quotas, which may cost further requests.
	Quotas bool
}

// A Snapshot is one whole observation of a site. Nothing changes it afterwards.
type Snapshot struct {
	// Place identifies what was listed, so that two sites that name the same project and
	// region, or the same hypervisor, have the same Place.
	Place string
	// Project is the ID of the account that was listed, where the site has accounts.
	Project string
	// Now is the time by the site's clock, or zero where it tells none.
	Now time.Time
	// Objects are those that carry the fleet's mark.
	Objects []Object
	// Records holds the newest record of each of the fleet's clusters.
	Records []StoredRecord
	// Namesakes gives, by cluster, another fleet that has VMs of a cluster of that name.
	Namesakes map[string]string
	// Elsewhere gives, by cluster, a sign that the fleet has built it in another place.
	Elsewhere map[string]string
	// Free is what is left of each quota. One that is unlimited or unknown is left out.
	Free []Amount
	// Quotas holds those that have a limit and can be read, if the scope asks for them.
	Quotas []Quota
	// Warnings are for the operator, such as a quota that could not be read.
	Warnings []string
	Expander Expander
}

// A Quota is how much of one limit is in use, by the fleet or anything else.
type Quota struct {
	Name        string
	Used, Limit int
}

// An Expander is the pure half of a provider: it answers from its snapshot, with no I/O.
// It runs for every cluster on every pass, so it leaves costly work to Create.
type Expander interface {
	// Expand returns what a cluster and its nodes need on this site.
	Expand(request Request) Expansion

	// Drift returns how a VM differs from its set's machine. The effect of each change is
	// Resize or Recreate. It fails when there is a difference that could not be met, such
	// as a new image that does not exist.
	Drift(cluster *schema.Cluster, set *schema.NodeSet, vm Object) ([]Change, error)

	// SizeOf returns what a new node of a set would take. Given one of the set's VMs, it tells
	// what that would take once it is resized in place.
	SizeOf(cluster *schema.Cluster, set *schema.NodeSet, resized *Object) NodeSize
}

// A VolumeCatalog is an Expander that knows its site's volume types.
type VolumeCatalog interface {
	// VolumeTypes returns their names, in the site's order, if a plan in the scope has storage.
	VolumeTypes() []string
}

// A BootDataLimiter is an Expander whose site cannot deliver boot data of every size.
type BootDataLimiter interface {
	// RefusesBootData says why no node of a set can be given this many bytes, or nothing.
	RefusesBootData(set *schema.NodeSet, size int) string
}

// A Request asks what a cluster needs.
type Request struct {
	Fleet   string
	Cluster *schema.Cluster
	// Now is the time of planning, by which certificates in boot data expire. Expand reads no clock.
	Now time.Time
	// Intents has one entry for each node that should exist on this site. With an absent
	// cluster there are none, and Expand returns no resources.
	Intents []Intent
	// Lingering are the VMs whose set has left the plan and whose delete is held. They keep their traffic.
	Lingering []Object
	// Objects are the cluster's objects on this site.
	Objects []Object
	// Addresses are those in the cluster's record, if this site holds it.
	Addresses KnownAddresses
}

// An Intent is a node that should exist.
type Intent struct {
	Name string
	Set  *schema.NodeSet
	// Serves is true when the node should get traffic.
	Serves bool
	// Booted is true when its VM passes a check that it can pass only after it has read its boot data.
	Booted bool
	// Peers names the voters of a node that votes, itself included. Joins is true when they
	// run etcd already, and false when they start it together.
	Peers []string
	Joins bool
	// Join is set for a node that is to become a Node of a kubeadm cluster. Until its secrets and
	// addresses are known it has stand-ins of their size, and the planner holds the node's create.
	Join *Join
	// Assets is set for a node of a set with an Asset, once its config is known. Until then its boot
	// data has a stand-in that is delivered in the same way, and the planner holds its create.
	Assets *Assets
}

// Mark returns the mark of a cluster-wide resource.
func (r Request) Mark() Mark {
	return Mark{Fleet: r.Fleet, Cluster: r.Cluster.Name}
}

// NodeMark returns the mark of a resource that comes and goes with a node.
func (r Request) NodeMark(node Intent) Mark {
	return Mark{Fleet: r.Fleet, Cluster: r.Cluster.Name, Set: node.Set.Name, Node: node.Name}
}

// An Expansion is what a cluster needs. Objects that it leaves out are deleted, so a
// resource that cannot be worked out is returned with a Fault, never dropped.
type Expansion struct {
	// Resources holds one of KindNode for each intent, named as the node.
	Resources []Resource
	// Notes tell of things that are no drift, such as a foreign VM with a node's name.
	Notes []string
	// Unchecked says what could not be compared with the plan, and why.
	Unchecked []string
	// Obstacles name foreign things that would block an absent cluster's teardown.
	Obstacles []string
	// Endpoints tell the operator how the cluster is reached, for status.
	Endpoints []Endpoint
	Route     Route
	// API is set on the site of a cluster that has keys, once its endpoint has all the addresses that it is to have.
	// It stays unknown where the plan leaves the endpoint and its address to the user.
	API API
	// Addresses are those of the request as they are now, without any that the plan has no use for.
	Addresses KnownAddresses
}

// An Endpoint is one fact about reaching a cluster, such as a DNS record to create.
type Endpoint struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

// IsDNSRecord reports whether it is one for a person to make. OpenStack and libvirt each have their word for that.
func (e Endpoint) IsDNSRecord() bool { return e.Kind == "DNS record" || e.Kind == "dns" }
