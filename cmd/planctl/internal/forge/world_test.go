package forge

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planctl/planctl/cmd/planctl/internal/forge/forgetest"
	"github.com/planctl/planctl/internal/gitsource"
)

const token = "canary-s3cret"

var (
	pending   = Status{Pending, "Not converged yet"}
	converged = Status{Success, "Converged"}
	held      = Status{Failure, "Cluster shop is held (approval)"}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// fake starts a host, and returns the options that lead to it.
func fake(t *testing.T, kind Kind) (*forgetest.Host, Options) {
	host := forgetest.New(string(kind), "ops/plans", token)
	server := httptest.NewServer(host)
	t.Cleanup(server.Close)
	return host, Options{Kind: kind, Repo: server.URL + "/ops/plans.git", TokenFile: write(t, token+"\n"), Context: "planctl"}
}

// posts returns what a host has accepted, as "COMMIT STATE".
func posts(host *forgetest.Host) (lines []string) {
	for _, s := range host.Posts() {
		lines = append(lines, s.Commit+" "+s.State)
	}
	return lines
}

// branch is a commit and its ancestors, the newest first.
type branch struct {
	gitsource.History
	commits []string
}

func (b branch) Contains(commit string) (bool, error) { return slices.Contains(b.commits, commit), nil }

func (b branch) Before(_ context.Context, _ []string, _ time.Time, limit int) (earlier []gitsource.Commit, _ error) {
	for _, commit := range b.commits[1:min(limit+1, len(b.commits))] {
		earlier = append(earlier, gitsource.Commit{Hash: commit})
	}
	return earlier, nil
}

func at(status Status, commits ...string) Head {
	return Head{Commit: commits[0], History: branch{commits: commits}, Status: status}
}

// A daemon drives a Poster on the clock of a synctest bubble.
type daemon struct {
	Poster
	t      *testing.T
	log    bytes.Buffer
	errors int
}

func startDaemon(t *testing.T, options Options) *daemon {
	t.Helper()
	host, err := Open(options)
	check(t, err)
	d := &daemon{t: t}
	d.Poster = Poster{Host: host, Log: slog.New(slog.NewTextHandler(&d.log, nil)), OnResult: func(err error) {
		if err != nil {
			d.errors++
		}
	}}
	t.Cleanup(func() {
		if strings.Contains(d.log.String(), token) {
			t.Errorf("the token is in the log:\n%s", &d.log)
		}
	})
	return d
}

// stay has the head stand for a time, in at most 60 steps.
func (d *daemon) stay(head Head, length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(max(length/60, time.Second)) {
		d.step(d.t.Context(), head)
	}
}

// testHost is what all hosts must do, real or not. It needs a bubble, four commits of one branch, the oldest
// first, and all that the host has accepted for a commit and context, as "STATE DESCRIPTION LINK".
func testHost(t *testing.T, options Options, commits []string, history func(commit, context string) []string) {
	const link, moment = "https://planctl.example.com/fleet", 10 * time.Second
	options.Link = link
	head := func(status Status, i int) Head {
		ancestry := slices.Clone(commits[:i+1])
		slices.Reverse(ancestry)
		return at(status, ancestry...)
	}
	shows := func(i int, statuses ...Status) {
		t.Helper()
		var want []string
		for _, s := range statuses {
			want = append(want, fmt.Sprint(s.State, " ", s.Description, " ", link))
		}
		expect(t, history(commits[i], options.Context), want...)
	}
	var d *daemon
	restart := func() {
		t.Helper()
		if d != nil && d.errors > 0 {
			t.Fatal(d.log.String())
		}
		d = startDaemon(t, options)
	}

	// Neither a pass nor a restart repeats a status, and drift takes no success back.
	long := Status{Failure, "The plans are\ninvalid at 🐛/" + strings.Repeat("é", 200)}
	for _, status := range []Status{pending, long, converged, pending, held} {
		for range 2 {
			restart()
			d.stay(head(status, 0), time.Hour)
		}
	}
	shows(0, pending, Status{Failure, "The plans are invalid at ?/" + strings.Repeat("é", 110) + "..."}, converged)

	// An approval takes a failure back.
	d.stay(head(held, 1), moment)
	d.stay(head(pending, 1), time.Hour)
	shows(1, held, pending)

	// A daemon with another context has its own, and leaves this one's alone.
	other := options
	other.Context = "planctl/west@prod (env=dev, a&b)"
	for range 2 {
		startDaemon(t, other).stay(head(converged, 2), moment)
	}
	expect(t, history(commits[2], other.Context), "success Converged "+link)
	shows(1, held, pending)

	// What an earlier daemon has left pending ends when a later commit converges.
	restart()
	d.stay(head(pending, 3), moment)
	shows(1, held, pending)
	d.stay(head(converged, 3), moment)
	restart()
	d.stay(head(converged, 3), moment)
	restart()
	shows(1, held, pending, Status{Success, fmt.Sprintf("Superseded by %.12s, which has converged", commits[3])})
	shows(2)
	shows(3, pending, converged)
}
