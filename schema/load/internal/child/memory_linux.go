package child

import (
	"context"
	"fmt"
	"os"
	"time"
)

// watchMemory calls over if the child passes a limit before ctx ends. The child's own
// watch gets no turn during a long copy, in which it can fill the machine.
func (p *process) watchMemory(ctx context.Context, limit uint64, over func()) {
	tick := time.Tick(checkEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid)) // It may have exited.
		var size, resident, shared uint64
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil && (resident-shared)*uint64(os.Getpagesize()) > limit {
			over()
			return
		}
	}
}
