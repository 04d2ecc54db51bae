package providers

import "context"

// A PowerSwitch is a Provider that can stop a VM and start it again. Every provider that writes
// each node itself is one. Repeating a call is harmless, and none waits.
type PowerSwitch interface {
	// Stop marks a running VM's stop as planctl's own, and then stops it. It is Building until it is Stopped.
	Stop(ctx context.Context, vm Object) error
	// ShutDown is Stop with some minutes for the guest to end its work. It has to be repeated if the VM is Ready again
	// with OwnStop. Like Stop, it only marks a VM that was listed as Off.
	ShutDown(ctx context.Context, vm Object) error

	// Start makes the next write that undoes a Stop: it starts the VM, or takes the mark off one that runs.
	Start(ctx context.Context, vm Object) error
}
