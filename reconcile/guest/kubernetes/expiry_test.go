package kubernetes

import (
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/kubeadm"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestExpiriesStayKnownWithoutAWayIn(t *testing.T) {
	end := time.Unix(1900000000, 0)
	view := planner.View{
		Name: "c", Cluster: &schema.Cluster{Name: "c", Site: "site", Kubeadm: new(schema.Kubeadm)},
		Sites: []planner.SiteView{{Name: "site", Objects: []providers.Object{{Key: providers.Key{Kind: providers.KindNode}, ID: "id"}}}},
		Guest: planner.GuestState{Certificates: map[string]planner.Certificate{"id": {Expires: end}}, CredentialsExpire: end},
	}
	found := guest.Checks{&Check{Distributions: []guest.Distribution{kubeadm.Distribution{}}}}.Inspect(t.Context(), view)
	if len(found.Unchecked) == 0 || !found.Certificates["id"].Expires.Equal(end) || !found.CredentialsExpire.Equal(end) {
		t.Errorf("found %+v", found)
	}
}
