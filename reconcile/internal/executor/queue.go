package executor

import (
	"slices"
	"sync"
)

// A queue holds the indexes of the actions that lack only a slot, by site. They leave it in the
// plan's order, which is node by node, so a server does not wait behind the other nodes' ports.
type queue struct {
	mu     sync.Mutex
	bySite map[string][]int
}

func (q *queue) add(site string, action int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bySite == nil {
		q.bySite = map[string][]int{}
	}
	at, _ := slices.BinarySearch(q.bySite[site], action)
	q.bySite[site] = slices.Insert(q.bySite[site], at, action)
}

// take may be called once for each add.
func (q *queue) take(site string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := q.bySite[site][0]
	q.bySite[site] = q.bySite[site][1:]
	return first
}
