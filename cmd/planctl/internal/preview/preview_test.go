package preview

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/schema/load"
)

const shared = `package plans
fleet: name: "acme"
site: east: openstack: {cloud: "lab", externalNetwork: "public"}
cluster: edge: {
	site: "east"
	machine: {image: *"rhcos" | string, flavor: "m1.large"}
	ready: "running"
	nodes: ctlplane: replicas: *3 | int
	nodes: worker: replicas: *2 | int
}
`

// side reads the shared plan with more fields for its cluster, and pairs of names and contents.
func side(t *testing.T, cluster string, more ...string) Side {
	t.Helper()
	files := fstest.MapFS{"plan.cue": {Data: []byte(shared + "cluster: edge: {" + cluster + "}")}}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = &fstest.MapFile{Data: []byte(more[i+1])}
	}
	s := Side{Source: load.Source{FS: files, Dir: "."}}
	s.Fleet = new(load.Loader).Load(t.Context(), s.Source)
	if len(s.Fleet.Errors()) > 0 {
		t.Fatal(s.Fleet.Errors())
	}
	return s
}

func outcome(base, head Side) string {
	var lines []string
	for _, c := range Revisions(base, head, nil, time.Now()).Clusters {
		lines = append(lines, c.Changes...)
		for _, a := range c.Actions {
			line := fmt.Sprint(a.Verb, " ", a.Key)
			if a.Held() {
				line += " held " + string(a.Hold.Code)
			}
			lines = append(lines, line)
		}
		for _, unknown := range c.Unknown {
			lines = append(lines, "? "+unknown)
		}
	}
	return strings.Join(lines, "; ")
}

func TestRevisions(t *testing.T) {
	const rich = `kubeconfig: "secret:k", loadBalancer: kind: "vm", windows: [{start: "02:00", duration: "4h"}], access: ssh: ["192.0.2.0/24"]
		nodes: worker: {disks: [{name: "d", sizeGiB: 5}], taints: [{key: "a", effect: "NoSchedule"}], files: [{path: "/a", content: "a"}]}`
	for name, c := range map[string]struct{ base, head, want string }{
		"the same":     {rich, rich, ``},
		"the budget":   {`nodes: worker: replicas: 20`, ``, `nodes.worker.replicas 20 -> 2(; delete node edge-worker-\d+ held budget){18}`},
		"waking":       {`state: "stopped"`, ``, `state stopped -> present; \? it was stopped: its VMs would be started.*`},
		"protection":   {`protect: true`, `state: "absent"`, `state present -> absent; protect true -> false(; delete node \S+ held protected){5}`},
		"a list":       {``, `access: ssh: ["192.0.2.0/24"]`, `access.ssh \(none\) -> \[192.0.2.0/24\]`},
		"voters":       {``, `nodes: ctlplane: replicas: 5`, `.* 3 -> 5(; create node edge-ctlplane-[34] held membership){2}`},
		"OpenShift's":  {`kubeconfig: "secret:k"`, `kubeconfig: "secret:k", nodes: ctlplane: replicas: 5`, `.*create node edge-ctlplane-3; .*\? whether the voters can change.*`},
		"still to do":  {`nodes: bootstrap: {}`, `nodes: bootstrap: {}, nodes: worker: labels: a: "b"`, `nodes.worker.labels.a is added`},
		"bootstrap":    {`nodes: bootstrap: {}`, `nodes: bootstrap: replicas: 0`, `.*delete node edge-bootstrap.*`},
		"a new secret": {``, `nodes: worker: ignition: "secret:w"`, `nodes.worker.ignition is added; \? .*replaced, as secret:w needs --secrets-dir`},
		"beside a secret": {
			`nodes: worker: files: [{path: "/a", source: "secret:a"}, {path: "/b", content: "1"}]`,
			`nodes: worker: files: [{path: "/a", source: "secret:a"}, {path: "/b", content: "2"}]`,
			`nodes.worker.files\[1\].content changes; \? nodes.worker.files: whether.*`,
		},
		"no hold for a missing key": {
			`nodes: worker: ignition: "secret:w"`, `nodes: worker: {ignition: "secret:w", image: "next"}`,
			`.*rhcos -> next(; replace node \S+ held approval){2}`,
		},
		"unpaused": {`paused: true`, ``, `paused true -> false; \? it was paused.*`},
	} {
		if got := outcome(side(t, c.base), side(t, c.head)); !regexp.MustCompile("^(?:" + c.want + ")$").MatchString(got) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestSealedManifestsAreComparedAsStored(t *testing.T) {
	with := func(sealed string) Side {
		return side(t, `kubeconfig: "secret:k", postInstall: ["apps"]`, "apps/a.yaml.age", sealed)
	}
	if got := outcome(with("one\n"), with("one\r\n")); got != "" {
		t.Errorf("other line ends: got %s", got)
	}
	if got := outcome(with("one\n"), with("two\n")); !strings.Contains(got, "? postInstall[0]: whether its content differs") {
		t.Errorf("another content: got %s", got)
	}
}
