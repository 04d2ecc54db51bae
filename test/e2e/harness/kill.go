package harness

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"
)

// KillAt runs a planctl command and sends it SIGKILL as soon as a line of its output
// matches. It may run beside other commands.
func (s *Shell) KillAt(pattern string, args ...string) error {
	cmd := s.command(s.t.Context(), binary, args...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	cmd.Stdout = cmd.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	defer cmd.Wait() //nolint:errcheck // It is killed.
	var seen strings.Builder
	for lines, wanted := bufio.NewScanner(stderr), regexp.MustCompile(pattern); lines.Scan(); {
		if wanted.Match(lines.Bytes()) {
			return cmd.Process.Kill()
		}
		fmt.Fprintln(&seen, lines.Text())
	}
	return fmt.Errorf("planctl %s ended before it printed %q:\n%s", args[0], pattern, &seen)
}

// Try runs a planctl command, which has to succeed. It may run beside other commands.
func (s *Shell) Try(args ...string) error {
	if output, err := s.command(s.t.Context(), binary, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("planctl %s: %w\n%s", args[0], err, output)
	}
	return nil
}
