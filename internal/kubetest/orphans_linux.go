package kubetest

import "syscall"

// A test that times out runs no clean-up, and would leave its servers behind.
func init() { dieWithTest = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
