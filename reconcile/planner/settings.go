package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A joining node reads most of its config from the cluster, while its mark says that it has the plan's.
// So new settings go into the cluster first, and no node is created in between.

// KubeadmSettings returns what a record keeps of a plan.
func KubeadmSettings(plan *schema.Kubeadm) (settings providers.Settings) {
	for _, input := range plan.Settings {
		settings = append(settings, providers.Setting(input))
	}
	return settings
}

// settingChanges compares settings with the plan's. One that either side lacks is no difference.
func (p *nodePlan) settingChanges(have providers.Settings) (fixed, changeable []providers.Change) {
	for _, want := range p.cluster.Kubeadm.Settings {
		change := providers.Change{Field: want.Field, From: have.Value(want.Field), To: want.Value}
		switch {
		case change.From == "" || change.From == change.To:
		case schema.IsFixedSetting(want.Field):
			fixed = append(fixed, change.Conceal(""))
		default:
			changeable = append(changeable, change.Conceal(""))
		}
	}
	return fixed, changeable
}

// withSettings returns a copy of a list that has some settings in place of its own.
func withSettings(list providers.Settings, settings ...providers.Setting) providers.Settings {
	kept := slices.DeleteFunc(slices.Clone(list), func(s providers.Setting) bool { return providers.Settings(settings).Value(s.Field) != "" })
	return slices.Concat(settings, kept)
}

// planSettings lets the record follow the plan until a ctlplane is given them. From its init on it
// refuses a change, begins one, or leaves an upgrade for the voters' rollout to begin.
func (p *nodePlan) planSettings() {
	state := &p.state.Kubeadm
	given := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.role == schema.RoleCtlplane && n.vm.Phase != providers.Failed })
	if p.initializes() && !given || len(state.Settings) == 0 {
		state.Settings = KubeadmSettings(p.cluster.Kubeadm)
		if given {
			// The record was lost, and the plan may have moved on.
			state.Settings = withSettings(state.Settings, providers.Setting{Field: schema.SettingVersion, Value: p.oldestVoter().String()})
			p.resumeLostUpgrade()
		}
	}
	if p.initializes() {
		return
	}
	fixed, changeable := p.settingChanges(state.Settings)
	if len(fixed) > 0 {
		p.hold = hold(HoldImmutable, "this cannot change once kubeadm has started the cluster (%s): %s", describe(fixed), rebuild)
		return
	}
	if err := p.checkSkew(); err != nil {
		p.hold = hold(HoldImmutable, "%v", err)
		return
	}
	p.noteApplied()
	if p.newSettings = changeable; len(changeable) > 0 && !p.awaitsUpgrade() && p.settingsHold() == nil {
		p.beginSettingsChange()
	}
}

// resumeLostUpgrade repeats the cluster-wide steps if a worker is behind the voters, as the record may have gone before the add-ons' turn.
func (p *nodePlan) resumeLostUpgrade() {
	for _, n := range p.nodes {
		if version, known := n.version(); known && version != p.plannedVersion() && p.votersHaveVersion() {
			change := p.nextChange()
			change.Fields, change.From = []string{schema.SettingVersion}, version.String()
			p.state.Kubeadm.Change = change
			return
		}
	}
}

// noteApplied has the record follow the steps that the cluster shows as done.
func (p *nodePlan) noteApplied() {
	state, applied := &p.state.Kubeadm, p.view.Guest.Applied
	if state.Change == nil || applied == nil {
		return
	}
	change := *state.Change
	change.Configured = change.Configured || applied.Config == change.ID
	state.Change = &change
	if change.Configured && (applied.Addons == change.ID || !slices.ContainsFunc(change.Fields, schema.IsAddonSetting)) {
		state.Change = nil
	}
}

// settingsHold returns why the cluster cannot be given the plan's settings.
func (p *nodePlan) settingsHold() *Hold {
	if config := p.cluster.Kubeadm.Config; config != nil && !config.Available() {
		return hold(HoldBlocked, "%s", config.Unavailable)
	}
	if etcd := p.view.Guest.Etcd; !etcd.known() {
		return cmp.Or(p.quorumHold(nil), hold(HoldQuorum, "etcd's members are unknown"))
	}
	// An upgrade has the approval of its voters, and going back on one that has replaced none needs none.
	id, reconfigures := p.settingsApproval(), slices.ContainsFunc(p.newSettings, func(c providers.Change) bool { return !isVersion(c) })
	for _, set := range p.votingSets() {
		if why := p.policyHold(set, id); why != nil && reconfigures && !p.awaitsUpgrade() {
			return why
		}
	}
	return p.unprovenHold(id)
}

func (p *nodePlan) settingsApproval() approvalID {
	return approvalOfPlan(p.cluster, func(plan string) approvalID { return approvalNamed("change settings", plan) }).
		foreseeable(nil, "change settings")
}

