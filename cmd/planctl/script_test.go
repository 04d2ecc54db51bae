package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/cmd/planctl/internal/forge/forgetest"
	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
)

func TestMain(m *testing.M) {
	installertest.MainIfInstaller()
	testscript.Main(m, map[string]func(){"planctl": main})
}

// TestScripts runs the real program on testdata/script, each file with a sandbox of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		Setup:               withAuthority(kubetest.NewAuthority(t)),
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "cloud": cloud, "replace": replace, "push": push, "digests": digests,
			"start": start, "await": await, "get": get, "terminate": terminate, "job": job, "host": gitHost,
			"agekey": agekey, "assets": assets, "userdata": userdata, "unwritten": unwritten, "openshift-plan": openshiftPlan,
			"manual-block": manualBlock, "started": started, "credential": credential, "backed-up": backedUp,
			"installer": standIn, "bootstrap": bootstrap, "sealed": sealed, "crash": crash, "example": example,
		},
	})
}

// canary is the secret that scripts plant. It must never show, nor may any token.
const canary = "canary-s3cret"

// A world is what one script runs in.
type world struct {
	cloud  atomic.Pointer[sandbox.Cloud]
	tokens sync.Map
	// images names those that the script has added, by ID.
	images sync.Map
	// echoing has Nova refuse each server, and repeat its user data.
	echoing    atomic.Bool
	background *exec.Cmd
	forge      *forgetest.Host
	// secretsOfRun holds what installerSecrets has read, by folder.
	secretsOfRun map[string][]string

	mu sync.Mutex
	// written holds the body of each write to the cloud, and dialled each HOST:PORT that the proxy has refused.
	written [][]byte
	dialled []string
}

func worldOf(ts *testscript.TestScript) *world { return ts.Value("world").(*world) }

// setUp provides the clouds sandbox, lab-small, wrong (a bad password) and gone (no answer).
// $LATER is a time of day that no script reaches. The addresses that the sandbox hands out may be
// somebody else's, so HTTPS goes to a proxy that refuses it, and looks up no name.
func setUp(env *testscript.Env) error {
	w := &world{secretsOfRun: map[string][]string{}}
	w.cloud.Store(sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1}))
	env.Values["world"] = w
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/gone") {
			panic(http.ErrAbortHandler)
		}
		if w.note(r); r.Method == http.MethodConnect {
			out.WriteHeader(http.StatusForbidden)
			return
		}
		if token := r.Header.Get("X-Auth-Token"); token != "" {
			w.tokens.Store(token, true)
		}
		if w.echoing.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/servers") {
			echoUserData(out, r)
			return
		}
		w.cloud.Load().ServeHTTP(out, r)
		if token := out.Header().Get("X-Subject-Token"); token != "" {
			w.tokens.Store(token, true)
		}
	}))
	env.Defer(server.Close)

	const entry = "  %s: {auth: {auth_url: %q, username: lab, password: %s, project_name: lab, domain_name: Default}}\n"
	clouds := fmt.Appendf(sandbox.CloudsYAML(server.URL), entry, "wrong", server.URL+"/identity/v3", canary)
	clouds = fmt.Appendf(clouds, entry, "gone", server.URL+"/gone/v3", canary)
	file := filepath.Join(env.WorkDir, "clouds.yaml")
	env.Setenv("OS_CLIENT_CONFIG_FILE", file)
	env.Setenv("GONE", server.Listener.Addr().String()+"/gone")
	env.Setenv("SANDBOX", server.URL)
	env.Setenv("HTTPS_PROXY", server.URL)
	env.Setenv("CANARY", canary)
	env.Setenv("LATER", time.Now().UTC().Add(12*time.Hour).Format("15:04"))
	for _, who := range []string{"AUTHOR", "COMMITTER"} {
		env.Setenv("GIT_"+who+"_NAME", "test")
		env.Setenv("GIT_"+who+"_EMAIL", "test@example.com")
	}
	return os.WriteFile(file, clouds, 0o600)
}

func (w *world) note(r *http.Request) {
	body, _ := io.ReadAll(r.Body) // The sandbox refuses one that is cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case r.Method == http.MethodConnect:
		w.dialled = append(w.dialled, r.Host)
	case len(body) > 0 && !strings.HasSuffix(r.URL.Path, "/auth/tokens"):
		w.written = append(w.written, body)
	}
}

func (w *world) noted() (written [][]byte, dialled []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.written), slices.Clone(w.dialled)
}

func checkSecrets(ts *testscript.TestScript, output string) {
	refuse(ts, output, append(installerSecrets(ts), canary)...)
	for token := range worldOf(ts).tokens.Range {
		refuse(ts, output, token.(string))
	}
}

