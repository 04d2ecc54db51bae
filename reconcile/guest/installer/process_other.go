//go:build !unix

package installer

import (
	"errors"
	"os"
	"syscall"
)

func processAttributes() *syscall.SysProcAttr { return nil }

func killGroup(leader *os.Process) error { return leader.Kill() }

// lockFolder fails, as the installer is built only for Linux and macOS.
func lockFolder(string) (*os.File, error) { return nil, errors.ErrUnsupported }
