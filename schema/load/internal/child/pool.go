package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// silenceFactor, times the limit, is how long a child may be silent. It ends one that hangs or is stopped.
const silenceFactor = 30

// The errors of a task that passed a limit.
var (
	ErrTime   = errors.New("too much time")
	ErrMemory = errors.New("too much memory")
)

// A Pool holds the children that wait for a task. It is safe for concurrent use.
type Pool struct {
	limits Limits
	*sharedChildren
}

// A sharedChildren is the children that pools share.
type sharedChildren struct {
	program func() (string, error)

	mu   sync.Mutex
	idle []*process
}

// NewPool returns a pool that starts children as they are needed.
func NewPool(limits Limits) *Pool { return &Pool{limits, &sharedChildren{program: ownProgram()}} }

// Shortened returns a pool of the same children, with the time divided by a number.
func (pool *Pool) Shortened(divisor int) *Pool {
	return &Pool{Limits{Time: pool.limits.Time / time.Duration(divisor), MemoryBytes: pool.limits.MemoryBytes}, pool.sharedChildren}
}

type process struct {
	cmd *exec.Cmd
	in  *cbor.Decoder
	out *cbor.Encoder
}

// Run has a child do a task, and answers its questions meanwhile.
func Run[Result, Task, Question, Answer any](ctx context.Context, pool *Pool, task Task, answer func(Question) Answer) (result Result, err error) {
	p, err := pool.take()
	if err != nil {
		return result, fmt.Errorf("cannot start a process: %w", err)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go p.watchMemory(ctx, pool.limits.MemoryBytes, func() { end(ErrMemory) })
	keep := context.AfterFunc(ctx, p.kill)
	m, err := p.exchange(pool.limits, task)
	for err == nil && !m.Result {
		var question Question
		question, err = decode[Question](m)
		if err == nil {
			m, err = p.exchange(pool.limits, answer(question))
		}
	}
	if err == nil {
		result, err = decode[Result](m)
	}
	if keep() && err == nil {
		pool.put(p)
		return result, nil
	}
	switch state := p.end(); {
	case state.ExitCode() == statusTime:
		return result, ErrTime
	case state.ExitCode() == statusMemory || errors.Is(context.Cause(ctx), ErrMemory):
		return result, ErrMemory
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.EPIPE):
		return result, fmt.Errorf("a message did not get through, which is a bug in planctl: %w", err)
	default:
		return result, fmt.Errorf("its process ended with %s", state)
	}
}

func (p *process) exchange(limits Limits, body any) (m message, err error) {
	defer time.AfterFunc(silenceFactor*limits.Time, p.kill).Stop()
	err = send(p.out, message{Limits: limits}, body)
	if err == nil {
		err = p.in.Decode(&m)
	}
	return m, err
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // It may have exited.

func (p *process) end() *os.ProcessState {
	p.kill()
	_ = p.cmd.Wait() // The state tells it.
	return p.cmd.ProcessState
}

func (pool *Pool) take() (*process, error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	last := len(pool.idle) - 1
	if last < 0 {
		return pool.start()
	}
	p := pool.idle[last]
	pool.idle = pool.idle[:last]
	return p, nil
}

func (pool *Pool) put(p *process) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, p)
}

// Drain ends the children that wait, so that their memory is free for what follows. A nil pool has none.
func (pool *Pool) Drain() {
	if pool == nil {
		return
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, p := range pool.idle {
		p.end()
	}
	pool.idle = nil
}

func (pool *Pool) start() (*process, error) {
	program, err := pool.program()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: program, Args: []string{os.Args[0], argument},
		// There is a child for each core.
		Env: append(os.Environ(), "GOMAXPROCS=1"),
		// Ctrl-C is for the parent, which would otherwise take the child's end for a crash.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{cmd: cmd, in: decoding().NewDecoder(stdout), out: cbor.NewEncoder(stdin)}, cmd.Start()
}
