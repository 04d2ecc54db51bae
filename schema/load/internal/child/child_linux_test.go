package child

import (
	"errors"
	"testing"
	"time"
)

const testLimit = 128 << 20

// A greed is a way to pass the limit on memory without a pause in which the child could check.
type greed string

const (
	reserves greed = "reserves and ends"
	fills    greed = "fills and goes on"
)

// memory outlives the task, as garbage does not count.
var memory []byte

func TestMain(m *testing.M) {
	Serve(func(task greed, _ func(bool) bool) bool {
		memory = make([]byte, 2*testLimit)
		for i := 0; task == fills; i += 4096 {
			memory[i%len(memory)]++
		}
		return true
	})
	m.Run()
}

func TestAChildThatCannotBeInterruptedKeepsToItsMemory(t *testing.T) {
	// Go cannot interrupt a long copy. With this it cannot interrupt a loop either.
	t.Setenv("GODEBUG", "asyncpreemptoff=1")
	for _, task := range []greed{reserves, fills} {
		pool := NewPool(Limits{Time: time.Second, MemoryBytes: testLimit})
		if _, err := Run[bool](t.Context(), pool, task, func(bool) bool { return true }); !errors.Is(err, ErrMemory) {
			t.Errorf("a task that %s: got %v, want %v", task, err, ErrMemory)
		}
		pool.Drain()
	}
}
