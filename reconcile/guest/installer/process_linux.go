package installer

import "syscall"

// processAttributes give the installer a session of its own, so that it has no terminal to ask at, and have it die with planctl.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
