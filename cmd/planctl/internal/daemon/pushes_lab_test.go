//go:build lab

package daemon

import "testing"

func TestLabTwoThousandPushesStayFlat(t *testing.T) {
	early, late := followPushes(t, 2000)
	t.Logf("after 200 pushes %+v, after 2,000 %+v", early, late)
	// The ancestry of each commit is kept on purpose. Idle connections come and go.
	if late.heapKiB > early.heapKiB+1024 || late.goroutines > early.goroutines+30 || late.files > early.files+20 {
		t.Error("the daemon leaks")
	}
}
