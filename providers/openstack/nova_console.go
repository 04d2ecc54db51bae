package openstack

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// consoleLines is enough for a failure and for what cloud-init prints after it, such as the host's keys.
const consoleLines = 200

var (
	_ providers.JoinReporter = (*provider)(nil)
	_ providers.Console      = (*provider)(nil)
)

// ReadJoinReport implements providers.JoinReporter.
func (p *provider) ReadJoinReport(ctx context.Context, vm providers.Object) (string, error) {
	return p.consoleOutput(ctx, vm.ID, servers.ShowConsoleOutputOpts{Length: consoleLines})
}

// ReadConsole implements providers.Console. It always reads all, as Nova counts in lines and gives 100 KiB at most.
func (p *provider) ReadConsole(ctx context.Context, vm providers.Object, _ int) (string, error) {
	text, err := p.consoleOutput(ctx, vm.ID, servers.ShowConsoleOutputOpts{})
	status := api.Status(err)
	if status != http.StatusNotFound && status != http.StatusConflict {
		return text, err
	}
	// Nova also answers 404 for a server that exists, if its hypervisor has no log of it.
	if _, found, unknown := api.Find[server](ctx, p.client, nodeKind{}.url(vm), "server"); unknown == nil && !found {
		return "", providers.ErrGone
	}
	return "", fmt.Errorf("%w, as when a server is being built or is shelved: %w", providers.ErrNoLogNow, err)
}

// ReadConsole is that of providers.Console, for a server that something else has made.
func (p *Project) ReadConsole(ctx context.Context, serverID string, atLeast int) (string, error) {
	return p.provider.ReadConsole(ctx, providers.Object{ID: serverID}, atLeast)
}

func (p *provider) consoleOutput(ctx context.Context, serverID string, options servers.ShowConsoleOutputOpts) (string, error) {
	var reply struct{ Output string }
	err := p.client.Post(ctx, api.Nova.At("servers", serverID, "action"), options.ToServerShowConsoleOutputMap, &reply)
	switch status := api.Status(err); {
	case status == http.StatusNotImplemented || status == http.StatusForbidden:
		return "", fmt.Errorf("the cloud offers no console log: %w", err)
	case err != nil:
		return "", fmt.Errorf("reading the console log: %w", err)
	}
	return reply.Output, nil
}
