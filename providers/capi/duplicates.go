package capi

import (
	"fmt"
	"strings"
)

// A cluster that looks new may run already: under the fleet's former name, or through another
// management cluster, as after a change of kubectl's current context.

// namesakes gives, by cluster, another fleet that has one of its name.
func (inv *inventory) namesakes(l listing) map[string]string {
	others := map[string]string{}
	for _, o := range l.objects {
		fleet, cluster, marked := strings.Cut(o.Metadata.Annotations[annotationOwner], "/")
		if marked && fleet != inv.fleet {
			others[cluster] = max(others[cluster], fleet)
		}
	}
	return others
}

// elsewhere tells of the fleet's credentials that were made for another place. Keystone lists
// them whichever management cluster is asked.
func (inv *inventory) elsewhere(l listing) map[string]string {
	signs := map[string]string{}
	for _, credential := range l.credentials {
		mark, marked := strings.CutPrefix(credential.Description, credentialFormat)
		place, owner, _ := strings.Cut(mark, " ")
		cluster, ours := strings.CutPrefix(owner, inv.owner(""))
		if marked && ours && place != inv.place() {
			signs[cluster] = fmt.Sprintf("the cluster's credential %s was made for another management cluster, project or region", credential.ID)
		}
	}
	return signs
}
