package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// All that one run of the installer makes is sealed in one object, and a node gets only what the
// record names. So two runs are never mixed, and one whose output is lost has cost nothing.

// assetsLife is how long assets may wait for their first node. Their certificates last twice that, and the install needs the rest.
const assetsLife = 12 * time.Hour

func (p *nodePlan) installer() Installer {
	switch {
	case p.view.Guest.Installer != nil:
		return *p.view.Guest.Installer
	case p.view.Forecast:
		return Installer{}
	}
	return Installer{Blocked: "the installer has not been looked for"}
}

func (i Installer) doubtID() approvalID {
	return approvalNamed("install from a doubtful image", i.Doubt)
}

// planAssets finds the assets in force, or has them made. It returns why the cluster cannot go on.
func (p *nodePlan) planAssets() *Hold {
	users := filter(p.nodes, (*node).hasAssets)
	used := len(users) > 0 || p.state.Install.Started
	if p.view.Forecast {
		if !used {
			p.makeAssets(nil)
		}
		return nil
	}
	named := p.state.Keys.ID != ""
	current, found, why := p.findKeys(func(keys clusterkeys.Keys) bool {
		// Without the record's word, those of the nodes are the cluster's.
		others := func(n *node) bool { return n.vm.Mark.InfraID != keys.Assets.InfraID }
		return keys.Assets != nil && (named || !slices.ContainsFunc(users, others))
	})
	switch {
	case !found:
		if p.view.AgeKey == nil && !used && !named {
			p.makeAssets(nil)
		}
		return why
	case !used && p.view.HasSiteDown():
		return nil // A node there may have used them.
	case current == nil && used:
		return p.lostKeysHold()
	case current == nil:
		p.makeAssets(nil)
		return p.sealHold()
	case !used && current.Keys.Assets.Ignition[schema.AssetBootstrap] == "":
		p.discardKeys()
		return nil
	case !used && p.whyStale(current.Keys.Assets) != "":
		p.forgetKeys("no node has used them, and " + p.whyStale(current.Keys.Assets))
		p.makeAssets(hold(HoldTurn, "waits until the old keys have gone"))
		return nil
	}
	p.keys, p.state.Install.Refusal, p.state.Install.Domain = &current.Keys, nil, current.Keys.Assets.Domain
	if p.state.Install.Complete {
		p.noteChangedSettings(current.Keys.Assets)
	}
	switch assets := current.Keys.Assets; {
	case !p.state.BootstrapEnded || assets.Ignition[schema.AssetBootstrap] == "":
		p.reseal(current)
	default:
		successor := &clusterkeys.Keys{Assets: assets.Without(schema.AssetBootstrap)}
		p.createKeys(successor, current, "the same without "+schema.AssetBootstrap+", as bootstrap has ended").Hold = p.sealHold()
	}
	return nil
}

// whyStale says why no node is to start from some assets, or nothing.
func (p *nodePlan) whyStale(assets *clusterkeys.Assets) string {
	if p.view.Now.Sub(assets.Made) > assetsLife {
		return "their certificates would not last through an install"
	}
	if p.inputsChanged(assets) {
		return "the plan has changed since the installer ran"
	}
	return ""
}

// assetsExpired reports whether bootstrap can no longer end.
func (p *nodePlan) assetsExpired() bool {
	return p.keys != nil && !p.state.BootstrapEnded && !p.view.Guest.BootstrapDone && p.view.Now.Sub(p.keys.Assets.Made) > 2*assetsLife
}

func (p *nodePlan) inputsChanged(assets *clusterkeys.Assets) bool {
	inputs := p.installer().Inputs
	return inputs != "" && inputs != assets.Inputs
}

// changedSettings names the plan's fields that only the installer reads, and that differ from what it read.
func (p *nodePlan) changedSettings(assets *clusterkeys.Assets) (fields []string) {
	for field, hash := range p.cluster.OpenShift.InstallSettings() {
		if was, known := assets.Settings[field]; known && was != hash {
			fields = with(fields, "openshift."+field)
		}
	}
	return fields
}

func (p *nodePlan) noteChangedSettings(assets *clusterkeys.Assets) {
	if changed := p.changedSettings(assets); len(changed) > 0 {
		p.notes = append(p.notes, "the cluster was installed with another "+joinWords(changed)+", which only an install reads: make that change in the cluster itself")
	}
}

