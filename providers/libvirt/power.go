package libvirt

import (
	"context"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

var _ providers.PowerSwitch = (*provider)(nil)

// shutdownGrace is how long a guest may ignore the power button. systemd waits 90 seconds for a unit that hangs.
const shutdownGrace = 3 * time.Minute

// Stop cuts the power, as a delete does.
func (p *provider) Stop(ctx context.Context, vm providers.Object) error { return p.stop(ctx, vm, 0) }

func (p *provider) ShutDown(ctx context.Context, vm providers.Object) error {
	return p.stop(ctx, vm, shutdownGrace)
}

func (p *provider) stop(ctx context.Context, vm providers.Object, grace time.Duration) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		d, err := ownDomain(l, vm)
		if err != nil || !d.active() && !vm.Off {
			return err
		}
		// After a long gap it may have been off, and have started again with its host.
		if d.mark.Step != stepOff || !d.mark.mayBeShuttingDown() {
			if err := d.advance(l, stepOff); err != nil {
				return err
			}
		}
		if !d.active() || time.Since(d.mark.Changed.time()) < grace {
			return d.askToStop(l)
		}
		if err := l.DomainDestroy(d.handle); !rpc.Is(err, virt.ErrOperationInvalid) { // it is off already
			return err
		}
		return nil
	})
}

func (p *provider) Start(ctx context.Context, vm providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		d, err := ownDomain(l, vm)
		if err != nil || d.mark.Step != stepOff {
			return err
		}
		if d.active() && d.mark.mayBeShuttingDown() {
			d.mark.Step, d.mark.Changed = stepStarting, now() // Its start is finished once it is off.
			return d.storeMark(l)
		}
		return d.start(l)
	})
}

// mayBeShuttingDown reports whether the power button was pressed lately. That cannot be taken back.
func (m mark) mayBeShuttingDown() bool { return time.Since(m.Asked.time()) <= shutdownGrace }

// start starts a domain unless it runs, and ends its step.
func (d *domain) start(l *virt.Libvirt) error {
	if !d.active() {
		started, err := l.DomainCreateWithFlags(d.handle, 0)
		if err != nil {
			return fmt.Errorf("starting it: %w", err)
		}
		d.handle = started
	}
	return d.advance(l, "")
}
