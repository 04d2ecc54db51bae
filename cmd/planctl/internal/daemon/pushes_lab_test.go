//go:build lab

package daemon

import (
	"flag"
	"testing"
)

var pushCount = flag.Int("pushes", 400, "how many commits TestLabManyPushesStayFlat follows")

func TestLabManyPushesStayFlat(t *testing.T) {
	early, late := followPushes(t, *pushCount)
	t.Logf("after %d pushes %+v, after %d %+v", *pushCount/10, early, *pushCount, late)
	// The ancestry of each commit is kept on purpose. Idle connections come and go.
	if late.heapKiB > early.heapKiB+1024 || late.goroutines > early.goroutines+30 || late.files > early.files+20 {
		t.Error("the daemon leaks")
	}
}
