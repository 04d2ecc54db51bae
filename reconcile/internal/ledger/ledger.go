// Package ledger corrects a site's listings by what this process knows. A listing may be
// late or partial, so it proves neither that an object is gone nor that a create failed.
package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
)

const (
	// Settle is how long a write may take to show in the listings.
	Settle = 30 * time.Second
	// unknownAfter is how long an object that exists may be missing before a person is told.
	unknownAfter = 2 * time.Minute
	// forgetAfter is when the listings are believed of what no record names, as a new process would.
	forgetAfter = 15 * time.Minute

	confirmAtOnce = 8

	leftOut = "it exists, but the listing leaves it out"
)

// A Ledger belongs to one site. The zero value is ready, and safe for concurrent use.
type Ledger struct {
	mu sync.Mutex
	// creates counts the creates, to tell which of them a listing can know of.
	creates int
	// listed is the last listing.
	listed []providers.Object
	// unlisted holds the objects that exist, or may, although the last listing lacks them.
	unlisted []entry
	deleted  map[identity]deletion
	// known holds the objects that the records refer to and that this process has listed or asked for.
	known map[identity]bool
	// missed holds the IDs of the VMs that the records name and the last snapshot lacks.
	missed []string
}

type identity struct {
	kind providers.Kind
	id   string
}

func identify(o *providers.Object) identity { return identity{o.Kind, o.ID} }

// An entry without an ID is a create that had no answer.
type entry struct {
	providers.Object
	since time.Time
	// create is its number, or 0 if this process did not make it.
	create int
	// unconfirmed is true when only a record tells of it.
	unconfirmed bool
}

type deletion struct {
	at   time.Time
	gone bool
	// phase and detail are what the object showed before.
	phase  providers.Phase
	detail string
}

// Created notes an object that this process has made.
func (l *Ledger) Created(object providers.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.creates++
	delete(l.deleted, identify(&object))
	object.Detail = "it is not listed yet"
	if object.ID == "" {
		object.Detail = "its create had no answer, and it may yet show"
	}
	l.unlisted = append(l.unlisted, entry{Object: object, since: time.Now(), create: l.creates})
}

// Unanswered notes a create that may or may not have happened.
func (l *Ledger) Unanswered(resource providers.Resource) {
	l.Created(providers.Object{Key: resource.Key, Mark: resource.Mark, Needs: resource.Needs})
}

// Deleted notes a delete that the site has accepted.
func (l *Ledger) Deleted(object providers.Object, gone bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deleted == nil {
		l.deleted = map[identity]deletion{}
	}
	l.deleted[identify(&object)] = deletion{at: time.Now(), gone: gone, phase: object.Phase, detail: object.Detail}
}

// Settled reports whether the listings show all that this process has made for a cluster.
// Until then another writer could make it a second time.
func (l *Ledger) Settled(cluster string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(l.unlisted, func(e entry) bool { return e.create > 0 && e.Mark.Cluster == cluster })
}

