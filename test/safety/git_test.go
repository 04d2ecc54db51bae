package safety

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/reconcile"
)

// A commit is one version of the repository.
type commit struct {
	repository
	parent *commit
	// number counts the commits that were ever made, and so gives their order in time.
	number int
}

func (c *commit) hash() string { return fmt.Sprintf("%040x", c.number) }

func (c *commit) Contains(hash string) (bool, error) {
	if c == nil || c.hash() == hash {
		return c != nil, nil
	}
	return c.parent.Contains(hash)
}

// Precedes answers as a clone that has fetched nothing later.
func (*commit) Precedes(string) (bool, error) { return false, nil }

func (c *commit) revision() reconcile.Revision {
	return reconcile.Revision{Fleet: c.load(), Commit: c.hash(), Committed: time.Unix(int64(c.number), 0), History: c, Archive: c, AgeKey: ownKey()}
}

func (c *commit) Recent(context.Context) (versions []reconcile.Version, _ error) {
	for older := c.parent; older != nil && len(versions) < 5; older = older.parent {
		versions = append(versions, reconcile.VersionOf(older.revision()))
	}
	return versions, nil
}

func (*commit) Moves(context.Context) ([]reconcile.Version, error) { return nil, nil }

// copy returns the commit's plans without their .git.
func (c *commit) copy() reconcile.Revision {
	return reconcile.Revision{Fleet: c.load(), Checkout: c.hash(), AgeKey: ownKey()}
}

// ancestor returns the commit n steps back, or else the first.
func (c *commit) ancestor(n int) *commit {
	if n == 0 || c.parent == nil {
		return c
	}
	return c.parent.ancestor(n - 1)
}

// push commits the plans, with no other change to the repository.
func (w *world) push(plans ...plan) reconcile.Revision {
	r := repository{Plans: plans}
	if w.tip != nil {
		r.Fleet, r.Root, r.Rules = w.tip.Fleet, w.tip.Root, w.tip.Rules
	}
	return w.commit(r)
}

// commit makes a commit that is meant, so that the judge allows what it asks for.
func (w *world) commit(r repository) reconcile.Revision {
	w.extend(&commit{repository: r, parent: w.tip})
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range r.Plans {
		name := p.name()
		if w.etcd[name] == nil {
			w.etcd[name], w.floor[name] = p.firstEtcd(), p.Workers
			if p.isOpenShift() {
				w.shift = newShift(p)
			}
			if p.Kubeadm {
				w.etcd[name], w.kube = etcd{}, newKube()
			}
		}
		w.stockImages(p)
		w.sleepy[name] = w.sleepy[name] || p.Stopped || strings.Contains(p.More, "sleep:")
		w.tearingDown[name] = w.tearingDown[name] || p.Absent
		w.floor[name] = min(w.floor[name], p.Workers)
	}
	return w.head()
}

// extend moves the branch to a new commit.
func (w *world) extend(c *commit) {
	c.load()
	w.mu.Lock()
	defer w.mu.Unlock()
	c.number = len(w.commits) + 1
	w.commits, w.tip = append(w.commits, c), c
}

func (w *world) head() reconcile.Revision { return w.tip.revision() }

// commitOf returns the commit with a hash, or an empty one for plans that were never committed.
func (w *world) commitOf(hash string) *commit {
	if i := slices.IndexFunc(w.commits, func(c *commit) bool { return c.hash() == hash }); i >= 0 {
		return w.commits[i]
	}
	return &commit{}
}
