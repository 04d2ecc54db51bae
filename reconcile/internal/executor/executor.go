// Package executor carries out the actions of one cluster's plan. It never waits for the
// site: what needs an object that is not ready is left to a later plan.
package executor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/reconcile/planner"
)

// A Site is where actions happen.
type Site struct {
	Provider providers.Provider
	Ledger   *ledger.Ledger
	// Slots limits the writes that run at once, over all clusters.
	Slots chan struct{}
}

// A Run is one attempt at a plan's actions.
type Run struct {
	View planner.View
	// Observed is when the listing began that has the view's record.
	Observed time.Time
	Actions  []planner.Action
	// Due marks the actions to carry out.
	Due   []bool
	Sites map[string]Site
	Lease *lease.Lease
	// Outlook says to which change of the history the writes belong.
	Outlook history.Outlook
	// Guest carries out an action within the VMs.
	Guest func(ctx context.Context, action planner.Action) error
	// OnWrite is called concurrently, as each write ends.
	OnWrite func(action planner.Action, err error)

	began    time.Time
	mu       sync.Mutex
	objects  map[siteKey]providers.Object
	outcomes []Outcome
}

type siteKey struct {
	site string
	providers.Key
}

// An Outcome is how one write went.
type Outcome struct {
	Action planner.Action
	Err    error
}

// Do runs each action as soon as those before it are done. When stop ends no further write
// starts, and when abort ends those under way are cut off.
func (r *Run) Do(stop, abort context.Context) []Outcome {
	r.objects = map[siteKey]providers.Object{}
	for _, site := range r.View.Sites {
		for _, object := range site.Objects {
			if object.Phase != providers.Deleting && object.Phase != providers.Failed {
				r.objects[siteKey{site.Name, object.Key}] = object
			}
		}
	}
	r.began = time.Now()
	r.Lease.Begin(r.Outlook, r.View.Home().Record, r.Observed)
	kept, stopKeeping := r.Lease.Keep(abort)
	defer stopKeeping()

	var all sync.WaitGroup
	var ready queue
	ended := make([]chan struct{}, len(r.Actions))
	done := make([]bool, len(r.Actions))
	for i, action := range r.Actions {
		if !r.Due[i] {
			continue
		}
		ended[i] = make(chan struct{})
		all.Go(func() {
			for _, j := range action.After {
				if <-ended[j]; !done[j] || mayStillUse(r.Actions[j], action) {
					close(ended[i])
					return
				}
			}
			ready.add(action.Site, i)
			slots := r.Sites[action.Site].Slots
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			case <-stop.Done():
			}
			// The slot goes to the first action that is ready by now, which need not be the one that asked.
			first := ready.take(action.Site)
			defer close(ended[first])
			if stop.Err() == nil {
				done[first] = r.attempt(abort, kept, r.Actions[first])
			}
		})
	}
	all.Wait()
	return r.outcomes
}

