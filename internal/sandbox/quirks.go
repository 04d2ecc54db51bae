package sandbox

import "time"

// Quirks are lasting misbehaviours of the cloud. The zero value behaves like the
// lab. The functions run with the cloud locked and must not call its methods.
type Quirks struct {
	Latency time.Duration // added to every request

	PageSize   int             // the most that any list returns at once
	Shuffle    bool            // each page comes in random order
	ListDelay  time.Duration   // a new server is missing from lists for this long
	StaleLists time.Duration   // a list repeats its last answer for this long
	Unlisted   func(Item) bool // what it picks is left out of lists, without a sign

	ExtraMetadata bool // servers and volumes show metadata that nobody set
	BlankImage    bool // every server shows `image: ""`, as if booted from a volume

	BuildOutcome  func(serverName string) BuildOutcome // decides how each new server's build ends
	SoftDelete    time.Duration                        // a deleted server stays SOFT_DELETED for this long
	LeavesVolumes bool                                 // Nova fails to delete volumes with their server
	NoConsole     bool                                 // the hypervisor keeps no console log

	NoAccessRules      bool // the services lack service_type, and refuse every token that has access rules
	MembersDownload    bool // as under Glance's newer policy, the role reader cannot download an image
	ChoosesFloatingIPs bool // a member may ask for a certain floating IP, as by default only an administrator may

	BalancerProviders []string // Octavia's, the default first; amphora, octavia and ovn, which is the lab's default
	OVNMakesItsPort   bool     // as up to OpenStack 2026.1, the provider ovn cannot use a port that exists

	MissingServices []string // left out of the catalog, such as Volume or DNS
	MaxMicroversion int      // the minor part of Nova's highest; 93
}

// BuildOutcome is how the build of a server ends.
type BuildOutcome int

const (
	// Boots ends in ACTIVE.
	Boots BuildOutcome = iota
	// NoValidHost ends in ERROR, with the scheduler's fault.
	NoValidHost
	// StuckInBuild never ends, but the server can be deleted.
	StuckInBuild
	// Undeletable never ends, and the server is listed but answers 404 to DELETE.
	Undeletable
)

// SetQuirks replaces the quirks. SetQuirks(Quirks{}) ends them all, though
// each server keeps the BuildOutcome that it was created with.
func (c *Cloud) SetQuirks(quirks Quirks) {
	defer c.enter()()
	c.opts.Quirks = quirks
	clear(c.stale)
}

// ExpireTokens ends every token issued so far.
func (c *Cloud) ExpireTokens() {
	defer c.enter()()
	clear(c.tokens)
}
