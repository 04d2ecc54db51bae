package main

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/cmd/planctl/internal/forge/forgetest"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
)

// gitHost stands in for a Git host.
//
//	host start KIND    serves the folder ops/plans at $REPO, and takes the token in the file "token"
//	host hang          has the API answer no more
//	host shows REGEXP  waits until a status matches, and prints all that were posted
//	host unasked       checks that the API has had no request
func gitHost(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	switch args[0] {
	case "start":
		w.forge = startGitHost(ts, args[1])
	case "hang":
		w.forge.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	case "shows":
		text, _ := eventually(ts, false, args[1], func() (text string) {
			for _, s := range w.forge.Posts() {
				text += fmt.Sprintf("%s %s: %s; %s; %s\n", s.Commit, s.State, s.Description, s.Context, s.Link)
			}
			return text
		})
		fmt.Fprint(ts.Stdout(), text)
	case "unasked":
		if n := w.forge.Requests(); n > 0 {
			ts.Fatalf("the API has had %d requests", n)
		}
	default:
		ts.Fatalf("unknown: host %s", args[0])
	}
}

func startGitHost(ts *testscript.TestScript, kind string) *forgetest.Host {
	program, err := exec.LookPath("git")
	ts.Check(err)
	api := forgetest.New(kind, "ops/plans", strings.TrimSpace(ts.ReadFile("token")))
	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/ops/", &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + ts.MkAbs("."), "GIT_HTTP_EXPORT_ALL=1"}})
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("REPO", server.URL+"/ops/plans")
	return api
}

func TestEachDaemonOfARepositoryHasItsOwnContext(t *testing.T) {
	for _, c := range []struct {
		folder, ref string
		names       []string
		want        string
	}{
		{"", "", nil, "planctl serve"},
		{"./fleets/west/", "prod", nil, "planctl serve fleets/west@prod"},
		{".", "", []string{"shop", "edge"}, "planctl serve (edge, shop)"},
	} {
		if got := statusContext(c.folder, c.ref, selection.Selection{Names: c.names}); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