// Observe lists the site, and corrects the snapshot's objects. One call runs at a time.
func (l *Ledger) Observe(ctx context.Context, provider providers.Provider, scope providers.Scope) (*providers.Snapshot, error) {
	l.mu.Lock()
	began, creates := time.Now(), l.creates
	scope.Gone = l.goneVMs()
	l.mu.Unlock()
	snapshot, err := provider.Observe(ctx, scope)
	if err != nil {
		return nil, err
	}
	var skew time.Duration
	if !snapshot.Now.IsZero() {
		skew = time.Until(snapshot.Now)
	}

	shown := make(map[identity]bool, len(snapshot.Objects))
	for i := range snapshot.Objects {
		shown[identify(&snapshot.Objects[i])] = true
	}
	l.addRecorded(snapshot.Records, shown)
	absent, err := confirm(ctx, provider, l.missing(snapshot.Objects, shown, creates))
	if err != nil {
		return nil, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.unlisted = slices.DeleteFunc(l.unlisted, func(e entry) bool {
		_, deleted := l.deleted[identify(&e.Object)]
		age := began.Sub(e.since)
		forgotten := !l.known[identify(&e.Object)] && (age > forgetAfter || e.unconfirmed && age > unknownAfter)
		return deleted || e.create <= creates && absent[identify(&e.Object)] || e.ID == "" && age > Settle || forgotten
	})
	maps.DeleteFunc(l.deleted, func(id identity, d deletion) bool {
		return began.Sub(d.at) > forgetAfter || began.Sub(d.at) > Settle && (d.gone || !shown[id])
	})
	corrected := *snapshot
	corrected.Objects = l.correct(snapshot.Objects, skew)
	return &corrected, nil
}

// missing takes in a listing, and returns the objects that it should have shown and did not.
func (l *Ledger) missing(listing []providers.Object, shown map[identity]bool, creates int) []providers.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unlisted = slices.DeleteFunc(l.unlisted, func(e entry) bool {
		if e.ID == "" {
			return l.hasNew(listing, &e.Object)
		}
		return e.create <= creates && shown[identify(&e.Object)]
	})
	for i := range l.listed {
		if object := &l.listed[i]; !shown[identify(object)] && object.Phase != providers.Deleting {
			l.unlisted = append(l.unlisted, entry{Object: *object, since: time.Now()})
			l.unlisted[len(l.unlisted)-1].Detail = leftOut
		}
	}
	l.listed = listing

	var missing []providers.Object
	for _, e := range l.unlisted {
		if _, deleted := l.deleted[identify(&e.Object)]; !deleted && e.ID != "" && e.create <= creates {
			missing = append(missing, e.Object)
		}
	}
	return missing
}

// hasNew reports whether a listing has an object for an unanswered create.
func (l *Ledger) hasNew(listing []providers.Object, wanted *providers.Object) bool {
	return slices.ContainsFunc(listing, func(o providers.Object) bool {
		if o.Key != wanted.Key || o.Mark.Cluster != wanted.Mark.Cluster {
			return false
		}
		_, deleted := l.deleted[identify(&o)]
		return !deleted && !slices.ContainsFunc(l.listed, func(old providers.Object) bool { return old.ID == o.ID })
	})
}

// confirm asks for objects by ID, and returns those that are absent.
func confirm(ctx context.Context, provider providers.Provider, objects []providers.Object) (map[identity]bool, error) {
	exists := make([]bool, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(confirmAtOnce)
	for i, object := range objects {
		group.Go(func() (err error) {
			exists[i], err = provider.Exists(ctx, object)
			if err != nil {
				return fmt.Errorf("confirming that %s of %s is gone: %w", object.Key, object.Mark.Cluster, err)
			}
			return nil
		})
	}
	err := group.Wait()
	absent := map[identity]bool{}
	for i := range objects {
		absent[identify(&objects[i])] = !exists[i]
	}
	return absent, err
}

// correct returns a listing as it would be if it were prompt and whole.
func (l *Ledger) correct(listing []providers.Object, skew time.Duration) []providers.Object {
	if len(l.deleted) == 0 && len(l.unlisted) == 0 {
		return listing
	}
	unlisted := map[identity]bool{}
	for i := range l.unlisted {
		unlisted[identify(&l.unlisted[i].Object)] = true
	}
	var objects []providers.Object
	for _, object := range listing {
		d, deleted := l.deleted[identify(&object)]
		if deleted && d.gone || unlisted[identify(&object)] {
			continue
		}
		// One that has changed since, such as to soft-deleted, may need another delete.
		if deleted && object.Phase == d.phase && object.Detail == d.detail {
			object.Phase, object.Detail, object.Unfinished, object.Changed = providers.Deleting, "", "", d.at.Add(skew)
		}
		objects = append(objects, object)
	}
	for _, e := range l.unlisted {
		e.Phase, e.Unfinished, e.Changed = providers.Building, "", e.since.Add(skew)
		if time.Since(e.since) > unknownAfter {
			e.Phase = providers.Unknown
		}
		objects = append(objects, e.Object)
	}
	return objects
}
