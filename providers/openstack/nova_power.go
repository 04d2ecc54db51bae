package openstack

import (
	"context"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

const (
	// stoppedKey tells planctl's stop from a person's.
	stoppedKey    = "planctl:stopped"
	statusShutoff = "SHUTOFF"
)

var (
	stopAction = api.BodyOf("", struct {
		Arguments *struct{} `json:"os-stop"`
	}{})
	startAction = api.BodyOf("", struct {
		Arguments *struct{} `json:"os-start"`
	}{})
)

var _ providers.PowerSwitch = (*provider)(nil)

// showOwnStop amends the object of a server that planctl has stopped, or has begun to.
func (s server) showOwnStop(vm *providers.Object) {
	vm.Off = s.Status == statusShutoff && vm.Phase == providers.Stopped
	switchable := vm.Phase == providers.Ready || vm.Off
	if s.Metadata[stoppedKey] == "" || !switchable {
		return
	}
	vm.OwnStop = true
	// The status is the old one until the guest has shut down, or is on again.
	if s.Task == "powering-off" || s.Task == "powering-on" {
		vm.Phase, vm.Detail, vm.Off = providers.Building, s.Task, false
	}
}

// Stop and Start read the server again, as Nova refuses to repeat either.
func (p *provider) Stop(ctx context.Context, vm providers.Object) error {
	now, found, err := api.Find[server](ctx, p.client, nodeKind{}.url(vm), "server")
	if err != nil || !found || now.Status == statusShutoff && !vm.Off || now.Task == "powering-off" {
		return err
	}
	if err := setMetadata(ctx, p.client, vm, metadata{stoppedKey: "true"}); err != nil || now.Status == statusShutoff {
		return err
	}
	return postAction(ctx, p.client, vm, stopAction)
}

// ShutDown is Stop, as Nova always gives a guest its shutdown_timeout.
func (p *provider) ShutDown(ctx context.Context, vm providers.Object) error { return p.Stop(ctx, vm) }

func (p *provider) Start(ctx context.Context, vm providers.Object) error {
	now, _, err := api.Find[server](ctx, p.client, nodeKind{}.url(vm), "server")
	switch {
	case err != nil || now.Metadata[stoppedKey] == "" || now.Task != "":
		return err
	case now.Status == statusShutoff:
		return postAction(ctx, p.client, vm, startAction)
	}
	return setMetadata(ctx, p.client, vm, metadata{stoppedKey: ""})
}
