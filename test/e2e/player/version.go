//go:build lab

package player

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// ConsoleMessage is why the operator console is not available until the install is complete.
const ConsoleMessage = "RouteHealthAvailable: console route is not admitted"

// operators are a few of a release's, each with the stage from which it is available.
var operators = []struct {
	name    string
	from    stage
	message string
}{
	{"console", installed, ConsoleMessage},
	{"etcd", bootstrapComplete, "StaticPodsAvailable: 0 nodes are active"},
	{"ingress", installed, `The "default" ingress controller reports Available=False`},
	{"kube-apiserver", bootstrapComplete, "StaticPodsAvailable: 0 nodes are active"},
	{"machine-config", bootstrapComplete, "Cluster not available"},
}

type release struct {
	Version string `json:"version"`
	Image   string `json:"image"`
}

func releaseOf(version string) release {
	return release{version, fmt.Sprintf("quay.io/openshift-release-dev/ocp-release@sha256:%x", sha256.Sum256([]byte(version)))}
}

// An update is an entry of ClusterVersion's history.
type update struct {
	release
	State          string  `json:"state"`
	StartedTime    string  `json:"startedTime"`
	CompletionTime *string `json:"completionTime"`
	Verified       bool    `json:"verified"`
}

// versions is what the cluster version operator knows. The history has the newest first.
type versions struct {
	history []update
	offered []release
	// blocker fails the preconditions of any upgrade.
	blocker string
}

func (v *versions) begin(r release) {
	v.history = slices.Insert(v.history, 0, update{release: r, State: "Partial", StartedTime: longAgo(), Verified: len(v.history) > 0})
	v.offered = nil
}

func (v *versions) complete() {
	v.history[0].State, v.history[0].CompletionTime = "Completed", new(longAgo())
}

func (v *versions) underWay() bool { return v.history[0].State == "Partial" }

// running returns the last version that was reached, if any.
func (v *versions) running() string {
	if i := slices.IndexFunc(v.history, func(u update) bool { return u.State == "Completed" }); i >= 0 {
		return v.history[i].Version
	}
	return ""
}

func (c *Cluster) startVersionOperator(version, channel string) {
	c.t.Helper()
	c.versions.begin(releaseOf(version))
	clusterVersions.create(c.t, c.API, "version", fmt.Sprintf("{clusterID: %q, channel: %q}", c.ID, channel))
	for _, operator := range operators {
		clusterOperators.create(c.t, c.API, operator.name, "{}")
	}
}

// Offer sets the releases that the update service recommends. An upgrade that begins empties the list.
func (c *Cluster) Offer(versions ...string) error {
	c.versions.offered = nil
	for _, version := range versions {
		c.versions.offered = append(c.versions.offered, releaseOf(version))
	}
	return c.step()
}

// BlockUpgrades makes the preconditions of each upgrade fail with a message, or with "" pass again.
func (c *Cluster) BlockUpgrades(message string) error {
	c.versions.blocker = message
	return c.step()
}

// AskFor is somebody's oc adm upgrade --to.
func (c *Cluster) AskFor(version string) error {
	c.t.Helper()
	r := releaseOf(version)
	c.API.Patch(c.t, clusterVersions.path("version"), `{"spec": {"desiredUpdate": {"version": %q, "image": %q}}}`, r.Version, r.Image)
	return c.step()
}

// Version returns the one that runs, and the one that an upgrade is on its way to, if any.
func (c *Cluster) Version() (running, target string) {
	if c.stage == installed && c.versions.underWay() {
		target = c.versions.history[0].Version
	}
	return c.versions.running(), target
}

// CompleteUpgrade ends the upgrade. Like the real one, it does not wait for the workers.
func (c *Cluster) CompleteUpgrade() error {
	if _, target := c.Version(); target == "" {
		return errors.New("no upgrade is under way")
	}
	c.versions.complete()
	return c.step()
}

func (c *Cluster) runVersionOperator() {
	var object struct {
		Metadata struct{ Generation int }
		Spec     struct{ DesiredUpdate release }
	}
	if !c.read(clusterVersions.path("version"), &object) {
		return
	}
	v := &c.versions
	verdict := v.consider(object.Spec.DesiredUpdate)
	desired, running := v.history[0].release, v.running()
	available, progressing := is("Available", false), is("Progressing", false).because("", "Cluster version is %s", running)
	if running != "" {
		available = is("Available", true).because("", "Done applying %s", running)
	}
	if v.underWay() {
		progressing = is("Progressing", true).because("", "Working towards %s: 700 of 900 done (77%% complete)", desired.Version)
	}
	c.runOperators()
	c.setStatus(clusterVersions.path("version"), fields{
		"desired": desired, "history": v.history, "availableUpdates": v.offered, "observedGeneration": object.Metadata.Generation, "versionHash": "",
	}, append(verdict, is("RetrievedUpdates", true), available, is("Failing", false), progressing)...)
}

// consider begins the upgrade that is asked for, if it may, and returns the conditions that tell of that.
func (v *versions) consider(asked release) []condition {
	accepted := func() condition {
		now := v.history[0]
		return is("ReleaseAccepted", true).because("PayloadLoaded", `Payload loaded version=%q image=%q architecture="amd64"`, now.Version, now.Image)
	}
	known := releaseOf(asked.Version)
	switch {
	case asked.Version == "" || asked.Version == v.history[0].Version:
	case asked.Image == "" && !slices.Contains(v.offered, known):
		return []condition{accepted(), is("Invalid", true).because("InvalidClusterVersion", "The cluster version is invalid: "+
			"spec.desiredUpdate.version: Invalid value: %q: when image is empty the update must be an available update", asked.Version)}
	case asked.Image != "" && asked != known:
		return []condition{is("ReleaseAccepted", false).because("RetrievePayload", "Retrieving payload failed version=%q image=%q", asked.Version, asked.Image)}
	case v.blocker != "":
		return []condition{is("ReleaseAccepted", false).because("PreconditionChecks",
			"Preconditions failed for payload loaded version=%q image=%q: %s", known.Version, known.Image, v.blocker)}
	default:
		v.begin(known)
	}
	return []condition{accepted()}
}

func (c *Cluster) runOperators() {
	running, target := c.Version()
	for _, operator := range operators {
		available, progressing := is("Available", true).because("AsExpected", ""), is("Progressing", false).because("AsExpected", "")
		status := fields{"versions": []fields{{"name": "operator", "version": c.versions.history[0].Version}}}
		switch {
		case c.stage < operator.from:
			available, progressing = is("Available", false).because("NotYet", "%s", operator.message), is("Progressing", true)
			status["versions"] = nil
		case target != "" && operator.name == "machine-config":
			progressing = is("Progressing", true).because("", "Working towards %s", target)
			status["versions"] = []fields{{"name": "operator", "version": running}}
		}
		c.setStatus(clusterOperators.path(operator.name), status, available, progressing, is("Degraded", false))
	}
}
