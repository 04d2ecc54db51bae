package main

import (
	"github.com/planctl/planctl/internal/inside"
	"github.com/planctl/planctl/reconcile"
)

// interior lists what planctl can know of the inside of the VMs.
func interior() reconcile.Interior {
	return inside.Aspects{inside.Probes{}}
}