// attempt makes an action's write under the lease, notes the outcome, and reports whether what
// needs it may follow. kept is abort, but ends too when the lease is lost.
func (r *Run) attempt(abort, kept context.Context, action planner.Action) (done bool) {
	err := r.Lease.Ensure(abort)
	if _, counts := history.DeedOf(action, nil); counts && err == nil {
		err = r.Lease.Announce(abort)
	}
	if err != nil {
		// The write was not tried, so it is the record that has failed, if anything.
		action = RecordAction(r.View)
	} else {
		done, err = r.write(kept, action)
	}
	if errors.Is(err, providers.ErrSetAside) {
		action.Verb, action.Reason, action.Changes, err = planner.Update, err.Error(), nil, nil
	}
	r.note(action, err)
	if err == lease.ErrLost || errors.Is(err, providers.ErrConflict) { //nolint:errorlint // A wrapped ErrLost has a cause to tell.
		return done
	}
	r.OnWrite(action, err)
	if note := r.refusalNote(action, err); note != nil && r.Lease.Amend(kept, note) == nil {
		return false // from now on it is held, which is no failure
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes = append(r.outcomes, Outcome{action, err})
	return done
}

// note adds a write to the history. One within the VMs or to the record is tried until it succeeds, and counts then.
func (r *Run) note(action planner.Action, err error) {
	deed, counts := history.DeedOf(action, r.View.Home().Record)
	if counts && (err == nil || !action.InGuest && action.Kind != planner.KindRecord) {
		r.Lease.Note(deed, err, r.View.Now.Add(time.Since(r.began)))
	}
}

// refusalNote returns what stores that a site denies an address, or that the installer refuses, as no
// observation can show either. It is nil for any other outcome.
func (r *Run) refusalNote(action planner.Action, err error) func(*providers.State) {
	if refusal, refused := errors.AsType[*providers.Refusal](err); refused {
		return func(state *providers.State) { state.Install.Refusal = refusal }
	}
	if !errors.Is(err, providers.ErrAddressRefused) {
		return nil
	}
	return func(state *providers.State) {
		state.Addresses = state.Addresses.Refused(action.Resource.Reclaim.Name, r.View.Cluster.PublicHash, err)
	}
}

// mayStillUse reports whether an update is to let go of the VM that the next action is about.
// Only a later listing shows that it has.
func mayStillUse(user, next planner.Action) bool {
	vm := providers.Key{Kind: providers.KindNode, Name: next.Node}
	return user.Verb == planner.Update && user.Object != nil && slices.Contains(user.Object.Needs, vm)
}

// RecordAction stands for a write to the record that no plan shows, such as for the lease.
func RecordAction(view planner.View) planner.Action {
	return planner.Action{
		Verb: planner.Update, Key: providers.Key{Kind: planner.KindRecord, Name: view.Name},
		Site: view.Home().Name, Reason: "the lease",
	}
}

// write makes an action's one write, and reports whether what needs it may follow.
func (r *Run) write(ctx context.Context, action planner.Action) (done bool, err error) {
	site := r.Sites[action.Site]
	switch {
	case action.Kind == planner.KindRecord && action.Site != r.View.Home().Name:
		i := slices.IndexFunc(r.View.Sites, func(s planner.SiteView) bool { return s.Name == action.Site })
		err = r.Lease.DeleteOther(ctx, site.Provider, r.View.Sites[i].Record)
	case action.Kind == planner.KindRecord && action.Verb == planner.Delete:
		err = r.Lease.Delete(ctx)
	case action.Kind == planner.KindRecord:
		err = r.Lease.Store(ctx, *action.State, action.Origin)
	case action.InGuest:
		err = r.Guest(ctx, action)
	case action.Power == planner.PowerOff:
		err = site.Provider.(providers.PowerSwitch).Stop(ctx, *action.Object)
	case action.Power == planner.PowerDown:
		err = site.Provider.(providers.PowerSwitch).ShutDown(ctx, *action.Object)
	case action.Power == planner.PowerOn:
		err = site.Provider.(providers.PowerSwitch).Start(ctx, *action.Object)
	case action.Verb == planner.Create:
		return r.create(ctx, site, action)
	case action.Verb == planner.Update:
		err = site.Provider.Update(ctx, *action.Object, *action.Resource, action.Changes, r.needs(action))
	default:
		done, err = site.Provider.Delete(ctx, *action.Object)
		if err != nil {
			return false, err
		}
		site.Ledger.Deleted(*action.Object, done)
		return done, nil
	}
	return err == nil, err
}

func (r *Run) create(ctx context.Context, site Site, action planner.Action) (ready bool, err error) {
	object, err := site.Provider.Create(ctx, *action.Resource, r.needs(action))
	if err != nil {
		if !errors.Is(err, providers.ErrRefused) {
			site.Ledger.Unanswered(*action.Resource)
		}
		return false, err
	}
	site.Ledger.Created(object)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objects[siteKey{action.Site, action.Key}] = object
	return object.Phase == providers.Ready, nil
}

func (r *Run) needs(action planner.Action) providers.Needs {
	r.mu.Lock()
	defer r.mu.Unlock()
	needs := providers.Needs{}
	for _, key := range action.Resource.Needs {
		if object, found := r.objects[siteKey{action.Site, key}]; found {
			needs[key] = object
		}
	}
	return needs
}
