package safety

import (
	"context"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

type lateSite struct {
	providers.Provider
	delay time.Duration
}

func (s lateSite) Observe(ctx context.Context, scope providers.Scope) (*providers.Snapshot, error) {
	time.Sleep(s.delay)
	return s.Provider.Observe(ctx, scope)
}

type slowProbes struct{ probes }

func (p slowProbes) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	time.Sleep(3 * time.Second)
	return p.probes.Inspect(ctx, view)
}

func TestASiteThatAnswersDuringAnInspectionCounts(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		moved := w.commit(repository{
			Root:  `site: west: openstack: {cloud: "lab-small", externalNetwork: "public"}`,
			Plans: []plan{plan{}.and(`site: "west"`)},
		})
		engine := reconcile.New(reconcile.Options{
			Inspector: guest.Checks{slowProbes{probes{w}}},
			Open: func(site *schema.Site) (providers.Provider, error) {
				provider, err := openstack.New(site, openstack.Options{Env: w.credentials, Transport: w.cloud.Transport()})
				return lateSite{provider, map[string]time.Duration{"east": time.Second}[site.Name]}, err
			},
		})
		held(t, engine.Diff(t.Context(), moved), "edge", planner.HoldImmutable, "site east -> west")
	})
}
