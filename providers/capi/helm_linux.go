package capi

import (
	"os"
	"os/exec"
	"syscall"
)

// tieToProcess ties Helm and its kubeconfig to this process, and returns the path at which Helm finds
// that. After a kill, no Helm writes on without the lease and no credential stays on the disk.
func tieToProcess(cmd *exec.Cmd, kubeconfig *os.File) (path string, err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.ExtraFiles = []*os.File{kubeconfig}
	return "/dev/fd/3", os.Remove(kubeconfig.Name())
}
