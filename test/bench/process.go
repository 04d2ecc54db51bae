package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	sampleEvery = 20 * time.Millisecond
	// ticksPerSecond is the unit of times in /proc.
	ticksPerSecond = 100
)

// A shell starts programs in a folder, with none of the user's credentials or settings.
type shell struct {
	dir string
	env []string
}

// A process is a program that is watched with its descendants: planctl evaluates in
// children, and OpenTofu has its provider. The kernel's own totals leave out a child
// that is not waited for, and give the largest process's memory and not the sum.
type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	began  time.Time
	// ended is closed once took and err are set.
	ended chan struct{}
	took  time.Duration
	err   error

	mu sync.Mutex
	// ours tells of each process seen so far whether it is of the family.
	ours      map[int]bool
	ticks     map[int]float64
	kilobytes float64
}

func (s shell) start(ctx context.Context, program string, args ...string) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, program, args...), ended: make(chan struct{}), ticks: map[int]float64{}}
	p.cmd.Dir, p.cmd.Env = s.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir}, s.env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	// Interrupted, each tool leaves things so that it can tear them down.
	p.cmd.SysProcAttr, p.cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Minute
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(os.Interrupt) }
	p.began = time.Now()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.ours = map[int]bool{p.cmd.Process.Pid: true}
	go func() {
		defer close(p.ended)
		p.err = p.cmd.Wait()
		p.took = time.Since(p.began)
	}()
	go func() {
		for {
			select {
			case <-p.ended:
				return
			case <-time.After(sampleEvery):
				p.sample()
			}
		}
	}()
	return p, nil
}

// run runs a program to its end, which must be a success.
func (s shell) run(ctx context.Context, program string, args ...string) (cost, error) {
	p, err := s.start(ctx, program, args...)
	if err != nil {
		return cost{}, err
	}
	if <-p.ended; p.err != nil {
		return cost{}, p.failure()
	}
	used, state := p.used(), p.cmd.ProcessState
	used.seconds, used.cpu = p.took.Seconds(), max(used.cpu, (state.UserTime()+state.SystemTime()).Seconds())
	return used, nil
}

func (p *process) failure() error {
	output := p.output.Bytes()
	// The first error may be far from the end.
	output = output[max(bytes.Index(output, []byte("error")), 0):]
	if keep := 2000; len(output) > 2*keep {
		output = slices.Concat(output[:keep], []byte("\n...\n"), output[len(output)-keep:])
	}
	return fmt.Errorf("%s: %v\n%s", p.cmd, p.cmd.ProcessState, output)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	<-p.ended
}

// await waits until something is so, while the process runs.
func (p *process) await(every time.Duration, done func() bool) error {
	for !done() {
		select {
		case <-p.ended:
			if done() {
				return nil
			}
			return p.failure()
		case <-time.After(every):
		}
	}
	return nil
}

// used returns the time and the CPU so far, and the most memory since the last call.
func (p *process) used() (c cost) {
	p.sample()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ticks := range p.ticks {
		c.cpu += ticks / ticksPerSecond
	}
	c.seconds, c.megabytes, p.kilobytes = time.Since(p.began).Seconds(), p.kilobytes*1024/1e6, 0
	return c
}

// sample adds up the family's resident memory. The pages of a program's file count once.
func (p *process) sample() {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries, _ := os.ReadDir("/proc")
	var total float64
	files := map[string]float64{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if ours, known := p.ours[pid]; err != nil || known && !ours {
			continue
		}
		folder := "/proc/" + entry.Name()
		stat, _ := os.ReadFile(folder + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 13 {
			continue // It has just ended.
		}
		p.ours[pid] = p.ours[pid] || p.ours[int(value(fields[1]))]
		if !p.ours[pid] {
			continue
		}
		p.ticks[pid] = value(fields[11]) + value(fields[12])
		status, _ := os.ReadFile(folder + "/status")
		program, _ := os.Readlink(folder + "/exe")
		total += statusValue(string(status), "RssAnon:")
		files[program] = max(files[program], statusValue(string(status), "RssFile:"))
	}
	for _, kilobytes := range files {
		total += kilobytes
	}
	p.kilobytes = max(p.kilobytes, total)
}

func statusValue(status, name string) float64 {
	_, rest, _ := strings.Cut(status, name)
	text, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return value(text)
}

func value(text string) float64 {
	x, _ := strconv.ParseFloat(text, 64) // What /proc lacks counts as 0.
	return x
}
