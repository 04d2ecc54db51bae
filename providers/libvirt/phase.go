package libvirt

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// A step is where planctl is with a VM. It is stored before the calls that it stands for,
// and tells planctl's own stops from a person's. A VM at rest has none.
type step string

const (
	// stepMaking has never been started, and may lack volumes.
	stepMaking step = "making"
	// stepStarting is whole, and may have run.
	stepStarting step = "starting"
	// stepStopping is to shut down for a resize.
	stepStopping step = "stopping"
	// stepRestarting has shut down for a resize.
	stepRestarting step = "restarting"
	// stepOff is switched off until planctl deletes or starts it.
	stepOff step = "off"
	// stepDeleting is an adopted VM that has been stopped for good, and may lack volumes.
	stepDeleting step = "deleting"
)

const (
	fieldAutostart = "autostart"
	// A guest that is still booting misses the power button, so it is pressed again for a while.
	askEvery = 5 * time.Second
	askFor   = 10 * time.Minute
	// pressEvery is the same for a stop, which ends by cutting the power.
	pressEvery = 20 * time.Second
)

func (inv *inventory) collectNodes(l *virt.Libvirt, clusters []*schema.Cluster) error {
	autostarted, _, err := l.ConnectListAllDomains(1, virt.ConnectListDomainsAutostart)
	if err != nil {
		return err
	}
	transient, _, err := l.ConnectListAllDomains(1, virt.ConnectListDomainsTransient)
	if err != nil {
		return err
	}
	for _, d := range inv.domains {
		if !inv.owns(d.mark) {
			continue
		}
		state, reason, err := l.DomainGetState(d.handle, 0)
		if rpc.Absent(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("reading the state of %s: %w", d.Name, err)
		}
		isThis := func(other virt.Domain) bool { return other.UUID == d.handle.UUID }
		object := d.object(virt.DomainState(state), reason)
		object.Size = d.size(planOf(d, clusters))
		if slices.ContainsFunc(transient, isThis) {
			// Its deletion was cut short, or a person undefined it. Its mark can no longer be written.
			object.Detail, object.Unfinished = "it is undefined, and will be gone once it stops", ""
		} else {
			object.Fields = []providers.Field{{Name: fieldAutostart, Value: fmt.Sprint(slices.ContainsFunc(autostarted, isThis))}}
		}
		if address := inv.addressOf(l, d, planOf(d, clusters)); address.IsValid() {
			object.Addresses = []netip.Addr{address}
		}
		inv.objects = append(inv.objects, object)
	}
	return nil
}

func (d *domain) object(state virt.DomainState, reason int32) providers.Object {
	m := d.mark
	o := providers.Object{
		Key: nodeKey(m.Node), ID: d.id(), Mark: m.owner(), HoldsData: true, Created: m.Created.time(), Changed: m.Changed.time(),
		OwnDisks: d.ownDisks(),
	}
	for _, need := range m.Needs {
		o.Needs = append(o.Needs, providers.Key(need))
	}
	off := state == virt.DomainShutoff
	switch waited := time.Since(o.Changed); {
	case m.Version > providers.FormatVersion:
		o.Phase, o.Detail = providers.Unknown, "a newer planctl made it: upgrade planctl"
	case m.Step == stepOff && off:
		o.Phase, o.Detail, o.OwnStop, o.Off = providers.Stopped, "shut off", true, true
	case m.Step == stepOff && (state == virt.DomainShutdown || time.Since(m.Asked.time()) <= pressEvery):
		o.Phase, o.Detail, o.OwnStop = providers.Building, "shutting down", true
	case m.Step == "" || m.Step == stepOff:
		o.Phase, o.Detail = phaseOf(state, reason)
		o.OwnStop, o.Off = m.Step == stepOff, off
	case m.Step == stepMaking && off:
		o.Phase, o.Detail, o.HoldsData = providers.Failed, "its creation has not ended", false
	case m.Step == stepDeleting && off:
		o.Phase, o.Detail = providers.Failed, "its deletion has not ended"
	case m.Step == stepStopping && !off:
		o.Phase, o.Detail = providers.Building, "shutting down to be resized"
		if waited > askFor {
			o.Detail = "it ignores the power button, and is not forced off: shut it down by hand"
		} else if time.Since(m.Asked.time()) > askEvery {
			o.Unfinished = fmt.Sprintf("ask it again to shut down, after %s", waited.Round(time.Second))
		}
	case m.Step == stepStarting && off:
		o.Phase, o.Unfinished = providers.Building, "start it"
	case m.Step == stepStarting && m.mayBeShuttingDown():
		o.Phase, o.Detail = providers.Building, "it was asked to shut down, and is started again if it does"
	case off:
		o.Phase, o.Unfinished = providers.Building, "give it its new size and start it"
	default:
		o.Phase, o.Unfinished = providers.Building, "note that it has started"
	}
	return o
}

func phaseOf(state virt.DomainState, reason int32) (providers.Phase, string) {
	paused := func(why virt.DomainPausedReason) bool { return state == virt.DomainPaused && reason == int32(why) }
	switch {
	case state == virt.DomainRunning || state == virt.DomainBlocked:
		return providers.Ready, ""
	case paused(virt.DomainPausedStartingUp):
		return providers.Building, "starting"
	case paused(virt.DomainPausedIoerror):
		return providers.Broken, "paused by a disk error; the pool may be full"
	case state == virt.DomainCrashed || state == virt.DomainShutoff && reason == int32(virt.DomainShutoffCrashed):
		return providers.Broken, "crashed"
	case state == virt.DomainPaused || state == virt.DomainPmsuspended:
		return providers.Stopped, "paused"
	case state == virt.DomainShutoff || state == virt.DomainShutdown:
		return providers.Stopped, "shut off"
	}
	return providers.Unknown, fmt.Sprintf("in libvirt's state %d", state)
}
