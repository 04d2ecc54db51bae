package autoscaler

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// editLimit leaves time for an answer within the autoscaler's five seconds.
const editLimit = 4 * time.Second

// The requests that write have these two fields.
const fieldChange, fieldGroup = 1, 2

func (c call) increaseSize(ctx context.Context) (message, error) {
	delta := c.request.int(fieldChange)
	return c.scale(ctx, func(g *group) (int, error) {
		switch why := g.cannotChange(); {
		case delta <= 0:
			return 0, status.Errorf(codes.InvalidArgument, "an increase must be above 0, and is %d", delta)
		case why != "":
			return 0, status.Errorf(codes.FailedPrecondition, "%s does not grow, as %s", g.set.Name, why)
		}
		return g.target() + delta, nil
	})
}

func (c call) decreaseTargetSize(ctx context.Context) (message, error) {
	delta := c.request.int(fieldChange)
	return c.scale(ctx, func(g *group) (int, error) {
		switch why := g.cannotChange(); {
		case delta >= 0:
			return 0, status.Errorf(codes.InvalidArgument, "a decrease must be below 0, and is %d", delta)
		case why != "":
			return 0, status.Errorf(codes.FailedPrecondition, "%s keeps its target, as %s", g.set.Name, why)
		case g.target()+delta < g.made():
			return 0, status.Errorf(codes.FailedPrecondition, "%s has %d VMs, and a lower target deletes none", g.set.Name, g.made())
		}
		return g.target() + delta, nil
	})
}

// deleteNodes takes all of the nodes or none. One that is on its way out already lowers the count no further.
func (c call) deleteNodes(ctx context.Context) (message, error) {
	return c.scale(ctx, func(g *group) (int, error) {
		if why := g.cannotChange(); why != "" {
			return 0, status.Errorf(codes.FailedPrecondition, "%s does not shrink, as %s", g.set.Name, why)
		}
		target, named := g.target(), map[string]bool{}
		for _, node := range c.request.messages(fieldChange) {
			i, err := g.deletable(node.text(fieldProviderID), node.text(fieldNodeName))
			if err != nil {
				return 0, err
			}
			if named[i.Name] || i.state == instanceDeleting {
				continue
			}
			named[i.Name], target = true, target-1
			if i.ID != "" {
				g.state.Put(providers.NodeRequest{Op: providers.RemoveNode, VM: i.ID, Node: i.Name, By: "the autoscaler", At: time.Now().UTC().Truncate(time.Second)})
			}
		}
		// What a rollout has added is not in the count, and a lower one would cost a node that nobody has named.
		return max(target, min(g.made(), g.target())), nil
	})
}

// deletable returns the instance of a Node. For an instance without one, the autoscaler gives the ID as the name.
func (g group) deletable(id, name string) (instance, error) {
	i, found := g.instance(id)
	switch why := g.cannotShrink(); {
	case !found:
		return i, status.Errorf(codes.NotFound, "%.120q is no node of %s", id, g.set.Name)
	case i.State == planner.NodeReady && strings.HasPrefix(id, unmadePrefix):
		return i, status.Errorf(codes.FailedPrecondition, "%s has come up since", i.Name)
	case i.State == planner.NodeReady && name == id:
		return i, status.Errorf(codes.FailedPrecondition, "%s is ready, so its Node may only lack the provider ID %s", i.Name, i.id)
	case why != "" && i.state == instanceRunning:
		return i, status.Errorf(codes.FailedPrecondition, "%s stays, as %s", i.Name, why)
	}
	return i, nil
}

// scale stores the count that a change returns, and the requests that it has added. The change sees the newest record.
func (c call) scale(ctx context.Context, change func(*group) (int, error)) (message, error) {
	g, err := c.group(c.request.text(fieldGroup))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, editLimit)
	defer cancel()
	var from, to int
	err = c.Engine.Edit(ctx, c.cluster.Cluster, func(_ *providers.StoredRecord, next *providers.State) (err error) {
		if _, counted := next.Counts[g.set.Name]; !counted {
			return status.Errorf(codes.NotFound, "%s is no longer autoscaled", g.set.Name)
		}
		g.state = *next
		from = g.target()
		if to, err = change(&g); err != nil {
			return err
		}
		if to != g.set.Fit(to) {
			return status.Errorf(codes.OutOfRange, "%s would have %d nodes, and its plan allows %s", g.set.Name, to, g.set.Autoscale)
		}
		next.Counts[g.set.Name], next.Nodes = to, g.state.Nodes
		return nil
	})
	log := c.Log.With("cluster", c.cluster.Cluster, "set", g.set.Name)
	if err == nil {
		log.Info("the autoscaler scales", "from", from, "to", to)
		return message{}, nil
	}
	log.Warn("the autoscaler's request has failed", "error", status.Convert(err).Message())
	if _, refused := status.FromError(err); refused {
		return nil, err
	}
	// The cause may quote the site, which is none of the cluster's business.
	return nil, status.Error(codes.Unavailable, "the count could not be stored; the daemon's log says why")
}
