package harness

import (
	"os"
	"regexp"
)

// InterruptWhen runs a planctl command until try returns nil, ends it as Ctrl-C does, and returns all that it printed.
func (s *Shell) InterruptWhen(what string, try func() error, args ...string) string {
	s.t.Helper()
	running := s.start(regexp.MustCompile(`()`), binary, args...)
	Eventually(s.t, what, func() error {
		running.mustRun()
		return try()
	})
	check(s.t, running.cmd.Process.Signal(os.Interrupt))
	<-running.exited
	return running.Log()
}
