//go:build !linux

package child

import "context"

// watchMemory leaves the watch to the child, as there is no /proc to read.
func (*process) watchMemory(context.Context, uint64, func()) {}
