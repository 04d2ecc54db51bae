//go:build lab

package openstack

import "testing"

func TestLabReinstallGetsANewImage(t *testing.T) { testReinstallGetsANewImage(t, labGuestOptions()) }
