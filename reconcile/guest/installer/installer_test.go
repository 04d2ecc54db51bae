package installer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	version = "4.22.3"
	header  = `package plans

fleet: name: "acme"
site: main: openstack: {cloud: "east", region: "two", externalNetwork: "public"}
cluster: edge: {
	site: "main"
	machine: {image: "rhcos", flavor: "m1.xlarge"}
	network: cidr: "10.0.0.0/24"
	loadBalancer: {kind: "octavia", apiAddress: "10.0.0.5"}
	openshift: {install: true, version: *"4.22.3" | string, baseDomain: "example.com", pullSecret: *"secret:pull" | string}
	nodes: {ctlplane: replicas: *3 | int, worker: replicas: *2 | int}
`
	// pullAuth is robot:pull-hunter2.
	pullAuth   = "cm9ib3Q6cHVsbC1odW50ZXIy"
	pullSecret = `{"auths":{"registry.example.org":{"auth":"` + pullAuth + `"}}}`
	cloudsYAML = `clouds:
  planctl-cluster-edge:
    auth: {auth_url: "https://keystone.example.com/v3", username: ops, password: "cloud: 'hunter2", project_name: shop}
    regions: [one, two]
  east:
    auth: {auth_url: "https://keystone.example.com/v3", application_credential_id: id, application_credential_secret: east-hunter2}
`
)

func TestMain(m *testing.M) {
	installertest.MainIfInstaller()
	runIfDoomed()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, name, content string, mode os.FileMode) {
	t.Helper()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), mode)); err != nil {
		t.Fatal(err)
	}
}

// viewOf loads a plan with more fields, and files in pairs of name and content. Those named secret:NAME are secrets.
func viewOf(t *testing.T, fields string, files ...string) planner.View {
	t.Helper()
	dir, repo := t.TempDir(), fstest.MapFS{"plan.cue": {Data: []byte(header + fields + "\n}")}}
	for pair := range slices.Chunk(append([]string{"secret:pull", pullSecret}, files...), 2) {
		if name, secret := strings.CutPrefix(pair[0], "secret:"); secret {
			write(t, filepath.Join(dir, name), pair[1], 0o600)
		} else {
			repo[name] = &fstest.MapFile{Data: []byte(pair[1])}
		}
	}
	loader := load.Loader{Secrets: load.Secrets{Dir: dir}}
	fleet := loader.Load(t.Context(), load.Source{FS: repo, Dir: "."})
	if problems := fleet.Errors(); len(problems) > 0 {
		t.Fatal(problems)
	}
	must(secrets.Generate(dir + "/age.key"))
	return planner.View{
		Fleet: fleet, Name: "edge", Cluster: fleet.Cluster("edge"), Now: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Sites: []planner.SiteView{{Name: "main", Record: new(providers.StoredRecord)}}, AgeKey: must(secrets.ReadKey(dir + "/age.key")),
	}
}

// privateTemp gives a test a temporary folder of its own, in which it must leave nothing.
func privateTemp(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return dir
}

func withStandIn(t *testing.T) (*Check, installertest.Program) {
	dir := t.TempDir()
	program := must(installertest.Install(dir, version))
	privateTemp(t)
	return &Check{Program: must(Open(dir, "")), Clouds: clouds.FromYAML([]byte(cloudsYAML))}, program
}

func inspect(t *testing.T, check *Check, view planner.View) (found planner.GuestState) {
	if add := check.Inspect(t.Context(), view); add != nil {
		add(&found)
	}
	return found
}

func create(t *testing.T, check *Check, view planner.View) error {
	t.Helper()
	handled, err := check.Act(t.Context(), view, planner.Action{Verb: planner.Create, Key: providers.Key{Kind: planner.KindAssets, Name: view.Name}})
	if !handled {
		t.Fatal("the action was not taken")
	}
	return err
}

// A canned installer is in memory, and counts the calls to it.
type canned struct {
	files  map[string][]byte
	stream []byte
	err    error
	calls  int
}

func newCanned() *canned {
	config := []byte(`{"ignition": {"version": "3.2.0"}}`)
	return &canned{files: map[string][]byte{
		MetadataFile: []byte(`{"infraID": "edge-x7k2p", "clusterID": "0a-1b"}`), PasswordFile: []byte("admin-hunter2\n"),
		KubeconfigFile: []byte(`{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://api.edge.example.com:6443"}}], users: [{name: a, user: {token: token-hunter2}}]}`),
		schema.AssetBootstrap: config, schema.AssetCtlplane: config, schema.AssetWorker: config,
	}}
}

func (c *canned) Describe(context.Context, Need) (Release, error) {
	c.calls++
	return Release{Stream: c.stream}, nil
}

func (c *canned) Run(context.Context, Job) (map[string][]byte, error) {
	c.calls++
	return c.files, c.err
}

