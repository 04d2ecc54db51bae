//go:build unix && !linux

package installer

import "syscall"

// processAttributes give the installer a session of its own. Only Linux can have it die with planctl.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
