package openstack

import (
	"context"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// No VM goes for a successor that could get no token for its Ignition image. What a login shows
// holds the replacement in the diff. What only a write shows stops the VM's delete.

// fieldSuccessor is on a VM whose replacement will need such a token.
const fieldSuccessor = "successorNeedsToken"

// prepare logs in with the site's ignitionCloud, if a node is about to need it.
func (l *ignitionImages) prepare(ctx context.Context, obs *observer, missing []providers.Resource) {
	for _, r := range missing {
		if spec, ok := r.Spec.(*serverSpec); ok && spec.Large {
			l.largeSets = append(l.largeSets, setName{r.Mark.Cluster, r.Mark.Set})
		}
	}
	if len(l.largeSets) > 0 && obs.client.Reader() != nil {
		obs.spawn(func() error {
			_, l.readerFault = readerToken(ctx, obs.client)
			return nil
		})
	}
}

type setName struct{ cluster, set string }

// RefusesBootData implements providers.BootDataLimiter.
func (inv *inventory) RefusesBootData(set *schema.NodeSet, size int) string {
	if size <= schema.MaxInlineIgnition {
		return ""
	}
	if set.Machine.Boot == schema.BootCloudInit {
		return tooLargeForCloudInit(set, size)
	}
	var err error
	if images := listingOf[*ignitionImages](inv); inv.site.IgnitionCloud != "" && images != nil {
		err = images.readerFault
	} else if inv.site.IgnitionCloud == "" && !inv.site.AcceptFullIgnitionToken {
		err = checkLogin(inv.session)
	}
	if err == nil {
		return ""
	}
	return err.Error()
}

// flagPredecessors sets fieldSuccessor.
func (obs *observer) flagPredecessors(objects []providers.Object) {
	images := listingOf[*ignitionImages](obs.inventory)
	if images == nil || obs.site.AcceptFullIgnitionToken {
		return
	}
	for i, vm := range objects {
		if vm.Kind != providers.KindNode || !slices.Contains(images.largeSets, setName{vm.Mark.Cluster, vm.Mark.Set}) {
			continue
		}
		cluster := obs.plans[slices.IndexFunc(obs.plans, func(c *schema.Cluster) bool { return c.Name == vm.Mark.Cluster })]
		if vm.Phase != providers.Failed && obs.mayBeReplaced(cluster, cluster.Set(vm.Mark.Set), vm) {
			objects[i].Fields = append(objects[i].Fields, providers.Field{Name: fieldSuccessor, Value: "true"})
		}
	}
}

// checkSuccessor comes before the delete of a VM.
func checkSuccessor(ctx context.Context, c *api.Client, vm providers.Object) error {
	if _, needed := vm.Field(fieldSuccessor); !needed {
		return nil
	}
	if err := tryImageToken(ctx, c, vm.ID); err != nil {
		return api.Refusal("no successor can be built: %v", err)
	}
	return nil
}
