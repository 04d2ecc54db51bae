// Package harness runs the planctl binary as an operator does: with Git, Prometheus and a
// project or a hypervisor in the labs. It imports none of planctl's code, so that a fault there
// cannot hide itself. Whatever a function starts or makes goes when the test ends.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var binary string

// Main builds the binary once and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "planctl-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "planctl")
	// As in a release. Symbols would more than double the time that linking takes.
	build := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "github.com/planctl/planctl/cmd/planctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building planctl: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// A Shell runs programs in a folder, with none of the user's credentials or settings.
type Shell struct {
	Dir string
	Env []string
	// Echo, if set, is told each line that a Job or a Server prints, as it comes.
	Echo func(line string)
	// JobLimit, if set, is how long a Job may run.
	JobLimit time.Duration

	t *testing.T
	// within is a command that runs each program in its own place, and with its own process ID.
	within []string
	// transport, if set, reaches the loopback of that place.
	transport http.RoundTripper
}

// NewShell returns a shell in an empty folder, with these variables besides PATH and HOME.
func NewShell(t *testing.T, env ...string) *Shell {
	return &Shell{t: t, Dir: t.TempDir(), Env: append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...)}
}

// Write writes a file below the shell's folder, and returns its path.
func (s *Shell) Write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Output is what a command printed.
type Output struct{ Stdout, Stderr string }

// Planctl runs a planctl command, and ends the test unless it exits with this status.
func (s *Shell) Planctl(status int, args ...string) Output {
	s.t.Helper()
	output := s.Run(status, binary, args...)
	if strings.Contains(output.Stderr, "\ngoroutine ") { // a panic exits with 2, as an error does
		s.t.Fatalf("planctl %s crashed:\n%s", args[0], output.Stderr)
	}
	return output
}

// Ask runs a planctl command that may fail, and returns its standard output.
func (s *Shell) Ask(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := s.command(s.t.Context(), binary, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("planctl %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, err
}

// Run is Planctl for any program.
func (s *Shell) Run(status int, program string, args ...string) Output {
	s.t.Helper()
	return s.pipe("", status, program, args...)
}

func (s *Shell) pipe(input string, status int, program string, args ...string) Output {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		s.t.Fatalf("%s %s: want exit status %d, got %d (%v)\n%s%s",
			filepath.Base(program), strings.Join(args, " "), status, cmd.ProcessState.ExitCode(), err, &stdout, &stderr)
	}
	return Output{stdout.String(), stderr.String()}
}

func (s *Shell) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	line := slices.Concat(s.within, []string{program}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	return cmd
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
