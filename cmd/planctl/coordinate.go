package main

import (
	"errors"
	"log/slog"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/leader"
)

// replica returns nil for a daemon that works alone. A dry run does, as it would keep sites
// from those that write.
func (c *serveCommand) replica(log *slog.Logger) (daemon.Replica, error) {
	switch {
	case c.coordinate.value == "none" || c.dryRun:
		return nil, nil
	case len(c.only.Names) > 0:
		return nil, errors.New("--cluster does not go with --coordinate: a replica works on all the clusters of its sites")
	case !c.only.Selector.Empty():
		return nil, errors.New("--selector does not go with --coordinate: a replica works on all the clusters of its sites")
	}
	return leader.Kubernetes(log)
}
