package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// runLimit is for both commands of a run. They take seconds, unless a cloud is slow to answer.
	runLimit   = 10 * time.Minute
	runsAtOnce = 2
	// maxOutput is how much is kept of what a command prints.
	maxOutput = 1 << 20
	// pipeDelay is how long a process that the installer has left behind may hold its output open.
	pipeDelay = time.Second
)

var errCannotStart = errors.New("it cannot start")

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it has not ended within %s", limit))
}

// Run implements Program.
func (f *Folder) Run(ctx context.Context, job Job) (map[string][]byte, error) {
	if err := f.runs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.runs.Release(1)
	ctx, cancel := withLimit(ctx, f.runLimit)
	defer cancel()
	found, err := f.find(ctx, job.Need)
	if err != nil {
		return nil, err
	}
	w, err := newWorkspace()
	if err != nil {
		return nil, err
	}
	defer w.remove()
	if job.Cloud != nil {
		w.env = append(w.env, networkEnvironment()...)
		if err := writeCloud(w.dir, job.Cloud); err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenRoot(filepath.Join(w.dir, assetsFolder))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	err = w.create(ctx, filepath.Join(f.dir, found.name), dir, job)
	return readOutput(dir), err
}

// create has the installer fill a folder. Each step consumes the files of the one before.
func (w *workspace) create(ctx context.Context, program string, dir *os.Root, job Job) error {
	if err := dir.WriteFile("install-config.yaml", job.InstallConfig, 0o600); err != nil {
		return err
	}
	if _, err := w.run(ctx, program, "create", "manifests", "--dir", dir.Name()); err != nil {
		return err
	}
	if err := editManifests(dir, job.Manifests); err != nil {
		return err
	}
	_, err := w.run(ctx, program, "create", "ignition-configs", "--dir", dir.Name())
	return err
}

// readOutput leaves out what is no plain file, or cannot be read.
func readOutput(dir *os.Root) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range OutputFiles {
		if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := dir.Open(name); err == nil {
			if content, err := io.ReadAll(io.LimitReader(file, maxFile+1)); err == nil {
				files[name] = content
			}
			_ = file.Close() // It was only read.
		}
	}
	return files
}

// run returns what a command prints, once it and all that it has started have ended.
func (w *workspace) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w.dir, w.env, &stdout, &stderr, pipeDelay
	cmd.SysProcAttr = processAttributes()
	cmd.Cancel = func() error { return killGroup(cmd.Process) }
	// Linux kills the child when the thread that has started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err
		}
		return nil, fmt.Errorf("%w: %w", errCannotStart, err)
	}
	err := cmd.Wait()
	_ = killGroup(cmd.Process) // As a rule it is empty by now.
	switch state := cmd.ProcessState; {
	case state != nil && state.Success():
		return stdout.lines(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case state != nil && state.Exited():
		return nil, &ExitError{Status: state.ExitCode(), Stderr: string(stderr.lines())}
	}
	return nil, fmt.Errorf("it was killed, as for lack of memory: %w", err)
}

// A tail keeps the end of what is written to it.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.data = append(t.data, data...)
	if len(t.data) > 2*maxOutput {
		t.data, t.cut = append(t.data[:0], t.data[len(t.data)-maxOutput:]...), true
	}
	return len(data), nil
}

// lines leaves out a line that has lost its start, as half a secret might not be known for one.
func (t *tail) lines() []byte {
	if !t.cut {
		return t.data
	}
	_, whole, _ := bytes.Cut(t.data, []byte("\n"))
	return whole
}
