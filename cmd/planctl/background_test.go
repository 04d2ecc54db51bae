package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/rogpeppe/go-internal/testscript"
)

// start planctl ARG... runs a command in the background, with its output in the file "log".
func start(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs("log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), log, log
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "GOCOVERDIR", "GORACE", "OS_CLIENT_CONFIG_FILE", "HTTPS_PROXY"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	worldOf(ts).background = cmd
	ts.Defer(func() {
		if cmd.Process.Kill() == nil {
			_ = cmd.Wait() // It was killed.
		}
	})
}

// terminate STATUS sends SIGTERM to the background command, and checks how it ends.
func terminate(ts *testscript.TestScript, _ bool, args []string) {
	cmd := worldOf(ts).background
	ts.Check(cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	ts.Logf("[log]\n%s", ts.ReadFile("log"))
	checkStatus(ts, err, args[0])
	checkSecrets(ts, ts.ReadFile("log"))
}

// crash kills the background command.
func crash(ts *testscript.TestScript, _ bool, _ []string) {
	cmd := worldOf(ts).background
	ts.Check(cmd.Process.Kill())
	checkStatus(ts, cmd.Wait(), "-1")
}

const patience = time.Minute

// eventually reads until the text matches, or with gone until it no longer does.
func eventually(ts *testscript.TestScript, gone bool, pattern string, read func() string) (text string, match []string) {
	matcher := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		text = read()
		checkSecrets(ts, text)
		match = matcher.FindStringSubmatch(text)
		if (match == nil) == gone {
			return text, match
		}
		if time.Now().After(deadline) {
			ts.Fatalf("waited in vain on %q in:\n%s\n[log]\n%s", pattern, text, ts.ReadFile("log"))
		}
	}
}

// await PATTERN [VARIABLE] waits for the log to match, and can keep the first group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	_, match := eventually(ts, false, args[0], func() string { return ts.ReadFile("log") })
	if len(args) > 1 {
		ts.Setenv(args[1], match[1])
	}
}

// [!] get PATH PATTERN asks the daemon until the status line and body match, and prints them.
func get(ts *testscript.TestScript, negate bool, args []string) {
	await(ts, false, []string{`address\W+(127\.0\.0\.1:\d+)`, "ADDRESS"})
	text, _ := eventually(ts, negate, args[1], func() string {
		response, err := http.Get("http://" + ts.Getenv("ADDRESS") + args[0])
		ts.Check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		ts.Check(err)
		return response.Status + "\n" + string(body)
	})
	fmt.Fprint(ts.Stdout(), text)
}

// push DIR commits all of a folder, which it makes a repository, and sets $COMMIT.
func push(ts *testscript.TestScript, _ bool, args []string) { pushAt(ts, args[0], time.Now()) }

func pushAt(ts *testscript.TestScript, dir string, when time.Time) {
	repository, err := git.PlainOpen(ts.MkAbs(dir))
	if errors.Is(err, git.ErrRepositoryNotExists) {
		repository, err = git.PlainInit(ts.MkAbs(dir), false)
	}
	ts.Check(err)
	worktree, err := repository.Worktree()
	ts.Check(err)
	ts.Check(worktree.AddWithOptions(&git.AddOptions{All: true}))
	hash, err := worktree.Commit("Change the plans", &git.CommitOptions{
		Author: &object.Signature{Name: "test", Email: "test@example.com", When: when},
	})
	ts.Check(err)
	ts.Setenv("COMMIT", hash.String())
}
