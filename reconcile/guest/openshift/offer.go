package openshift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/schema"
)

// mostNamed is how many of the offered versions a message names.
const mostNamed = 5

// isLater is also true where it cannot tell, as the cluster then decides by what it offers.
func isLater(planned, running string) bool {
	return planned != running && schema.CompareVersions(planned, running) >= 0
}

// offer returns the release of a version if the cluster would upgrade to it now, or else why not, and
// what to do. These are the checks of oc adm upgrade, and the cluster's own precondition for a minor version.
func (v clusterVersion) offer(wanted string) (offered release, whyNot string) {
	switch now := v.summary(); {
	case now.Target != "" && now.Refusal == "":
		return offered, "the cluster is on its way to " + now.Target
	case now.Target != "" && !now.Own:
		return offered, fmt.Sprintf("someone else has asked the cluster for %s, which it refuses: withdraw that with oc adm upgrade --clear", now.Target)
	}
	all, isWanted := v.Status.Conditions, release{Version: wanted}.is
	i := slices.IndexFunc(v.Status.AvailableUpdates, func(r release) bool { return isWanted(r) && r.Image != "" })
	if i < 0 {
		if i := slices.IndexFunc(v.Status.ConditionalUpdates, func(u conditionalUpdate) bool { return isWanted(u.Release) }); i >= 0 {
			return offered, fmt.Sprintf("the cluster does not recommend %s (%s): choose another version, or take the risk with "+
				"oc adm upgrade --allow-not-recommended --to %[1]s", wanted, v.Status.ConditionalUpdates[i].risk())
		}
		return offered, v.missingOffer(wanted)
	}
	minor := schema.ReleaseOf(wanted) != schema.ReleaseOf(v.running().Version)
	if why := all.says("Upgradeable", metav1.ConditionFalse); why != "" && minor {
		return offered, "the cluster takes no new minor version until this is settled: " + why
	}
	if why := cmp.Or(all.says("Invalid", metav1.ConditionTrue), all.says(failing, metav1.ConditionTrue)); why != "" {
		return offered, "the cluster is failing, and has to be mended before an upgrade: " + why
	}
	return v.Status.AvailableUpdates[i], ""
}

func (u conditionalUpdate) risk() string {
	var risks []string
	for _, risk := range u.Risks {
		risks = append(risks, risk.Message+" "+risk.URL)
	}
	// The condition names only those that apply to this cluster.
	return cmp.Or(line(u.Conditions.of("Recommended").Message), line(strings.Join(risks, " ")), "it names no risk")
}

func (v clusterVersion) missingOffer(wanted string) string {
	channel, running := line(v.Spec.Channel), v.running()
	kind, _, _ := strings.Cut(cmp.Or(channel, "stable"), "-")
	fitting := kind + "-" + schema.ReleaseOf(wanted).String()
	if channel == "" {
		return fmt.Sprintf("the cluster has no channel, and so offers no upgrade: set one with oc adm upgrade channel %s", fitting)
	}
	text := fmt.Sprintf("the channel %s does not offer %s to a cluster at %s", channel, wanted, running)
	if why := v.Status.Conditions.says("RetrievedUpdates", metav1.ConditionFalse); why != "" {
		text += fmt.Sprintf(", as far as the cluster can find out (%s)", why)
	}
	advice := "wait for it"
	if offers := v.offers(); offers != "" {
		text, advice = text+"; it offers "+offers, "state one of those"
	}
	channels := v.Status.Desired.Channels
	if fitting == channel || len(channels) > 0 && !slices.Contains(channels, fitting) {
		fitting = "NAME"
		if len(channels) > 0 {
			fitting += ", one of " + line(strings.Join(channels, ", "))
		}
	}
	return fmt.Sprintf("%s: %s, or change the channel with oc adm upgrade channel %s", text, advice, fitting)
}

// offers names the newest.
func (v clusterVersion) offers() string {
	var names []string
	for _, r := range v.Status.AvailableUpdates {
		names = append(names, r.String())
	}
	slices.SortStableFunc(names, func(a, b string) int { return schema.CompareVersions(b, a) })
	if len(names) > mostNamed {
		names = append(names[:mostNamed-1], fmt.Sprintf("%d older", len(names)-mostNamed+1))
	}
	return line(strings.Join(names, ", "))
}
