package libvirt

import (
	"context"
	"fmt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A lostHost stands in for a host that the plan declares gone for good. It is never
// dialled, holds nothing and takes nothing.
type lostHost struct{ site string }

func (h lostHost) Observe(context.Context, providers.Scope) (*providers.Snapshot, error) {
	return &providers.Snapshot{Place: "lost " + h.site, Expander: h}, nil
}

func (h lostHost) Expand(request providers.Request) (x providers.Expansion) {
	for _, node := range request.Intents {
		x.Resources = append(x.Resources, providers.Resource{
			Key: nodeKey(node.Name), Mark: request.NodeMark(node),
			Blocked: fmt.Sprintf("site %s is declared lost: give the node another site", h.site),
		})
	}
	return x
}

func (lostHost) Drift(*schema.Cluster, *schema.NodeSet, providers.Object) ([]providers.Change, error) {
	return nil, nil
}

// SizeOf tells of no size, as no node is ever made there.
func (lostHost) SizeOf(*schema.Cluster, *schema.NodeSet, *providers.Object) providers.NodeSize {
	return providers.NodeSize{}
}

func (h lostHost) refuse() error {
	return refusef("site %s is declared lost: set the cluster's site to a host that is left", h.site)
}

func (h lostHost) Create(context.Context, providers.Resource, providers.Needs) (providers.Object, error) {
	return providers.Object{}, h.refuse()
}

func (h lostHost) Update(context.Context, providers.Object, providers.Resource, []providers.Change, providers.Needs) error {
	return h.refuse()
}

func (h lostHost) ReadRecord(context.Context, string, string) (*providers.StoredRecord, error) {
	return nil, h.refuse()
}

func (h lostHost) SwapRecord(context.Context, *providers.StoredRecord, providers.Record) (providers.StoredRecord, error) {
	return providers.StoredRecord{}, h.refuse()
}

func (lostHost) Exists(context.Context, providers.Object) (bool, error)     { return false, nil }
func (lostHost) Delete(context.Context, providers.Object) (bool, error)     { return true, nil }
func (lostHost) DeleteRecord(context.Context, providers.StoredRecord) error { return nil }
func (lostHost) Close() error                                               { return nil }
