package daemon

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var quickTiming = watchTiming{debounce: 40 * time.Millisecond, recheck: 40 * time.Millisecond}

type watched struct {
	*testing.T
	base    string
	changed <-chan struct{}
}

// beginWatch runs a script in a new folder, and watches the "plans" that it makes.
func beginWatch(t *testing.T, timing watchTiming, script string) watched {
	t.Parallel()
	w := watched{T: t, base: t.TempDir()}
	w.run(script)
	var err error
	w.changed, err = startWatch(t.Context(), filepath.Join(w.base, "plans"), timing)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func (w watched) run(script string) {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.base
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (w watched) signals(within time.Duration) bool {
	select {
	case <-w.changed:
		return true
	case <-time.After(within):
		return false
	}
}

// sees runs each script and wants a signal for it, which no earlier one may have caused.
func (w watched) sees(scripts ...string) {
	w.Helper()
	for _, script := range scripts {
		w.run(script)
		if !w.signals(10 * time.Second) {
			w.Fatalf("no signal after: %s", script)
		}
		for w.signals(5 * quickTiming.debounce) {
		}
	}
}

func TestWatchSeesRenameSaves(t *testing.T) {
	save := "echo new >plans/.a.tmp; mv plans/.a.tmp plans/a.cue"
	beginWatch(t, quickTiming, "mkdir plans; echo >plans/a.cue").sees(save, save, "rm plans/a.cue")
}

func TestWatchSeesConfigMapSwaps(t *testing.T) {
	w := beginWatch(t, quickTiming, "mkdir -p plans/..1; cd plans; echo >..1/a.cue; ln -s ..1 ..data; ln -s ..data/a.cue .")
	for _, next := range []string{"..2", "..3"} {
		w.sees("cd plans; mkdir " + next + "; echo >" + next + "/a.cue; ln -s " + next + " ..data_tmp")
		if err := os.Rename(filepath.Join(w.base, "plans/..data_tmp"), filepath.Join(w.base, "plans/..data")); err != nil {
			t.Fatal(err)
		}
		if !w.signals(10 * time.Second) {
			t.Fatal("no signal after the swap to", next)
		}
	}
}

func TestWatchSeesNestedFolders(t *testing.T) {
	beginWatch(t, quickTiming, "mkdir -p plans/old").sees("echo >plans/old/a.cue", "mkdir -p plans/a/b/c", "echo >plans/a/b/c/a.cue",
		"mv plans/a plans/z", "mkdir plans/z/b/c/d", "echo >plans/z/b/c/d/a.cue")
}

func TestWatchSeesTheFolderReplaced(t *testing.T) {
	beginWatch(t, quickTiming, "mkdir plans").sees("mkdir -p new/a; mv plans old; mv new plans", "echo >plans/a/a.cue",
		"rm -r plans; mkdir plans", "echo >plans/a.cue", "rm -r plans", "mkdir plans", "echo >plans/a.cue")
}

func TestWatchSeesALinkToTheFolderSwapped(t *testing.T) {
	beginWatch(t, quickTiming, "mkdir 1 2; ln -s 1 plans").sees("echo >1/a.cue", "ln -sfn 2 plans", "echo >2/a.cue")
}

func TestWatchIgnoresGit(t *testing.T) {
	w := beginWatch(t, quickTiming, "mkdir -p plans/.git/refs plans/sub")
	w.run("echo >plans/.git/index; echo >plans/.git/refs/main; mkdir plans/sub/.git; echo >beside")
	if w.signals(10 * quickTiming.debounce) {
		t.Fatal("signalled for no plan")
	}
	w.sees("echo >plans/a.cue")
}

func TestWatchWaitsWhileANewFolderIsWritten(t *testing.T) {
	w := beginWatch(t, watchTiming{debounce: 500 * time.Millisecond, recheck: time.Second}, "mkdir plans")
	w.run("mkdir plans/new")
	for range 150 {
		if err := os.WriteFile(filepath.Join(w.base, "plans/new/a.cue"), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
		if w.signals(10 * time.Millisecond) {
			t.Fatal("signalled amid the writes")
		}
	}
	w.sees("true")
}

func TestWatchStartsAndEnds(t *testing.T) {
	dir := t.TempDir()
	for _, bad := range []string{filepath.Join(dir, "missing"), "watch.go"} {
		if _, err := watchFolder(t.Context(), bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s: %v", bad, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	changed, err := watchFolder(ctx, dir)
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	if _, open := <-changed; open {
		t.Error("signalled instead of closing")
	}
}