func TestARunHasThePlansManifestsAndNoMachines(t *testing.T) {
	view := viewOf(t, `openshift: {platform: "openstack", manifests: ["extra/"]}`, "extra/all.yaml", `
{apiVersion: config.openshift.io/v1, kind: Scheduler, metadata: {name: cluster}, spec: {profile: HighNodeUtilization}}
---
{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: 50-time}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "a:b"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "a b"}}
`)
	check, program := withStandIn(t)
	if err := cmp.Or(create(t, check, view), create(t, check, view)); err != nil {
		t.Fatal(err)
	}
	found := inspect(t, check, view)
	assets := found.Installer.Output
	if assets == nil || !assets.Made.Equal(view.Now) || assets.Inputs != found.Installer.Inputs || len(assets.Ignition) != 3 || len(found.Notes) > 0 {
		t.Fatalf("got %+v and the notes %q", found.Installer, found.Notes)
	}
	if runs, asks := len(program.Runs("manifests")), len(program.Runs("version"))+len(program.Runs("print-stream-json")); runs != 1 || asks != 2 {
		t.Errorf("%d runs and %d questions, want 1 and 2", runs, asks)
	}
	bootstrap := must(installertest.ReadBootstrap([]byte(assets.Ignition[schema.AssetBootstrap])))
	var added []string
	for _, name := range slices.Sorted(maps.Keys(bootstrap.Manifests)) {
		if statesMachine.Match(bootstrap.Manifests[name]) {
			t.Errorf("%s builds machines", name)
		}
		if strings.Contains(name, "planctl") {
			added = append(added, name[:strings.LastIndex(name, "_")])
		}
	}
	want := []string{"manifests/99_planctl_clusterrole-a-b", "manifests/99_planctl_clusterrole-a-b", "openshift/99_planctl_machineconfig-50-time"}
	if !slices.Equal(added, want) || !strings.Contains(string(bootstrap.Manifests["manifests/cluster-scheduler-02-config.yml"]), "HighNodeUtilization") {
		t.Errorf("added %q, want %q and the plan's Scheduler in the installer's file", added, want)
	}
}

func TestInputs(t *testing.T) {
	const a, b = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "{apiVersion: v1, kind: Namespace, metadata: {name: b}}"
	inputs := func(fields string, files ...string) string {
		view := viewOf(t, `openshift: manifests: ["extra/"]`+"\n"+fields, append([]string{"extra/1.yaml", a, "extra/2.yaml", b}, files...)...)
		return inspect(t, &Check{}, view).Installer.Inputs
	}
	// A record holds it, so another value would have every install that is under way offered a retry.
	const usual = "07275aba67b02c71b8e06138be8a163bbd78ef7309ccbdd3bd6fe098c5f58100"
	for name, same := range map[string]string{
		"nothing":      inputs(""),
		"more workers": inputs(`nodes: {worker: replicas: 7, gpu: {role: "worker", replicas: 1}}`),
		"the layout":   inputs("", "extra/1.yaml", "\ufeff# b\r\n"+b, "extra/2.yaml", a, "secret:pull", "\ufeff "+pullSecret+"\r\n"),
	} {
		if same != usual {
			t.Errorf("%s changes the inputs to %s", name, same)
		}
	}
	for name, other := range map[string]string{
		"no workers":      inputs("nodes: worker: replicas: 0"),
		"the version":     inputs(`openshift: version: "4.22.4"`),
		"the ctlplanes":   inputs("nodes: ctlplane: replicas: 5"),
		"a manifest":      inputs("", "extra/2.yaml", strings.Replace(b, "b}", "b, labels: {c: d}}", 1)),
		"the pull secret": inputs("", "secret:pull", strings.Replace(pullSecret, "cm9", "cm8", 1)),
	} {
		if other == usual || other == "" {
			t.Errorf("%s gives the inputs %q", name, other)
		}
	}
}

func TestWhatKeepsTheInstallerFromRunning(t *testing.T) {
	own := clouds.FromYAML([]byte(strings.Replace(cloudsYAML, "planctl-cluster-edge", "west", 1)))
	token := clouds.FromYAML([]byte(`clouds: {planctl-cluster-edge: {auth: {auth_url: "https://keystone.example.com", token: t}}}`))
	for _, c := range []struct {
		check          *Check
		change         func(*schema.OpenShift)
		fault, blocked string
		hasInputs      bool
	}{
		{&Check{}, func(*schema.OpenShift) {}, "", "4.22.3 from https://mirror.openshift.com/pub/openshift-v4/x86_64/clients/ocp/4.22.3/", true},
		{&Check{}, func(o *schema.OpenShift) { o.PullSecret = &schema.File{Unavailable: "no key"} }, "", "no key", false},
		{&Check{}, func(o *schema.OpenShift) { o.Manifests = []schema.Manifest{{Unavailable: "no key"}} }, "", "no key", false},
		{&Check{}, func(o *schema.OpenShift) { o.PullSecret = schema.NewFile("pull", []byte("hunter2")) }, "pull is no pull secret", "", false},
		{&Check{Program: newCanned(), Clouds: token}, func(o *schema.OpenShift) { o.Platform = schema.PlatformOpenStack }, "", "would soon expire", true},
		{&Check{Program: newCanned(), Clouds: own}, func(o *schema.OpenShift) { o.Platform = schema.PlatformOpenStack }, "", "an entry planctl-cluster-edge", true},
	} {
		view := viewOf(t, "")
		c.change(view.Cluster.OpenShift)
		got := inspect(t, c.check, view).Installer
		if !strings.Contains(got.Fault, c.fault) || !strings.Contains(got.Blocked, c.blocked) || got.Fault != "" && got.Blocked != "" || (got.Inputs != "") != c.hasInputs {
			t.Errorf("want %q, got %+v", c.fault+c.blocked, got)
		}
		if err := create(t, c.check, view); err == nil || err.Error() != got.Fault+got.Blocked {
			t.Errorf("want %q, got %v", c.fault+c.blocked, err)
		}
	}
}