// nextChange returns the one that would bring in the new settings. It takes over what is left of an earlier one.
func (p *nodePlan) nextChange() *providers.SettingsChange {
	change := &providers.SettingsChange{ID: strconv.FormatInt(p.view.Now.UnixNano(), 36), Addons: addonsOf(p.state.Kubeadm.Settings)}
	if earlier := p.state.Kubeadm.Change; earlier != nil {
		change.Fields, change.From, change.Addons = earlier.Fields, earlier.From, earlier.Addons
	}
	for _, setting := range p.newSettings {
		change.Fields = with(change.Fields, setting.Field)
		if setting.Field == schema.SettingVersion {
			change.From = setting.From
		}
	}
	return change
}

func (p *nodePlan) beginSettingsChange() {
	state := &p.state.Kubeadm
	state.Change, state.Settings = p.nextChange(), withSettings(state.Settings, KubeadmSettings(p.cluster.Kubeadm)...)
	p.newSettings = nil
}

// configured reports whether a node that joins now would get the plan's settings.
func (p *nodePlan) configured() bool {
	change := p.state.Kubeadm.Change
	return len(p.newSettings) == 0 && (change == nil || change.Configured)
}

// planSettingsChange adds the steps that are left of the change under way, or of the one that has yet to begin.
func (p *nodePlan) planSettingsChange() {
	change := p.state.Kubeadm.Change
	if len(p.newSettings) > 0 {
		change = p.nextChange()
	}
	if change == nil || p.hold != nil {
		return
	}
	step := func(kind providers.Kind, at part, reason string, why *Hold) {
		a := Action{
			Verb: Update, Key: providers.Key{Kind: kind, Name: p.cluster.Name}, Site: p.cluster.Site, Reason: reason,
			InGuest: true, SettingsChange: change, Hold: why, part: at,
		}
		for _, id := range []approvalID{p.settingsApproval(), p.removedAPIsApproval()} {
			if approved(p.state, id) {
				a.approvalID = id
			}
		}
		p.actions = append(p.actions, a)
	}
	config, addons := p.describeSettingsChange(change)
	why := p.settingsHold()
	if !p.configured() {
		if p.awaitsUpgrade() {
			why = stricter(why, p.whyNoUpgrade())
		}
		step(KindConfig, partConfig, config, why)
		why = hold(HoldTurn, "waits until the cluster has its new settings")
	}
	if !p.votersHaveVersion() || p.state.VoterChange != nil && change.From != "" {
		why = hold(HoldTurn, "waits until the ctlplanes have been replaced")
	}
	if slices.ContainsFunc(change.Fields, schema.IsAddonSetting) {
		step(KindAddons, partAddons, addons, p.addonsHold(change, why))
	}
	p.inParts = change.From != ""
}

// addonsHold holds the step that restarts kube-proxy and CoreDNS. In an upgrade it comes within the voters' turn.
func (p *nodePlan) addonsHold(change *providers.SettingsChange, earlier *Hold) *Hold {
	if change.From != "" || len(p.view.Fleet.Stages) == 0 {
		return cmp.Or(earlier, windowHold(p.cluster, p.view))
	}
	restart := disruptionsOf("", providers.Change{Field: "add-ons", From: change.Addons, To: addonsOf(KubeadmSettings(p.cluster.Kubeadm))})
	p.noteDue(restart)
	if why := cmp.Or(earlier, p.stageApprovalHold(p.settingsApproval())); why != nil {
		return why
	}
	return p.askToRoll(wholeCluster, restart)
}

// addonsOf hashes the settings that kube-proxy and CoreDNS get.
func addonsOf(settings providers.Settings) string {
	var parts []string
	for _, setting := range settings {
		if schema.IsAddonSetting(setting.Field) {
			parts = with(parts, setting.Field+"="+setting.Value)
		}
	}
	return shortHash(approvalDigits, parts...)
}

func (p *nodePlan) describeSettingsChange(change *providers.SettingsChange) (config, addons string) {
	others := without(change.Fields, schema.SettingVersion)
	config = "store the new " + joinWords(others)
	addons = "apply the new " + joinWords(slices.DeleteFunc(others, func(f string) bool { return !schema.IsAddonSetting(f) }))
	if change.From == "" {
		return config, addons
	}
	to := p.plannedVersion().String()
	upgrade := "upgrade Kubernetes " + change.From + " -> " + to + ": first the cluster's settings, then the ctlplanes one at a time, " +
		"then kube-proxy and CoreDNS, then the workers"
	if len(change.Fields) > 1 {
		upgrade += "; " + config
	}
	return upgrade, "give kube-proxy and CoreDNS the versions of Kubernetes " + to
}