func refuse(ts *testscript.TestScript, output string, secrets ...string) {
	for _, secret := range secrets {
		if slices.ContainsFunc(encodings(secret, 2), func(text string) bool { return strings.Contains(output, text) }) {
			ts.Fatalf("the secret %s shows in:\n%s", secret, output)
		}
	}
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != want {
		ts.Fatalf("exit status %d, want %s", status, want)
	}
}

// exits STATUS planctl ARG... runs a command, and checks its status and that it shows no secret.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
	checkSecrets(ts, ts.ReadFile("stdout")+ts.ReadFile("stderr"))
}

// digests [CLUSTER...] sets $DIGESTS to those in the JSON that was just printed.
func digests(ts *testscript.TestScript, _ bool, args []string) {
	var document struct {
		Clusters []struct{ Name, Digest string }
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &document))
	var found []string
	for _, cluster := range document.Clusters {
		if cluster.Digest != "" && (len(args) == 0 || slices.Contains(args, cluster.Name)) {
			found = append(found, cluster.Digest)
		}
	}
	if len(found) == 0 {
		ts.Fatalf("nothing waits for approval")
	}
	ts.Setenv("DIGESTS", strings.Join(found, ","))
}

// cloud inspects the sandbox, or changes it behind planctl's back.
func cloud(ts *testscript.TestScript, _ bool, args []string) {
	c := worldOf(ts).cloud.Load()
	switch args[0] {
	case "servers": // NAME...: the cloud has exactly these
		var names []string
		for _, server := range c.Servers() {
			names = append(names, server.Name)
		}
		if got, want := strings.Join(names, " "), strings.Join(args[1:], " "); got != want {
			ts.Fatalf("the servers are [%s], want [%s]", got, want)
		}
	case "inventory":
		for _, item := range c.Inventory() {
			fmt.Fprintln(ts.Stdout(), item.Kind, item.Name)
		}
		fmt.Fprint(ts.Stdout())
	case "slow": // starts afresh, with servers that never finish building
		worldOf(ts).cloud.Store(sandbox.New(sandbox.Options{BuildTime: time.Hour, PortBindTime: -1}))
	case "zones": // NAME...: starts afresh, with these zones
		worldOf(ts).cloud.Store(sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1, Zones: args[1:]}))
	case "placement":
		for _, server := range c.Servers() {
			fmt.Fprintln(ts.Stdout(), server.Name, server.Zone)
		}
	case "quota": // NAME LIMIT
		limit, err := strconv.Atoi(args[2])
		ts.Check(err)
		c.SetQuota(sandbox.Project, args[1], limit)
	case "echo", "restore":
		worldOf(ts).echoing.Store(args[0] == "echo")
	case "reset":
		c.ResetRequests()
	case "unwritten": // since the last reset
		if writes := c.Writes(); len(writes) > 0 {
			ts.Fatalf("the cloud was written to: %v", writes)
		}
	case "count": // prints the number of requests since the last reset, and resets
		fmt.Fprintln(ts.Stdout(), len(c.Requests()))
		c.ResetRequests()
	case "delete-server":
		ts.Check(c.DeleteServer(args[1]))
	case "stop-server":
		ts.Check(c.StopServer(args[1]))
	case "console": // NAME FILE: the server's log is now the file's text
		ts.Check(c.SetConsole(args[1], ts.ReadFile(args[2])))
	case "add-image":
		worldOf(ts).addImage(args[1], sandbox.Boots)
	case "bad-image": // NAME: adds one from which no server finishes building
		worldOf(ts).addImage(args[1], sandbox.StuckInBuild)
	case "skip": // DURATION: puts the cloud's clock ahead
		d, err := time.ParseDuration(args[1])
		ts.Check(err)
		c.SkipTime(d)
	case "images":
		worldOf(ts).printImages(ts)
	case "fail": // PATTERN STATUS
		status, err := strconv.Atoi(args[2])
		ts.Check(err)
		c.Intercept(sandbox.Always(args[1], sandbox.Fault{Status: status}))
	case "post": // SERVICE PATH JSON: creates something as a member of the project would
		post(ts, args[1], args[2], args[3])
	case "dialled": // prints where planctl has tried to reach a cluster
		_, dialled := worldOf(ts).noted()
		fmt.Fprintln(ts.Stdout(), strings.Join(slices.Compact(slices.Sorted(slices.Values(dialled))), "\n"))
	default:
		ts.Fatalf("unknown: cloud %s", args[0])
	}
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	old := []byte(ts.ReadFile(args[0]))
	if !bytes.Contains(old, []byte(args[1])) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), bytes.ReplaceAll(old, []byte(args[1]), []byte(args[2])), 0o600))
}
