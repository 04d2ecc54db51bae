package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/lease"
)

// An Edit stores providers.Requests in a cluster's record. It needs no lease, so any process may make one at any time.
type Edit = lease.Edit

// EditRecord is for a command that has observed the cluster's site. It returns the record as it then is.
func EditRecord(ctx context.Context, site providers.Provider, fleet, cluster string, edit Edit) (*providers.StoredRecord, error) {
	return lease.New(site, lease.Holder{}).Edit(ctx, fleet, cluster, edit)
}

// AwaitWriter returns when nobody holds a record's lease. skew is how far the site's clock is ahead,
// and waiting is told once who is waited for.
func AwaitWriter(ctx context.Context, site providers.Provider, record *providers.StoredRecord, skew time.Duration, waiting func(holder string)) error {
	watcher := lease.New(site, lease.Holder{})
	for first := true; ; first = false {
		holder, _ := watcher.Rival(record, time.Now().Add(skew))
		if holder == "" {
			return nil
		}
		if first {
			waiting(holder)
		}
		select {
		case <-time.After(lease.CheckEvery / 2):
		case <-ctx.Done():
			return ctx.Err()
		}
		newer, err := site.ReadRecord(ctx, record.Fleet, record.Cluster)
		if err != nil {
			return err
		}
		if newer != nil && newer.Generation > record.Generation {
			record = newer
		}
	}
}

// An editCall is one of Engine.Edit on its way through the loop.
type editCall struct {
	ctx     context.Context //nolint:containedctx // It is the caller's, who waits.
	cluster string
	edit    Edit
	done    chan error
}

var errNotServed = errors.New("planctl has not reached the cluster's site")

// Edit makes an edit while Serve runs, whether or not this replica leads the site. When it returns, Report has the record.
func (e *Engine) Edit(ctx context.Context, cluster string, edit Edit) error {
	if e.options.DryRun {
		return errors.New("this daemon is a dry run, and writes nothing")
	}
	call := editCall{ctx, cluster, edit, make(chan error, 1)}
	select {
	case e.edits <- call:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-call.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *loop) startEdit(call editCall) {
	c := l.clusters[call.cluster]
	if c == nil || c.lease == nil || c.home == nil || c.home.observation == nil || !l.selected(c.name) {
		call.done <- errNotServed
		return
	}
	held, home := c.lease, c.home
	home.users.Add(1)
	l.start(func() func() {
		defer home.users.Done()
		ctx, cancel := context.WithCancel(call.ctx)
		defer cancel()
		defer context.AfterFunc(l.abort, cancel)()
		_, err := held.Edit(ctx, home.fleet, c.name, call.edit)
		return func() {
			if err == nil {
				c.specChanged, c.changed, c.outdated = l.nextSeq(), time.Now(), true
				l.publish()
			}
			call.done <- err
		}
	})
}

// assume returns a record as Options.Assume would leave it.
func (l *loop) assume(record *providers.StoredRecord) *providers.StoredRecord {
	if l.options.Assume == nil || l.mode != diffing || record == nil {
		return record
	}
	edited := *record
	if l.options.Assume(record, &edited.State) != nil {
		return record
	}
	return &edited
}
