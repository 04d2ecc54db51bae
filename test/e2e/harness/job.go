//go:build lab

package harness

import (
	"bytes"
	"cmp"
	"context"
	"os/exec"
	"testing"
)

// A Job is a planctl command that runs while the test goes on.
type Job struct {
	t      *testing.T
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
}

// Start starts a planctl command, such as a sync to interrupt. The test must Wait for it.
func (s *Shell) Start(args ...string) *Job {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), cmp.Or(s.JobLimit, patience))
	s.t.Cleanup(cancel)
	job := &Job{t: s.t, cmd: s.command(ctx, binary, args...), ended: make(chan struct{})}
	job.cmd.Stdout = s.echoing(&job.output)
	job.cmd.Stderr = job.cmd.Stdout
	check(s.t, job.cmd.Start())
	go func() {
		defer close(job.ended)
		_ = job.cmd.Wait() // Wait reads the status
	}()
	s.t.Cleanup(func() { <-job.ended }) // the test's context has ended, which kills it
	return job
}

// Ended returns the job's exit status, if it has one yet.
func (j *Job) Ended() (status int, ended bool) {
	select {
	case <-j.ended:
		return j.cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Await waits for something that the job brings about, and ends the test if the job ends first.
func (j *Job) Await(event <-chan struct{}) {
	j.t.Helper()
	select {
	case <-event:
	case <-j.ended:
		j.t.Fatalf("%s ended too soon:\n%s", j.cmd, &j.output)
	}
}

// Kill is kill -9. Any goroutine may call it.
func (j *Job) Kill() { _ = j.cmd.Process.Kill() } // Wait tells if it had ended by itself

// Killed is the status of a job that a signal ended.
const Killed = -1

// Wait ends the test unless the job ends with this status, and returns all that it printed.
func (j *Job) Wait(status int) string {
	j.t.Helper()
	if <-j.ended; j.cmd.ProcessState.ExitCode() != status {
		j.t.Fatalf("%s: want exit status %d, got %v\n%s", j.cmd, status, j.cmd.ProcessState, &j.output)
	}
	return j.output.String()
}
