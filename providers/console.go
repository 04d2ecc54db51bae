package providers

import (
	"context"
	"errors"
)

// A Console is a Provider that can read what its VMs have printed on their serial consoles.
type Console interface {
	// ReadConsole returns the end of a VM's console log: at least its last atLeast bytes, or all that the
	// site keeps. So it may begin within a line. The text is the guest's, and may hold anything.
	ReadConsole(ctx context.Context, vm Object, atLeast int) (string, error)
}

var (
	// ErrGone means that the VM does not exist any more, though another may have its name.
	ErrGone = errors.New("the VM is gone")
	// ErrNoLogNow is wrapped by the error for a VM that has no console log now, and may have one later.
	ErrNoLogNow = errors.New("there is no console log at the moment")
)
