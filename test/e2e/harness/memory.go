package harness

import (
	"fmt"
	"os"
	"strings"
)

// Memory returns the program's resident megabytes, now and at their peak so far. It needs Linux.
func (s *Server) Memory() (now, peak float64) {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	check(s.t, err)
	megabytes := func(field string) (kibibytes float64) {
		_, rest, _ := strings.Cut(string(status), field)
		_, err := fmt.Sscan(rest, &kibibytes)
		check(s.t, err)
		return kibibytes * 1024 / 1e6
	}
	return megabytes("VmRSS:"), megabytes("VmHWM:")
}
