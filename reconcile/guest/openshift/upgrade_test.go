package openshift

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestWhatIsNotOfferedComesWithWhatToDo(t *testing.T) {
	const stuck = `{type: Upgradeable, status: "False", message: an admin has to agree}`
	const channels = `desired: {channels: [fast-4.22, fast-4.23]}`
	var many string
	for _, patch := range []int{5, 10, 4, 9, 8, 7} {
		many += fmt.Sprintf("{version: 4.22.%d, image: r}, ", patch)
	}
	for name, c := range map[string]struct {
		planned string
		sketch
		want string
	}{
		"offered":           {"4.22.4", sketch{}, ""},
		"running":           {"4.22.3", sketch{}, ""},
		"older":             {"4.21.30", sketch{}, ""},
		"not the installer": {"", sketch{}, ""},
		"asked for":         {"4.22.9", sketch{wish: `{version: 4.22.9, image: r@9}`}, ""},
		"no channel":        {"4.22.9", sketch{}, "the cluster has no channel, and so offers no upgrade: set one with oc adm upgrade channel stable-4.22"},
		"not in the channel": {
			"4.22.11", sketch{channel: "fast-4.22", offered: many, more: channels},
			"the channel fast-4.22 does not offer 4.22.11 to a cluster at 4.22.3; it offers 4.22.10, 4.22.9, 4.22.8, 4.22.7, 2 older: " +
				"state one of those, or change the channel with oc adm upgrade channel NAME, one of fast-4.22, fast-4.23",
		},
		"the next channel's": {
			"4.23.1", sketch{channel: "fast-4.22", offered: " ", more: channels},
			"the channel fast-4.22 does not offer 4.23.1 to a cluster at 4.22.3: wait for it, or change the channel with oc adm upgrade channel fast-4.23",
		},
		"cut off": {
			"4.22.9", sketch{channel: "fast-4.22", offered: " ", conditions: `{type: RetrievedUpdates, status: "False", message: no such host}`},
			"the channel fast-4.22 does not offer 4.22.9 to a cluster at 4.22.3, as far as the cluster can find out (no such host): " +
				"wait for it, or change the channel with oc adm upgrade channel NAME",
		},
		"conditional": {
			"4.22.9", sketch{more: `conditionalUpdates: [{release: {version: 4.22.9}, conditions: [{type: Recommended, status: "False", message: "DNS fails.\n\nSee the link"}]}]`},
			"the cluster does not recommend 4.22.9 (DNS fails. See the link): choose another version, or take the risk with oc adm upgrade --allow-not-recommended --to 4.22.9",
		},
		"a risk that does not apply": {"4.22.4", sketch{more: `conditionalUpdates: [{release: {version: 4.22.4}, risks: [{message: DNS fails}]}]`}, ""},
		"a patch, not upgradeable":   {"4.22.4", sketch{conditions: stuck}, ""},
		"a minor, not upgradeable":   {"4.23.0", sketch{conditions: stuck}, "the cluster takes no new minor version until this is settled: an admin has to agree"},
		"failing":                    {"4.22.4", sketch{conditions: troubled}, "the cluster is failing, and has to be mended before an upgrade: dns is degraded"},
		"another's refused request": {
			"4.23.0", sketch{wish: wish4, conditions: refuses4},
			"someone else has asked the cluster for 4.22.4, which it refuses: withdraw that with oc adm upgrade --clear",
		},
	} {
		c.history = reached
		api := &fakeAPI{T: t, objects: map[string]string{"version": c.String()}}
		if found := api.session(viewOf(c.planned, providers.State{})).inspectVersion(t.Context(), nil); found.NotOffered != c.want || found.Err != nil {
			t.Errorf("%s: got %q and %v", name, found.NotOffered, found.Err)
		}
	}
}

func upgradeAction(verb planner.Verb, version string) planner.Action {
	return planner.Action{Verb: verb, Key: providers.Key{Kind: planner.KindUpgrade, Name: version}}
}

