package openshift

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The parts that the cases are made of. The cluster was installed an hour before noon, at 4.22.3.
const (
	beginning = `{state: Partial, version: 4.22.3, image: r@3, completionTime: null}`
	reached   = `{state: Completed, version: 4.22.3, image: r@3, completionTime: "2030-01-02T11:00:00Z"}`
	underWay  = `{state: Partial, version: 4.22.4, image: r@4}, ` + reached
	upgraded  = `{state: Completed, version: 4.22.4, image: r@4, completionTime: "2030-01-02T11:50:00Z"}, ` + reached

	atRest   = `{type: Available, status: "True"}, {type: Failing, status: "False"}, {type: Progressing, status: "False", message: Cluster version is 4.22.3}`
	working  = `{type: Progressing, status: "True", message: "Working towards it: 7 of 9 done"}`
	troubled = `{type: Available, status: "True"}, {type: Failing, status: "True", message: "dns is\n  degraded", lastTransitionTime: "2030-01-02T11:30:00Z"}`
	refuses4 = `{type: ReleaseAccepted, status: "False", message: 'Retrieving payload failed version="4.22.4" image="r@4" failure=unsigned'}`

	wish4 = `{version: 4.22.4, image: r@4, force: false, architecture: ""}`
)

// A sketch is a ClusterVersion in parts of YAML.
type sketch struct{ mark, channel, wish, history, conditions, offered, more string }

