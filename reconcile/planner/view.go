package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
	// AgeKey opens the cluster's keys. It is nil if none was given.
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

// Sleeps reports whether the cluster has begun to power off, and is to stay off. Then nothing in it is asked.
func (v View) Sleeps() bool {
	return v.Cluster != nil && v.State().Sleep.Asleep() && v.Cluster.Asleep(v.Now)
}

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

// ProviderID returns the one that a VM's Node gets, unless the cluster gives it another.
func (v View) ProviderID(vm providers.Object) string {
	if v.Cluster == nil || vm.ID == "" {
		return ""
	}
	return v.Fleet.Sites[v.Cluster.Site].Capabilities().ProviderID + vm.ID
}

// Restarted returns when planctl has had a VM off, until it has seen it ready again. What its Node said before that is void.
func (v View) Restarted(vm providers.Object) time.Time {
	state := v.State()
	if sleep := state.Sleep; sleep.Asleep() && !vm.Changed.Before(sleep.Since) {
		return cmp.Or(sleep.Woken, sleep.Since)
	}
	return state.For(vm.ID).Stopped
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