func TestNotesLastUntilThereAreKeysAndAnInstalledClusterCostsNothing(t *testing.T) {
	view, program := viewOf(t, `openshift: platform: "openstack", nodes: gpu: {role: "worker", replicas: 1}`), newCanned()
	check, record := &Check{Program: program, Clouds: clouds.FromYAML([]byte(cloudsYAML))}, view.Sites[0].Record
	if notes := inspect(t, check, view).Notes; len(notes) != 2 || !strings.Contains(notes[0], "one pool") || !strings.Contains(notes[1], "not checked") {
		t.Errorf("got %q", notes)
	}
	record.Keys.ID = "keys"
	if found := inspect(t, check, view); len(found.Notes) > 0 || found.Installer.Inputs == "" {
		t.Errorf("with keys: %+v", found)
	}
	record.Install.Complete, program.calls = true, 0
	if found := inspect(t, check, view); found.Installer != nil || program.calls > 0 {
		t.Errorf("once installed: %+v after %d calls", found.Installer, program.calls)
	}
}

func TestAnOutputIsForgotten(t *testing.T) {
	base := viewOf(t, "")
	for name, change := range map[string]func(*planner.View){
		"once the record names keys": func(v *planner.View) {
			v.Sites = []planner.SiteView{{Name: "main", Record: &providers.StoredRecord{}}}
			v.Sites[0].Record.Keys.ID = "keys"
		},
		"with other inputs":     func(v *planner.View) { v.Cluster = viewOf(t, "nodes: worker: replicas: 0").Cluster },
		"once its plan is gone": func(v *planner.View) { v.Name, v.Fleet = "other", &schema.Fleet{Sites: v.Fleet.Sites} },
		"when it is old":        func(v *planner.View) { v.Now = v.Now.Add(2 * keptFor) },
	} {
		check, view := &Check{Program: newCanned()}, base
		if err := create(t, check, view); err != nil || inspect(t, check, view).Installer.Output == nil {
			t.Fatal("there is no output: ", err)
		}
		change(&view)
		if inspect(t, check, view).Installer.Output != nil || inspect(t, check, base).Installer.Output != nil {
			t.Errorf("it is kept %s", name)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		check := &Check{Program: newCanned()}
		err := create(t, check, base)
		time.Sleep(2 * keptFor)
		if err != nil || check.recall(base, inspect(t, &Check{}, base).Installer.Inputs) != nil {
			t.Error("it is kept without inspections: ", err)
		}
	})
}

func TestUnfitOutputIsRefused(t *testing.T) {
	view := viewOf(t, "")
	for _, c := range [][3]string{
		{schema.AssetWorker, "", "it has written no worker.ign"},
		{PasswordFile, "\n", "it has written no auth/kubeadmin-password"},
		{schema.AssetCtlplane, `{"ignition": hunter2`, "its master.ign "},
		{MetadataFile, `{"infraID": "a/b", "clusterID": "c"}`, "lacks an infraID"},
		{KubeconfigFile, strings.Replace(string(newCanned().files[KubeconfigFile]), "token: token-hunter2", "exec: {command: x}", 1), "runs a command"},
		{schema.AssetBootstrap, strings.Repeat(" ", maxFile+1), "too large"},
		{KubeconfigFile, string(newCanned().files[KubeconfigFile]) + "\n#" + strings.Repeat("x", providers.MaxSealed*7/8), "too large"},
	} {
		program := newCanned()
		program.files[c[0]] = []byte(c[1])
		check := &Check{Program: program}
		err, found := create(t, check, view), inspect(t, check, view).Installer
		refusal, refused := errors.AsType[*providers.Refusal](err)
		if !refused || !strings.Contains(refusal.Message, c[2]) || strings.Contains(refusal.Message, "hunter2") || found.Output != nil {
			t.Fatalf("want %q, got %v", c[2], err)
		}
		if refusal.Inputs != found.Inputs || !refusal.At.Equal(view.Now) {
			t.Errorf("got %+v", *refusal)
		}
	}
}
