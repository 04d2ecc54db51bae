// Package installer runs OpenShift's installer for the clusters that planctl installs. It keeps a
// run's output only in memory, until the planner has sealed it: after a kill the installer runs again.
package installer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Check is the guest.Check for the clusters with openshift.install. List it ahead of the Kubernetes
// check, which takes any action for its own while it has no way in.
type Check struct {
	// Program is nil if the operator has named no installers.
	Program Program
	// Clouds has the clusters' own credentials, which only the platform openstack needs.
	Clouds clouds.Env

	mu      sync.Mutex
	outputs map[string]*output
}

var _ guest.Check = (*Check)(nil)

// keptFor bounds how long an output waits to be sealed, as no inspection tells of a cluster that has gone.
const keptFor = time.Hour

// An output is that of a cluster's last run.
type output struct {
	assets *clusterkeys.Assets
	expiry *time.Timer
}

// Concerns implements guest.Check.
func (*Check) Concerns(cluster *schema.Cluster) bool { return cluster.InstallsOpenShift() }

// Inspect implements guest.Check.
func (k *Check) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	if view.State().Install.Complete {
		k.recall(view, "")
		return nil
	}
	p := k.prepare(ctx, view)
	p.Output = k.recall(view, p.Inputs)
	return func(found *planner.GuestState) {
		found.Installer = &p.Installer
		if p.Output == nil && view.State().Keys.ID == "" {
			found.Notes = append(found.Notes, p.notes...)
		}
	}
}

// Act implements guest.Check.
func (k *Check) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	if action.Kind != planner.KindAssets || action.Verb != planner.Create {
		return false, nil
	}
	p := k.prepare(ctx, view)
	switch {
	case p.Fault+p.Blocked != "":
		return true, errors.New(p.Fault + p.Blocked)
	case view.AgeKey == nil:
		return true, planner.ErrNoAgeKey
	case k.recall(view, p.Inputs) != nil:
		return true, nil
	}
	assets, err := k.run(ctx, view, p)
	if err == nil {
		k.remember(view, assets)
	}
	return true, err
}

// run returns assets that are fit to be sealed.
func (k *Check) run(ctx context.Context, view planner.View, p preparation) (*clusterkeys.Assets, error) {
	files, err := k.Program.Run(ctx, p.job)
	refusal := func(text string) error {
		return &providers.Refusal{Inputs: p.Inputs, Message: secretsOf(view.Cluster, p.job, files).redact(text), At: view.Now}
	}
	if exit, refused := errors.AsType[*ExitError](err); refused {
		return nil, refusal(complaint(exit))
	} else if err != nil {
		return nil, fmt.Errorf("running the installer: %w", err)
	}
	assets, err := readAssets(view.Cluster, files)
	if err != nil {
		return nil, refusal(err.Error())
	}
	assets.Domain, assets.Made, assets.Inputs = view.Cluster.OpenShift.BaseDomain, view.Now, p.Inputs
	assets.Version, assets.Settings = view.Cluster.OpenShift.Version, view.Cluster.OpenShift.InstallSettings()
	sealed, err := view.Keyring().Seal(clusterkeys.Keys{Assets: assets}, nil)
	if err != nil {
		return nil, err
	}
	if len(sealed) > providers.MaxSealed {
		return nil, refusal(errTooLarge.Error())
	}
	return assets, nil
}

func (k *Check) remember(view planner.View, assets *clusterkeys.Assets) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.outputs == nil {
		k.outputs = map[string]*output{}
	}
	name, kept := view.Name, &output{assets: assets}
	kept.expiry = time.AfterFunc(keptFor, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.outputs[name] == kept {
			delete(k.outputs, name)
		}
	})
	k.outputs[name] = kept
}

// recall returns the cluster's output for some inputs, or nil. It forgets what has no more use.
func (k *Check) recall(view planner.View, inputs string) *clusterkeys.Assets {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, kept := range k.outputs {
		var useless bool
		if name == view.Name {
			useless = kept.assets.Inputs != inputs || view.State().Keys.ID != "" || view.Now.Sub(kept.assets.Made) > keptFor
		} else {
			plan := view.Fleet.Cluster(name)
			useless = plan == nil || plan.Absent || !plan.InstallsOpenShift()
		}
		if useless {
			kept.expiry.Stop()
			delete(k.outputs, name)
		}
	}
	if kept := k.outputs[view.Name]; kept != nil {
		return kept.assets
	}
	return nil
}
