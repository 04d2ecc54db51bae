package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait, and measures nothing. On two busy cores the lab builds a balancer for over five minutes.
const patience = 10 * time.Minute

const timeToReport = 20 * time.Second

// Eventually waits until try returns nil, and otherwise ends the test with its last error.
func Eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	// A test that runs into -timeout shows no log, and leaves its programs behind.
	if end, limited := t.Deadline(); limited && end.Add(-timeToReport).Before(deadline) {
		deadline = end.Add(-timeToReport)
	}
	for {
		began := time.Now()
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		// A lab shares its cores between answering and building, so a slow answer earns it a rest.
		time.Sleep(min(max(time.Since(began), 300*time.Millisecond), 2*time.Second))
	}
}

// A Server is a program that answers HTTP on loopback. A test that fails shows its log.
type Server struct {
	Address string

	t      *testing.T
	cmd    *exec.Cmd
	name   string
	log    string
	exited chan struct{}
	client http.Client
}

// start runs a program that picks its own port, so that no other can take it first. The
// first group of announcement finds the address in its log.
func (s *Shell) start(announcement *regexp.Regexp, program string, args ...string) *Server {
	t := s.t
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { log.Close() })
	server := &Server{
		t: t, name: filepath.Base(program), log: log.Name(), exited: make(chan struct{}),
		cmd: s.command(t.Context(), program, args...), client: http.Client{Transport: s.transport},
	}
	server.cmd.Stdout = s.echoing(log)
	server.cmd.Stderr = server.cmd.Stdout
	check(t, server.cmd.Start())
	go func() {
		defer close(server.exited)
		_ = server.cmd.Wait() // Stop reads the status
	}()
	t.Cleanup(func() {
		<-server.exited // the test's context has ended, which kills it
		if t.Failed() && s.Echo == nil {
			t.Logf("log of %s:\n%s", server.name, server.Log())
		}
	})
	Eventually(t, server.name+" to listen", func() error {
		server.mustRun()
		match := announcement.FindStringSubmatch(server.Log())
		if match == nil {
			return fmt.Errorf("its log does not match %s", announcement)
		}
		server.Address = match[1]
		return nil
	})
	return server
}

func (s *Server) mustRun() {
	s.t.Helper()
	select {
	case <-s.exited:
		s.t.Fatalf("%s has ended: %s", s.name, s.cmd.ProcessState)
	default:
	}
}

// Log returns what the program has printed so far.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.log)
	check(s.t, err)
	return string(text)
}

// Stop sends SIGTERM, and ends the test unless the program then exits with status 0.
func (s *Server) Stop() {
	s.t.Helper()
	s.mustRun()
	check(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Fatalf("%s ignores SIGTERM", s.name)
	}
	if !s.cmd.ProcessState.Success() {
		s.t.Fatalf("%s after SIGTERM: %s", s.name, s.cmd.ProcessState)
	}
}

// Kill is kill -9.
func (s *Server) Kill() {
	s.t.Helper()
	s.mustRun()
	check(s.t, s.cmd.Process.Kill())
	<-s.exited
}

// Get returns the body at a path. Any status but 200 is an error.
func (s *Server) Get(path string) ([]byte, error) {
	s.t.Helper()
	s.mustRun()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Address+path, nil)
	check(s.t, err)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return body, err
}
