package planner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// openShift is the installer, and what the cluster says. Only a case's lines change the latter.
type openShift struct {
	ageKey    *secrets.Key
	installer planner.Installer
	runs      int
	// settings are those of the plan that was last planned.
	settings map[string]string

	version       *planner.ClusterVersion
	bootstrapDone bool
}

// giveInstaller carries out a line "installer WORD TEXT".
func (w *world) giveInstaller(word, text string) {
	o := &w.openShift
	switch word {
	case "reads":
		o.installer = planner.Installer{Inputs: text}
	case "lacks":
		o.installer.Blocked = text
	case "doubts":
		o.installer.Doubt = text
	case "refused":
		for _, record := range w.site.records {
			record.Install.Refusal = &providers.Refusal{Inputs: o.installer.Inputs, Message: text, At: w.now}
		}
	default:
		w.t.Fatalf("the installer does no such thing: %s", word)
	}
	if o.ageKey != nil {
		return
	}
	identity, err := age.GenerateX25519Identity()
	file := filepath.Join(w.t.TempDir(), "key")
	if err == nil {
		err = os.WriteFile(file, []byte(identity.String()), 0o600)
	}
	if err == nil {
		o.ageKey, err = secrets.ReadKey(file)
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

// say carries out a line "openshift WORD TEXT".
func (w *world) say(word, text string) {
	o := &w.openShift
	switch word {
	case "silent":
		o.version = nil
	case "bootstrapped":
		o.bootstrapDone, o.version = true, &planner.ClusterVersion{Target: text, Operators: []planner.Operator{{Name: "console"}, {Name: "ingress"}}}
	case "runs":
		o.version = &planner.ClusterVersion{Running: text, Installed: true}
	case "unsettled":
		o.version.Installed = false
	case "upgrades":
		o.version.Target, o.version.Progress = text, "Working towards "+text
	case "reboots":
		o.version.Pools = strings.Fields(text)
	case "fails":
		o.version.Failing, o.version.FailingSince = text, w.now
	case "refuses":
		o.version.Refusal = text
	case "withholds":
		o.version.NotOffered = text
	default:
		w.t.Fatalf("the cluster says no such thing: %s", word)
	}
}

func (o *openShift) addTo(view *planner.View) {
	if view.State().Keys.ID != "" {
		o.installer.Output = nil
	}
	view.AgeKey = o.ageKey
	view.Guest.Installer, view.Guest.ClusterVersion, view.Guest.BootstrapDone = new(o.installer), o.version, o.bootstrapDone
	if view.Cluster != nil && view.Cluster.InstallsOpenShift() {
		o.settings = view.Cluster.OpenShift.InstallSettings()
		view.Guest.Health = map[string]planner.Health{}
		for _, vm := range view.VMs() {
			view.Guest.Health[vm.ID] = planner.Health{Ready: true}
		}
	}
	if o.version != nil {
		view.Guest.Pointers = map[string]*schema.File{}
	}
}

var openShiftKinds = []providers.Kind{planner.KindAssets, planner.KindUpgrade}

// actOnOpenShift reports whether an action is one of the installer's, the cluster's, or the create of keys.
func (w *world) actOnOpenShift(a planner.Action) bool {
	o := &w.openShift
	switch {
	case a.Kind == planner.KindAssets:
		o.runs++
		o.version, o.bootstrapDone = nil, false
		config := `{"ignition": {"version": "3.2.0"}}`
		o.installer.Output = &clusterkeys.Assets{
			InfraID: fmt.Sprint("run", o.runs), Domain: "example.com", Version: "4.22.3", Settings: o.settings, Made: w.now, Inputs: o.installer.Inputs,
			Ignition: map[string]string{schema.AssetBootstrap: config, schema.AssetCtlplane: config, schema.AssetWorker: config},
		}
	case a.Kind == planner.KindUpgrade && a.Verb == planner.Create:
		o.version.Target, o.version.Own = a.Name, true
	case a.Kind == planner.KindUpgrade:
		o.version.Target, o.version.Refusal = "", ""
	case a.Kind == providers.KindKeys && a.Verb == planner.Create:
		sealed, err := a.Resource.Spec.(providers.KeysSpec).Seal()
		if err != nil {
			w.t.Fatal(err)
		}
		w.site.add(providers.Object{Key: a.Key, Mark: a.Resource.Mark, Phase: providers.Ready, Sealed: sealed})
	default:
		return false
	}
	name := a.Name
	if slices.Contains(openShiftKinds, a.Kind) {
		name = a.String()
	}
	w.written = append(w.written, fmt.Sprint(a.Verb, " ", name))
	return true
}