func (d sketch) String() string {
	return fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version, resourceVersion: "7", annotations: {planctl/upgrade: %q}},
 spec: {channel: %q, desiredUpdate: %s}, status: {history: [%s], conditions: [%s], availableUpdates: [%s], %s}}`,
		d.mark, d.channel, cmp.Or(d.wish, "null"), d.history, d.conditions, cmp.Or(d.offered, `{version: 4.22.4, image: r@4}, {version: 4.23.0, image: r@0}`), d.more)
}

func (d sketch) parse(t *testing.T) (v clusterVersion) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(d.String()), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAnUpgradeIsFollowedFromItsRequestToItsEnd(t *testing.T) {
	const refusal = `Retrieving payload failed version="4.22.4" image="r@4" failure=unsigned`
	type told = planner.ClusterVersion
	for name, c := range map[string]struct {
		sketch
		want told
	}{
		"no history yet":   {sketch{wish: wish4}, told{}},
		"the install":      {sketch{history: beginning, conditions: working}, told{Progress: "Working towards it: 7 of 9 done"}},
		"at rest":          {sketch{history: reached, conditions: atRest}, told{Running: "4.22.3"}},
		"failing":          {sketch{history: reached, conditions: troubled}, told{Running: "4.22.3", Failing: "dns is degraded", FailingSince: noon.Add(-30 * time.Minute)}},
		"asked by planctl": {sketch{mark: "4.22.4", wish: wish4, history: reached}, told{Running: "4.22.3", Target: "4.22.4", Own: true}},
		"asked by another": {sketch{mark: "4.22.3", wish: `{version: 4.22.4}`, history: reached}, told{Running: "4.22.3", Target: "4.22.4"}},
		"forced since":     {sketch{mark: "4.22.4", wish: `{version: 4.22.4, force: true}`, history: reached}, told{Running: "4.22.3", Target: "4.22.4"}},
		"a known image":    {sketch{wish: `{image: r@4}`, history: reached}, told{Running: "4.22.3", Target: "4.22.4"}},
		"an unknown image": {sketch{wish: `{image: r@9}`, history: reached}, told{Running: "4.22.3", Target: "r@9"}},
		"another image":    {sketch{wish: `{version: 4.22.3, image: multi@3}`, history: reached}, told{Running: "4.22.3", Target: "4.22.3"}},
		"only a preflight": {sketch{wish: `{version: 4.22.4, mode: Preflight}`, history: reached}, told{Running: "4.22.3"}},
		"only risks":       {sketch{wish: `{acceptRisks: [{name: A}]}`, history: reached}, told{Running: "4.22.3"}},
		"refused":          {sketch{wish: wish4, history: reached, conditions: refuses4}, told{Running: "4.22.3", Target: "4.22.4", Refusal: refusal}},
		"an old refusal":   {sketch{wish: `{version: 4.23.0, image: r@0}`, history: reached, conditions: refuses4}, told{Running: "4.22.3", Target: "4.23.0"}},
		"withdrawn":        {sketch{history: reached, conditions: refuses4}, told{Running: "4.22.3"}},
		"invalid": {
			sketch{wish: `{version: 4.22.9}`, history: reached, conditions: `{type: Invalid, status: "True", message: "spec.desiredUpdate.version: not available"}`},
			told{Running: "4.22.3", Target: "4.22.9", Refusal: "spec.desiredUpdate.version: not available"},
		},
		"accepted":         {sketch{mark: "4.22.4", wish: wish4, history: underWay}, told{Running: "4.22.3", Target: "4.22.4", Own: true}},
		"cleared too late": {sketch{history: underWay}, told{Running: "4.22.3", Target: "4.22.4"}},
		"refused on the way": {
			sketch{wish: `{image: r@0}`, history: underWay, conditions: `{type: ReleaseAccepted, status: "False", message: 'image="r@0"'}`},
			told{Running: "4.22.3", Target: "4.22.4"},
		},
		"complete":          {sketch{mark: "4.22.4", wish: wish4, history: upgraded}, told{Running: "4.22.4"}},
		"complete by image": {sketch{wish: `{image: r@4}`, history: upgraded}, told{Running: "4.22.4"}},
	} {
		got := c.parse(t).summary()
		got.FailingSince = got.FailingSince.UTC()
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestTheInstallIsCompleteWhenTheInstallerWouldSaySo(t *testing.T) {
	operator := func(name, isAvailable, isProgressing, since string) string {
		return fmt.Sprintf(`{metadata: {name: %s}, status: {conditions: [{type: Available, status: %q, message: "no\troute"},
 {type: Progressing, status: %q, message: rolling out, lastTransitionTime: "2030-01-02T%sZ"}]}}`, name, isAvailable, isProgressing, since)
	}
	settled, fresh, busy := operator("dns", "True", "False", "11:59:29"), operator("dns", "True", "False", "11:59:30"), operator("dns", "True", "True", "11:00:00")
	down, old := operator("console", "False", "False", "11:00:00"), strings.Replace(reached, "01-02", "01-01", 1)
	const unasked = "not asked"
	for name, c := range map[string]struct {
		sketch
		operators string
		ahead     time.Duration
		recorded  bool
		installed bool
		want      string
	}{
		"on its way":            {sketch: sketch{history: beginning, conditions: working}, operators: busy + "," + down, want: "[{console false no route} {dns true rolling out}]"},
		"a silent operator":     {sketch: sketch{history: reached, conditions: atRest}, operators: `{metadata: {name: new}}`, want: "[{new false it has not said why}]"},
		"an operator at work":   {sketch: sketch{history: reached, conditions: atRest}, operators: busy, want: "[{dns true rolling out}]"},
		"30 seconds of rest":    {sketch: sketch{history: reached, conditions: atRest}, operators: fresh, want: "[{dns true it has yet to rest for 30 seconds}]"},
		"by the server's clock": {sketch: sketch{history: reached, conditions: atRest}, operators: fresh, ahead: time.Second, installed: true, want: "[]"},
		"31 seconds":            {sketch: sketch{history: reached, conditions: atRest}, operators: settled, installed: true, want: "[]"},
		"failing":               {sketch: sketch{history: reached, conditions: troubled}, operators: settled, want: "[]"},
		"progressing":           {sketch: sketch{history: reached, conditions: `{type: Available, status: "True"}, ` + working}, operators: settled, want: "[]"},
		"not available":         {sketch: sketch{history: reached}, operators: settled, want: "[]"},
		"in the record":         {sketch: sketch{history: reached, conditions: atRest}, operators: busy, recorded: true, installed: true, want: unasked},
		"a day later":           {sketch: sketch{history: old, conditions: atRest}, operators: busy, installed: true, want: unasked},
		"failing a day later":   {sketch: sketch{history: old, conditions: troubled}, operators: busy + "," + down, installed: true, want: "[{console false no route}]"},
		"upgrading":             {sketch: sketch{history: underWay, conditions: working}, operators: busy + "," + down, installed: true, want: "[{console false no route}]"},
		"upgraded":              {sketch: sketch{history: upgraded}, operators: busy, installed: true, want: unasked},
	} {
		api := &fakeAPI{T: t, objects: map[string]string{"version": c.String(), "clusteroperators": listOf(c.operators)}}
		if c.ahead != 0 {
			api.date = noon.Add(c.ahead)
		}
		found := api.session(viewOf("4.22.3", providers.State{Install: providers.Install{Complete: c.recorded}})).inspectVersion(t.Context(), nil)
		got := unasked
		if slices.Contains(api.asked, "clusteroperators") {
			got = fmt.Sprint(found.Operators)
		}
		if found.Err != nil || found.Installed != c.installed || got != c.want {
			t.Errorf("%s: installed is %t, the operators are %s, and the error is %v", name, found.Installed, got, found.Err)
		}
	}
}

func TestOnlyAPoolThatGivesOutANewConfigRebootsNodes(t *testing.T) {
	const text = `{metadata: {name: %s, generation: 2}, spec: {paused: %t, configuration: {name: new}}, status: {configuration: {name: %s},
 observedGeneration: %d, machineCount: 3, updatedMachineCount: %d, conditions: [{type: Updating, status: "True"}]}},`
	pools := fmt.Sprintf(text, "rolling", false, "old", 2, 1) + fmt.Sprintf(text, "about-to", false, "old", 1, 3) + fmt.Sprintf(text, "paused", true, "old", 2, 0) +
		fmt.Sprintf(text, "new-node", false, "new", 2, 2) + fmt.Sprintf(text, "dead-node", false, "new", 2, 3) + fmt.Sprintf(text, "died-since", false, "old", 2, 3)
	api := &fakeAPI{T: t, objects: map[string]string{"version": sketch{history: upgraded}.String(), "machineconfigpools": listOf(pools)}}
	found := api.session(viewOf("", providers.State{})).inspectVersion(t.Context(), nil)
	if fmt.Sprint(found.Pools) != "[about-to rolling]" || len(api.asked) != 2 {
		t.Errorf("found %+v by asking for %s", found, api.asked)
	}
}

func TestOnlyOpenShiftNeedsARightToItsVersion(t *testing.T) {
	const served, grant = `{kind: APIResourceList, resources: [{name: clusterversions}]}`, "grant its user get and list on clusterversions.config.openshift.io, "
	type statuses = map[string]int
	rhcos := make([]corev1.Node, 1)
	rhcos[0].Labels = map[string]string{"node.openshift.io/os_id": "rhcos"}
	for name, c := range map[string]struct {
		version  string
		complete bool
		objects  map[string]string
		statuses statuses
		nodes    []corev1.Node
		want     string
	}{
		"plain":                          {want: "none"},
		"plain, and denied":              {statuses: statuses{"version": http.StatusForbidden}, want: "none"},
		"plain, and denied discovery":    {statuses: statuses{"version": http.StatusForbidden, "v1": http.StatusForbidden}, nodes: make([]corev1.Node, 1), want: "none"},
		"plain, with a few of the kinds": {statuses: statuses{"version": http.StatusForbidden}, objects: map[string]string{"v1": `{kind: APIResourceList}`}, want: "none"},
		"denied":                         {statuses: statuses{"version": http.StatusForbidden}, objects: map[string]string{"v1": served}, want: grant},
		"in trouble":                     {statuses: statuses{"version": http.StatusBadGateway, "v1": http.StatusBadGateway}, nodes: rhcos, want: "reading clusterversions: no (502)"},
		"denied the pools":               {statuses: statuses{"machineconfigpools": http.StatusForbidden}, objects: map[string]string{"version": sketch{history: upgraded}.String()}, want: grant},
		"denied the operators":           {statuses: statuses{"clusteroperators": http.StatusForbidden}, objects: map[string]string{"version": sketch{history: underWay}.String()}, want: grant},
		"early in an install":            {version: "4.22.3", want: "empty"},
		"missing after the install":      {version: "4.22.3", complete: true, want: "reading clusterversions: no (404)"},
	} {
		api := &fakeAPI{T: t, objects: c.objects, statuses: c.statuses}
		found := api.session(viewOf(c.version, providers.State{Install: providers.Install{Complete: c.complete}})).inspectVersion(t.Context(), c.nodes)
		got := fmt.Sprint(found)
		if found == nil {
			got = "none"
		} else if reflect.ValueOf(*found).IsZero() {
			got = "empty"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: found %s", name, got)
		}
	}
}

func TestTheClustersTextIsOneShortLine(t *testing.T) {
	if got := line(" a\r\n\tb\x1b[2J\u202ec "); got != "a b [2J c" {
		t.Errorf("got %q", got)
	}
	if got := line(strings.Repeat("é", 5000)); got != strings.Repeat("é", longestMessage-3)+"..." {
		t.Errorf("got %q", got)
	}
}