func TestOnlyAnOfferIsAskedForAndOnlyAnOwnRefusedRequestIsWithdrawn(t *testing.T) {
	const (
		patch   = `{"metadata":{"resourceVersion":"7","annotations":{"planctl/upgrade":%s}},"spec":{"desiredUpdate":%s}}`
		request = `{"version":%s,"image":%s,"force":null,"architecture":null,"mode":null}`
	)
	asks := fmt.Sprintf(patch, `"4.22.4"`, fmt.Sprintf(request, `"4.22.4"`, `"r@4"`))
	create, withdraw := upgradeAction(planner.Create, "4.22.4"), upgradeAction(planner.Delete, "4.22.4")
	for name, c := range map[string]struct {
		action planner.Action
		sketch
		patch, err string
	}{
		"offered":               {create, sketch{history: reached}, asks, ""},
		"after a forced one":    {create, sketch{history: reached, wish: `{version: 4.22.3, image: r@3, force: true}`}, asks, ""},
		"asked already":         {create, sketch{history: reached, wish: wish4}, "", ""},
		"begun already":         {create, sketch{history: underWay, wish: wish4}, "", ""},
		"reached already":       {create, sketch{history: upgraded}, "", ""},
		"no longer offered":     {create, sketch{history: reached, channel: "fast-4.22", offered: " "}, "", "does not offer"},
		"failing by now":        {create, sketch{history: reached, conditions: troubled}, "", "is failing"},
		"a person was quicker":  {create, sketch{history: reached, wish: `{version: 4.23.0}`}, "", "on its way to 4.23.0"},
		"still installing":      {create, sketch{history: beginning}, "", "yet to finish"},
		"own and refused":       {withdraw, sketch{history: reached, mark: "4.22.4", wish: wish4, conditions: refuses4}, fmt.Sprintf(patch, "null", "null"), ""},
		"withdrawn already":     {withdraw, sketch{history: reached, conditions: refuses4}, "", ""},
		"a person's":            {withdraw, sketch{history: reached, wish: wish4, conditions: refuses4}, "", ""},
		"without an answer yet": {withdraw, sketch{history: reached, mark: "4.22.4", wish: wish4}, "", ""},
		"accepted by now":       {withdraw, sketch{history: underWay, mark: "4.22.4", wish: wish4, conditions: refuses4}, "", ""},
		"another version":       {upgradeAction(planner.Delete, "4.23.0"), sketch{history: reached, mark: "4.22.4", wish: wish4, conditions: refuses4}, "", ""},
		"accepted risks stay": {
			withdraw, sketch{history: reached, mark: "4.22.4", wish: `{version: 4.22.4, acceptRisks: [{name: A}]}`, conditions: refuses4},
			fmt.Sprintf(patch, "null", fmt.Sprintf(request, "null", "null")), "",
		},
	} {
		var sent string
		api := &fakeAPI{T: t, objects: map[string]string{"version": c.String()}, patched: func(body string) int {
			sent += body
			return http.StatusOK
		}}
		s := api.session(viewOf("4.22.4", providers.State{}))
		handled, err := Distribution{}.Act(t.Context(), s.api, s.view, c.action)
		if !handled || sent != c.patch || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s: sent %s, and got %v", name, sent, err)
		}
	}
}

func TestAWithdrawalThatMeetsTheAcceptanceIsDropped(t *testing.T) {
	version := sketch{history: reached, mark: "4.22.4", wish: wish4, conditions: refuses4}
	api, patches := &fakeAPI{T: t, objects: map[string]string{"version": version.String()}}, 0
	api.patched = func(string) int {
		patches++
		version.history = underWay
		api.objects["version"] = version.String()
		return http.StatusConflict
	}
	err := api.session(viewOf("4.22.3", providers.State{})).changeUpgrade(t.Context(), upgradeAction(planner.Delete, "4.22.4"))
	if err != nil || patches != 1 {
		t.Errorf("got %v after %d patches", err, patches)
	}
}
