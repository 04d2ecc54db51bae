package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A View is all that is known of one cluster at one moment.
type View struct {
	Fleet *schema.Fleet
	Name  string
	// Cluster is nil for an orphan.
	Cluster *schema.Cluster
	// Now is the time by the clock of the cluster's site.
	Now time.Time
	// Sites holds each site that the plan uses or that shows the cluster.
	Sites  []SiteView
	Source Source
	// Formerly says how the plans or its site show that the cluster was elsewhere before.
	// It is told only of a cluster that no site shows.
	Formerly string
	Guest    GuestState
	// AgeKey opens a kubeadm cluster's keys. It is nil if none was given.
	AgeKey *secrets.Key
	// Forecast is true for a view that is made up from plans. Keys and addresses are then taken to be in order.
	Forecast bool
}

// A SiteView is what one site shows of a cluster.
type SiteView struct {
	Name  string
	Place string
	// Down is true when the site does not answer. Then what it holds is unknown.
	Down bool
	// Former is true for a site that the plans no longer have. Nothing is written there.
	Former bool
	// Namesake is another fleet that has a cluster of this name there.
	Namesake string
	// Objects may include one without an ID: a create that had no answer and may yet show.
	Objects  []providers.Object
	Record   *providers.StoredRecord
	Expander providers.Expander
}

// SiteViewOf returns what a snapshot shows of one cluster, for a command that looks only once.
func SiteViewOf(site, cluster string, snapshot *providers.Snapshot) SiteView {
	view := SiteView{Name: site, Place: snapshot.Place, Expander: snapshot.Expander, Objects: providers.ByCluster(snapshot.Objects)[cluster]}
	if i := slices.IndexFunc(snapshot.Records, func(r providers.StoredRecord) bool { return r.Cluster == cluster }); i >= 0 {
		view.Record = &snapshot.Records[i]
	}
	return view
}

// GuestState is what was observed within the VMs.
type GuestState struct {
	// Health holds the result of each readiness check, by VM ID. One that is missing is unknown.
	Health map[string]Health
	// BootstrapDone is true when the cluster itself says that bootstrap may go.
	BootstrapDone bool
	// Etcd is nil when the cluster has no way to change its membership.
	Etcd *Etcd
	// Joins holds, by VM ID, how far each VM of a kubeadm cluster has got.
	Joins map[string]Join
	// Collected are such a cluster's keys with the CAs of its first ctlplane, until those are sealed.
	Collected *clusterkeys.Keys
	// Workloads holds, by VM ID, what runs on each VM that has to be cleared before it goes down.
	Workloads map[string]Workload
	// Actions are those within the cluster that no node's decision bears on, such as approving
	// a certificate. A node without a VM is not created while one of them names it.
	Actions []Action
	// Notes tell of things that are no drift, and Errors of faults that a person has to fix.
	// Neither holds anything.
	Notes, Errors []string
	// Unchecked says what could not be compared with the plan, and why.
	Unchecked []string
	// CredentialsExpire is when the way into the cluster stops working, or zero if unknown.
	CredentialsExpire time.Time
}

// A Workload is what a VM runs for its cluster.
type Workload struct {
	// Drain holds what is left to do before the VM may go down, such as a cordon and evictions.
	// Where that cannot be told, it is one held Report.
	Drain []Action
	// Uncordon undoes what Drain has done, for a node that stays after all or has been resized.
	// It is empty until the drain has begun.
	Uncordon []Action
}

// Health is the answer of a node's readiness check.
type Health struct {
	Ready  bool
	Detail string
	// Since is when the check was first seen to give this answer.
	Since time.Time
}

// Etcd is the membership as etcd tells it.
type Etcd struct {
	Members []Member
	// Err is why the members could not be read.
	Err error
	// SelfManaged is true when the cluster itself adds and promotes a member for any voter that runs without one.
	SelfManaged bool
	// NodesJoin is true when a new voter adds and promotes its own member, once.
	NodesJoin bool
	// Since is when Sound was first seen to give its answer, once quorum has formed.
	Since time.Time
	// Settling says what the cluster still has to do about the last change, if anything.
	Settling string
}

// A Member is one member of etcd.
type Member struct {
	// Node is the name of its node, or etcd's own name for it if it has none.
	Node    string
	Learner bool
	// Healthy is true for a voter that answers, and for a learner that has caught up.
	Healthy bool
	// Stray is told only of a self-managed etcd. It is true for a learner that does not answer, and
	// for which the cluster knows no machine.
	Stray bool
}

// known reports whether the members could be read. Like member, it takes a nil Etcd.
func (e *Etcd) known() bool { return e != nil && e.Err == nil }

// Sound reports whether the members are known, and all voters among them healthy.
func (e *Etcd) Sound() bool {
	return e.known() && !slices.ContainsFunc(e.Members, func(m Member) bool { return !m.Healthy && !m.Learner })
}

func (e *Etcd) member(node string) (member Member, found bool) {
	if e == nil {
		return Member{}, false
	}
	for _, m := range e.Members {
		if m.Node == node {
			return m, true
		}
	}
	return Member{}, false
}

// Home returns the site that holds the cluster's record, or that would.
func (v View) Home() SiteView {
	var home SiteView
	for _, site := range v.Sites {
		if v.Cluster != nil && site.Name == v.Cluster.Site {
			return site
		}
		if home.Name == "" || Precedence(site.Record) > Precedence(home.Record) {
			home = site
		}
	}
	return home
}

// State returns what the cluster's record holds, if it has one.
func (v View) State() providers.State { return stateOf(v.Home().Record) }

// Precedence orders the records of a cluster without a plan, any of which may be nil. The highest makes its site the home.
func Precedence(record *providers.StoredRecord) int {
	switch {
	case record == nil:
		return 0
	case record.Tombstone():
		return 1
	}
	return 2
}

func (v View) site(name string) SiteView {
	for _, site := range v.Sites {
		if site.Name == name {
			return site
		}
	}
	return SiteView{Name: name, Down: true}
}

// HasSiteDown reports whether any site does not answer, and so may hold more of the cluster.
func (v View) HasSiteDown() bool {
	return slices.ContainsFunc(v.Sites, func(s SiteView) bool { return s.Down })
}

// VMs returns the cluster's VMs on all sites.
func (v View) VMs() []providers.Object {
	var vms []providers.Object
	for _, site := range v.Sites {
		for _, object := range site.Objects {
			if object.Kind == providers.KindNode {
				vms = append(vms, object)
			}
		}
	}
	return vms
}

// disks returns what holds data on all sites, by name.
func (v View) disks() (disks []providers.Object) {
	for _, site := range v.Sites {
		for _, object := range site.Objects {
			if object.HoldsData {
				disks = append(disks, object)
			}
		}
	}
	slices.SortFunc(disks, func(a, b providers.Object) int { return strings.Compare(a.Name, b.Name) })
	return disks
}

// looseDisks returns the disks but for those that a teardown has left.
func (v View) looseDisks() []providers.Object {
	v.Sites = slices.DeleteFunc(slices.Clone(v.Sites), func(s SiteView) bool { return s.Record.Tombstone() })
	return v.disks()
}

// older reports whether an object last changed more than a limit ago.
func (v View) older(object *providers.Object, limit time.Duration) bool {
	since := object.Created
	if object.Changed.After(since) {
		since = object.Changed
	}
	return !since.IsZero() && v.Now.Sub(since) > limit
}
