package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// begin starts a task, which cancels any that is in progress.
func (c *Cloud) begin(s *server, task string) {
	s.epoch++
	s.task, s.updated = task, c.stamp(zonedSeconds)
}

// later queues a step of the server's present task.
func (c *Cloud) later(s *server, delay time.Duration, step func()) {
	epoch := s.epoch
	c.after(delay, func() {
		if s.epoch == epoch {
			step()
		}
	})
}

// settle ends the present task.
func (c *Cloud) settle(s *server, status string) {
	c.begin(s, "")
	s.Status = status
}

func (c *Cloud) failBuild(s *server, message string) {
	c.settle(s, "ERROR")
	s.fault = &serverFault{500, message, s.updated}
}

func (c *Cloud) build(s *server) {
	c.begin(s, "scheduling")
	if decide := c.opts.Quirks.BuildOutcome; decide != nil {
		s.outcome = decide(s.Name)
	}
	if !c.joinGroup(s) {
		s.outcome = NoValidHost
	}
	for _, d := range s.disks {
		if d.volume != nil {
			c.setVolumeStatus(d.volume, "reserved")
		}
	}
	switch s.outcome {
	case NoValidHost:
		c.later(s, c.opts.PortBindTime, func() { c.failBuild(s, "No valid host was found. There are not enough hosts available.") })
	case Boots:
		contested := s.claimPorts()
		c.later(s, c.opts.PortBindTime, func() { c.spawn(s, contested) })
	}
}

// claimPorts returns a port on which another server is being built, if any.
// Nova only looks at device_id, so it accepts both.
func (s *server) claimPorts() (contested *port) {
	for _, n := range s.nics {
		if rival := n.port.claimedBy; rival != nil && rival.task == "scheduling" {
			contested = n.port
		} else {
			n.port.claimedBy = s
		}
	}
	return contested
}

func (c *Cloud) spawn(s *server, contested *port) {
	rest := c.opts.BuildTime - c.opts.PortBindTime
	if contested != nil {
		// The loser's clean-up unbinds the port from the winner.
		c.later(s, rest, func() {
			c.bind(contested, "", "")
			c.failBuild(s, "Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures for instance "+s.ID+".")
		})
		return
	}
	if err := cmp.Or(c.plugPorts(s), c.makeDisks(s)); err != nil {
		c.unplugPorts(s)
		c.failBuild(s, fmt.Sprintf("Build of instance %s aborted: %v", s.ID, err))
		return
	}
	s.task = "spawning"
	c.later(s, rest, func() {
		for _, d := range s.disks {
			c.attach(s, d)
		}
		c.settle(s, "ACTIVE")
		s.launched = nullable(c.stamp(bareMicros))
		s.built = s.launched
	})
}

func (c *Cloud) plugPorts(s *server) error {
	for _, n := range s.nics {
		if n.network != nil && !n.network.removed {
			if err := c.addPort(n.port, s.owner, n.network); err != nil {
				return err
			}
		}
		if c.ports.byID[n.port.ID] == nil {
			return fail(500, "Failed to allocate the network(s), not rescheduling.")
		}
		c.bind(n.port, s.ID, "compute:"+s.zone)
	}
	return nil
}

func (c *Cloud) unplugPorts(s *server) {
	for _, n := range s.nics {
		switch {
		case !n.boundTo(s):
		case n.network != nil:
			c.removePort(n.port)
		default:
			c.bind(n.port, "", "")
		}
	}
}

func (c *Cloud) bind(p *port, deviceID, owner string) {
	p.DeviceID, p.DeviceOwner, p.Status = deviceID, owner, "ACTIVE"
	if deviceID == "" {
		p.Status = "DOWN"
	}
	c.revise(&p.neutronHeader)
}

func deleteServer(q *call, s *server) (any, error) {
	switch keep := q.opts.Quirks.SoftDelete; {
	case s.outcome == Undeletable:
		return nil, s.notFound(s.ID)
	case s.Status == "SOFT_DELETED":
	case keep > 0 && s.launched != "":
		q.settle(s, "SOFT_DELETED")
		s.recharge(nil)
		q.later(s, keep, func() { q.destroy(s) })
	default:
		q.startDeleting(s)
	}
	return nil, nil
}

func (c *Cloud) startDeleting(s *server) {
	if s.task != "deleting" {
		c.begin(s, "deleting")
		c.later(s, c.opts.DeleteTime, func() { c.destroy(s) })
	}
}

