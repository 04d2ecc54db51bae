package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/internal/sandbox"
)

var release = flag.String("release", "", "`path` of a released planctl, whose writes become the fixtures that testdata/upgrade lacks")

// TestUpgrade fills a sandbox as a release did, by repeating that release's writes, and runs
// this program on it. Each format version has a script, and its fixtures never change.
func TestUpgrade(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "upgrade"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			err := setUp(env)
			tape := new(tape)
			tape.cloud = sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1, NewID: tape.newID})
			env.Values["world"].(*world).cloud.Store(tape.cloud)
			env.Values["tape"] = tape
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "cloud": cloud, "replace": replace, "await": await, "released": released,
			// The records name their commit, so its hash must be the same in each run.
			"push": func(ts *testscript.TestScript, _ bool, args []string) { pushAt(ts, args[0], time.Unix(0, 0).UTC()) },
		},
	})
}

// A write is one line of a fixture: a request that the sandbox carried out.
type write struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Header http.Header     `json:"header"`
	Body   json.RawMessage `json:"body,omitempty"`
	// IDs holds those of what it made, by name. Later writes, records and approvals depend on them.
	IDs map[string][]string `json:"ids,omitempty"`
}

// A tape takes writes to a sandbox one at a time, to capture or to repeat them.
type tape struct {
	cloud *sandbox.Cloud
	// given holds the IDs to hand out, and made those that were. Both are nil between writes.
	given, made map[string][]string
}

func (t *tape) newID(name string) string {
	id := uuid.NewString()
	if given := t.given[name]; len(given) > 0 {
		id, t.given[name] = given[0], given[1:]
	}
	if t.made != nil {
		t.made[name] = append(t.made[name], id)
	}
	return id
}

// released FIXTURE [-refusing=PATTERN] STATUS ARG... leaves the sandbox as the release did, when
// it ran with these arguments and the sandbox refused the requests that match.
func released(ts *testscript.TestScript, _ bool, args []string) {
	t, fixture := ts.Value("tape").(*tape), filepath.Join("testdata", "upgrade", args[0])
	data, err := os.ReadFile(fixture)
	if os.IsNotExist(err) && *release != "" {
		ts.Check(os.WriteFile(fixture, t.capture(ts, args[1:]), 0o600))
		return
	}
	ts.Check(err)
	t.repeat(ts, data)
}

func (t *tape) repeat(ts *testscript.TestScript, fixture []byte) {
	const login = `{"auth": {
		"identity": {"methods": ["password"], "password": {"user": {"name": "lab", "password": "lab", "domain": {"name": "Default"}}}},
		"scope": {"project": {"name": "lab", "domain": {"name": "Default"}}}}}`
	send := func(w write) http.Header {
		request, reply := httptest.NewRequest(w.Method, w.Path, bytes.NewReader(w.Body)), httptest.NewRecorder()
		request.Header, t.given = w.Header, w.IDs
		t.cloud.ServeHTTP(reply, request)
		t.given = nil
		if reply.Code >= http.StatusMultipleChoices {
			ts.Fatalf("the sandbox refuses what the release wrote: %s %s: %d %s", w.Method, w.Path, reply.Code, reply.Body)
		}
		return reply.Header()
	}
	token := send(write{
		Method: http.MethodPost, Path: "/identity/v3/auth/tokens", Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(login),
	}).Get("X-Subject-Token")
	for line := range bytes.Lines(fixture) {
		var w write
		ts.Check(json.Unmarshal(line, &w))
		w.Header.Set("X-Auth-Token", token)
		send(w)
	}
}

func (t *tape) capture(ts *testscript.TestScript, args []string) []byte {
	if pattern, found := strings.CutPrefix(args[0], "-refusing="); found {
		defer t.cloud.Intercept(sandbox.Always(pattern, sandbox.Fault{Status: http.StatusForbidden}))()
		args = args[1:]
	}
	var turn sync.Mutex
	var writes []write
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		if w, done := t.pass(out, r); done {
			writes = append(writes, w)
		}
	}))
	const variable = "OS_CLIENT_CONFIG_FILE"
	defer ts.Setenv(variable, ts.Getenv(variable))
	ts.Setenv(variable, ts.MkAbs("capture.yaml"))
	ts.Check(os.WriteFile(ts.Getenv(variable), sandbox.CloudsYAML(server.URL), 0o600))
	err := ts.Exec(*release, args[1:]...)
	server.Close()
	checkStatus(ts, err, args[0])

	var fixture bytes.Buffer
	for _, w := range writes {
		ts.Check(json.NewEncoder(&fixture).Encode(w))
	}
	return fixture.Bytes()
}

var meaningfulHeader = regexp.MustCompile(`^Content-Type$|Api-Version$`)

// pass hands a request to the sandbox, and returns it if it was a write that succeeded.
func (t *tape) pass(out http.ResponseWriter, r *http.Request) (w write, done bool) {
	body, _ := io.ReadAll(r.Body) // The sandbox refuses one that is cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	w = write{Method: r.Method, Path: r.URL.RequestURI(), Header: http.Header{}, Body: body, IDs: map[string][]string{}}
	for name, values := range r.Header {
		if meaningfulHeader.MatchString(name) {
			w.Header[name] = values
		}
	}
	t.cloud.ResetRequests()
	t.made = w.IDs
	t.cloud.ServeHTTP(out, r)
	t.made = nil
	writes := t.cloud.Writes()
	return w, len(writes) == 1 && writes[0].Status < http.StatusMultipleChoices
}
