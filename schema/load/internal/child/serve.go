package child

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
)

const checkEvery = 20 * time.Millisecond

// Serve returns at once, unless this process is a child. That does its parent's tasks, and exits.
func Serve[Task, Result, Question, Answer any](do func(Task, func(Question) Answer) Result) {
	if len(os.Args) != 2 || os.Args[1] != argument {
		return
	}
	in, out := decoding().NewDecoder(os.Stdin), cbor.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // What a library prints must not get between the messages.
	// A task leaves almost nothing behind, so the default would collect many times in each.
	debug.SetGCPercent(300)
	var asking sync.Mutex
	ask := func(question Question) Answer {
		asking.Lock()
		defer asking.Unlock()
		must(send(out, message{}, question))
		answer, _ := receive[Answer](in)
		return answer
	}
	for {
		task, limits := receive[Task](in)
		debug.SetMemoryLimit(int64(limits.MemoryBytes / 4 * 3)) // Garbage must not count.
		done := make(chan struct{})
		go watch(limits, processorTime(), done)
		result := do(task, ask)
		checkMemory(limits) // The watch may have had no turn.
		must(send(out, message{Result: true}, result))
		done <- struct{}{}
	}
}

func receive[T any](in *cbor.Decoder) (T, Limits) {
	var m message
	if in.Decode(&m) != nil {
		os.Exit(0) // The parent has gone.
	}
	body, err := decode[T](m)
	must(err)
	return body, m.Limits
}

func must(err error) {
	if err != nil {
		os.Exit(1)
	}
}

// watch ends the process when it passes a limit. The kernel's own limits would not do:
// macOS ignores those on memory, and the one on time cannot start anew for each task.
func watch(limits Limits, start time.Duration, done <-chan struct{}) {
	tick := time.Tick(checkEvery)
	for {
		select {
		case <-done:
			return
		case <-tick:
		}
		checkMemory(limits)
		if processorTime()-start > limits.Time {
			os.Exit(statusTime)
		}
	}
}

func checkMemory(limits Limits) {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	if memory[0].Value.Uint64()-memory[1].Value.Uint64() > limits.MemoryBytes {
		os.Exit(statusMemory)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