func (c *Cloud) destroy(s *server) {
	c.begin(s, "")
	c.unplugPorts(s)
	for _, d := range s.disks {
		if d.volume == nil {
			continue
		}
		c.detach(d)
		// Nova only logs that Cinder refuses.
		if d.ephemeral && !c.opts.Quirks.LeavesVolumes && !c.hasSnapshots(d.volume) {
			c.deleteVolume(d.volume)
		}
	}
	if s.group != nil {
		delete(s.group.members, s.ID)
	}
	c.servers.remove(s)
}

func (s *server) requireState(action string, vmStates ...string) error {
	if !slices.Contains(vmStates, s.vmState()) {
		return fail(409, "Cannot '%s' instance %s while it is in vm_state %s", action, s.ID, s.vmState())
	}
	return nil
}

func (s *server) requireIdle(action string, vmStates ...string) error {
	if err := s.requireState(action, vmStates...); err != nil || s.task == "" {
		return err
	}
	return fail(409, "Cannot '%s' instance %s while it is in task_state %s", action, s.ID, s.task)
}

// transition is an action that shows one status while it runs and ends in another.
func (c *Cloud) transition(s *server, task, during, end string) {
	c.begin(s, task)
	s.Status = during
	c.later(s, c.opts.ActionTime, func() { c.settle(s, end) })
}

func actOnServer(q *call, s *server) (any, error) {
	var body map[string]json.RawMessage
	if err := q.decode("", &body); err != nil {
		return nil, err
	}
	for action := range body {
		if action == "os-getConsoleOutput" {
			return q.consoleOutput(s)
		}
		return nil, q.act(s, action)
	}
	return nil, fail(400, "Malformed request body")
}

// actionStates lists the VM states in which each action may start.
var actionStates = map[string][]string{
	"os-stop": {"active", "error"}, "os-start": {"stopped"}, "reboot": {"active", "stopped"},
	"resize": {"active", "stopped"}, "confirmResize": {"resized"}, "revertResize": {"resized"},
	"rebuild": {"active", "stopped", "error"}, "rescue": {"active", "stopped", "error"}, "unrescue": {"rescued"},
}

func (q *call) act(s *server, action string) error {
	if action == "forceDelete" && s.outcome != Undeletable {
		q.startDeleting(s)
		return nil
	}
	if actionStates[action] == nil {
		return fail(400, "There is no such action: %s", action)
	}
	if err := s.requireIdle(strings.TrimPrefix(action, "os-"), actionStates[action]...); err != nil {
		return err
	}
	switch action {
	case "os-stop":
		q.transition(s, "powering-off", s.Status, "SHUTOFF")
	case "os-start":
		q.transition(s, "powering-on", s.Status, "ACTIVE")
	case "reboot":
		q.transition(s, "rebooting", "REBOOT", "ACTIVE")
	case "rebuild":
		return q.rebuild(s)
	case "rescue":
		return q.rescue(s)
	case "unrescue":
		q.transition(s, "unrescuing", s.Status, "ACTIVE")
	case "resize":
		return q.resize(s)
	case "confirmResize":
		q.out.status = 204
		if s.oldFlavor == nil {
			return fail(400, "Instance has not been resized.")
		}
		s.oldFlavor = nil
		q.transition(s, "", s.Status, s.oldStatus)
	case "revertResize":
		if s.oldFlavor == nil {
			return fail(400, "Instance has not been resized.")
		}
		s.setFlavor(s.oldFlavor)
		q.transition(s, "resize_reverting", "REVERT_RESIZE", s.oldStatus)
	}
	return nil
}

func (q *call) resize(s *server) error {
	var in struct{ FlavorRef string }
	if err := q.decode("resize", &in); err != nil {
		return err
	}
	to, err := q.flavors.find(q.project, in.FlavorRef)
	if err != nil {
		return fail(400, "Invalid flavorRef provided.")
	}
	if to == s.flavor {
		return fail(400, "When resizing, instances must change flavor!")
	}
	if err := computeQuota(q.project, usage{"cores": to.VCPUs - s.flavor.VCPUs, "ram": to.RAM - s.flavor.RAM}); err != nil {
		return err
	}
	s.oldFlavor, s.oldStatus = s.flavor, s.Status
	q.begin(s, "resize_prep")
	s.Status = "RESIZE"
	q.later(s, q.opts.ActionTime, func() {
		s.setFlavor(to)
		q.settle(s, "VERIFY_RESIZE")
		s.launched = nullable(q.stamp(bareMicros))
	})
	return nil
}

func (s *server) setFlavor(f *flavor) {
	s.flavor = f
	s.recharge(f.usage())
}
