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

var _ providers.JoinReporter = (*provider)(nil)

// ReadJoinReport implements providers.JoinReporter.
func (p *provider) ReadJoinReport(ctx context.Context, vm providers.Object) (string, error) {
	var reply struct{ Output string }
	action := servers.ShowConsoleOutputOpts{Length: consoleLines}.ToServerShowConsoleOutputMap
	err := p.client.Post(ctx, api.Nova.At("servers", vm.ID, "action"), action, &reply)
	switch status := api.Status(err); {
	case status == http.StatusNotImplemented || status == http.StatusForbidden:
		return "", fmt.Errorf("the cloud offers no console log: %w", err)
	case err != nil:
		return "", fmt.Errorf("reading the console log: %w", err)
	}
	return reply.Output, nil
}
