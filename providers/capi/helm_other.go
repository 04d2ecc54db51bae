//go:build !linux

package capi

import (
	"os"
	"os/exec"
)

// tieToProcess returns the path at which Helm finds its kubeconfig. Only Linux can tie them to this process.
func tieToProcess(_ *exec.Cmd, kubeconfig *os.File) (path string, err error) {
	return kubeconfig.Name(), nil
}