// makeAssets runs the installer, and then seals its output. turn is what both wait for, if anything.
func (p *nodePlan) makeAssets(turn *Hold) {
	installer := p.installer()
	if installer.Fault != "" {
		p.faults = append(p.faults, installer.Fault)
	}
	output := installer.Output
	if output == nil || p.whyStale(output) != "" {
		output = nil
		why := stricter(p.installerHold(installer), turn)
		p.runInstaller(partAssets, why)
		p.openShift.Detail = "the installer's turn has come"
		if why != nil {
			p.openShift.Detail = why.Message
		}
		turn = hold(HoldTurn, "waits for the installer")
	}
	if !p.view.Forecast {
		seal := p.createKeys(&clusterkeys.Keys{Assets: output}, nil, "the installer's output, sealed with age")
		seal.Hold, seal.part = turn, partAssets
	}
	p.inParts = true
}

func (p *nodePlan) runInstaller(at part, why *Hold) {
	p.actions = append(p.actions, Action{
		Verb: Create, Key: providers.Key{Kind: KindAssets, Name: p.cluster.Name}, Site: p.cluster.Site, InGuest: true,
		Reason: "run openshift-install " + p.cluster.OpenShift.Version, Hold: why, part: at,
	})
}

// installerHold returns why the installer does not run, once its turn has come.
func (p *nodePlan) installerHold(installer Installer) *Hold {
	state := &p.state.Install
	if refusal := state.Refusal; refusal != nil {
		// The time makes it another approval each time.
		id := approvalNamed("run the installer", refusal.At.UTC().Format(time.RFC3339Nano))
		if mended := installer.Inputs != "" && installer.Inputs != refusal.Inputs; !mended && !approved(p.state, id) {
			p.openShift.Phase = PhaseFailed
			return hold(HoldFailed, "%v. Mend the plan, or fix the cause and approve", refusal).until(id)
		}
		state.Refusal = nil
	}
	switch doubt := installer.doubtID(); {
	case installer.Blocked != "":
		return hold(HoldBlocked, "%s", installer.Blocked)
	case approved(p.state, doubt):
		state.Overruled = doubt.exact
	case installer.Doubt != "" && state.Overruled != doubt.exact:
		return hold(HoldPreflight, "%s: name the release's own image, or approve", installer.Doubt).until(doubt)
	}
	return nil
}

// installLast makes the installer wait for all that can be built without it, and for any hold on the
// first nodes, so that its certificates are fresh when those start. The actions are in order.
func (p *nodePlan) installLast(actions []Action) {
	run := slices.IndexFunc(actions, func(a Action) bool { return a.Kind == KindAssets })
	if run < 0 {
		return
	}
	needsAssets := make([]bool, len(actions))
	for i, a := range actions {
		n := p.byName[a.Node]
		needsAssets[i] = n != nil && n.set != nil && n.set.Asset != "" || slices.ContainsFunc(a.After, func(j int) bool { return needsAssets[j] })
		first := !needsAssets[i] && !a.InGuest && !a.removes && a.Kind != providers.KindKeys
		if first || needsAssets[i] && a.Verb == Create && a.NeedsPerson() && n != nil && n.role != schema.RoleWorker {
			why := stricter(actions[run].Hold, hold(HoldTurn, "it runs once the network and the endpoint are built, and nothing holds the first nodes"))
			actions[run].Hold, p.openShift.Detail = why, why.Message
			return
		}
	}
}

// assetsFor returns what a new node of a set would be created with, or why none can be yet.
func (p *nodePlan) assetsFor(set *schema.NodeSet) (*providers.Assets, *Hold) {
	pointers := p.view.Guest.Pointers
	switch {
	case set.Asset == "" || p.view.Forecast:
		return nil, nil
	case p.keys == nil:
		return nil, hold(HoldTurn, "waits for the installer's assets")
	case p.assetsExpired():
		return nil, hold(HoldBlocked, "the certificates in the installer's assets have expired, so the install has to be tried again")
	case pointers == nil && p.state.Install.Complete:
		return nil, hold(HoldUnknown, "the cluster has not said which Ignition config it now gives new nodes: see that its API answers")
	}
	saved := p.keys.Assets.Ignition[set.Asset]
	if pointers[set.Asset] == nil && saved == "" {
		return nil, hold(HoldImmutable, "the cluster was installed without %s nodes: %s", set.Role, rebuild)
	}
	config := cmp.Or(pointers[set.Asset], schema.NewFile(set.Asset, []byte(saved)))
	return &providers.Assets{InfraID: p.keys.Assets.InfraID, Ignition: config}, nil
}

// giveAssets gives them to the nodes that are to be created, or holds those.
func (p *nodePlan) giveAssets() {
	for _, set := range p.cluster.Sets {
		missing := filter(p.nodes, func(n *node) bool { return n.set == set && set.Asset != "" && (n.vm == nil || !isLive(n.vm)) })
		if len(missing) == 0 {
			continue
		}
		assets, why := p.assetsFor(set)
		for _, n := range missing {
			n.assets = assets
			n.holdCreate(why)
		}
	}
}
