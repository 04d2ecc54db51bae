package load

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// A claimant is a directory that makes a claim of its own.
type claimant struct {
	dir   *directory
	claim claim
}

func isCluster(c claim) bool { return strings.HasPrefix(c.Field, "cluster.") }

// checkConflicts refuses a cluster that two directories define, and a fleet or a
// site that they define differently. Neither side wins, as either may be the mistake.
func checkConflicts(dirs []*directory) {
	claimants := map[string][]claimant{}
	for _, d := range dirs {
		for _, c := range d.claims() {
			if d.owns(c) && (c.WellFormed || isCluster(c)) {
				claimants[c.Field] = append(claimants[c.Field], claimant{d, c})
			}
		}
	}
	disputed := map[string]bool{}
	for field, all := range claimants {
		first := all[0]
		for _, other := range all[1:] {
			if isCluster(other.claim) {
				other.dir.errorf(other.claim, "is also defined at %s; a cluster belongs to one folder, so rename or remove one", first.claim.Position)
				disputed[field] = true
			} else if other.claim.Digest != first.claim.Digest {
				other.dir.errorf(other.claim, "differs from its definition at %s; define it once, in a folder above both", first.claim.Position)
				disputed[field] = true
			}
		}
	}
	for _, d := range dirs {
		d.held = d.held || slices.ContainsFunc(d.claims(), func(c claim) bool {
			return disputed[c.Field] && (d.owns(c) || !isCluster(c))
		})
	}
}

// checkNodeNames refuses two sets on a site whose nodes would share names. An
// index has no hyphen, so names can meet only where all before it is the same.
func checkNodeNames(dirs []*directory) {
	type stem struct{ site, firstNode string }
	type owner struct {
		dir     *directory
		cluster *schema.Cluster
		set     string
	}
	owners := map[stem]owner{}
	for _, d := range dirs {
		for _, declared := range d.Clusters {
			if !d.owns(declared.Claim) {
				continue
			}
			cluster := declared.Value
			for _, set := range cluster.Sets {
				key := stem{cluster.Site, cluster.NodeName(set, 0)}
				if first, taken := owners[key]; !taken {
					owners[key] = owner{d, cluster, set.Name}
				} else if first.cluster.Name != cluster.Name {
					d.errorf(declared.Claim, "its set %s and set %s of cluster %s (%s) both name a node %s on site %s; rename one set",
						set.Name, first.set, first.cluster.Name, first.cluster.Position, key.firstNode, key.site)
					first.dir.held = true
				}
			}
		}
	}
}
