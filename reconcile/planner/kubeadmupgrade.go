package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// An upgrade is a change of settings with a rollout inside. It begins where the first voter's replacement
// would, so it has that one's approval, window, turn and quorum.

func parseVersion(text string) schema.KubernetesVersion {
	version, _ := schema.ParseKubernetesVersion(text) // The loader has written it.
	return version
}

func (p *nodePlan) plannedVersion() schema.KubernetesVersion {
	return parseVersion(KubeadmSettings(p.cluster.Kubeadm).Value(schema.SettingVersion))
}

func (p *nodePlan) recordedVersion() schema.KubernetesVersion {
	return parseVersion(p.state.Kubeadm.Settings.Value(schema.SettingVersion))
}

// version returns the one that a node's VM was created with.
func (n *node) version() (version schema.KubernetesVersion, known bool) {
	if n.vm == nil || !isLive(n.vm) {
		return version, false
	}
	return schema.ParseKubernetesVersion(inputOf(n.vm, schema.SettingVersion))
}

// voterVersions leaves out a voter whose removal has begun, as etcd may have moved on without it.
func (p *nodePlan) voterVersions() (versions []schema.KubernetesVersion) {
	for _, n := range p.nodes {
		_, isMember := p.view.Guest.Etcd.member(n.name)
		left := p.undergoes(n, providers.RemoveVoter) && !isMember
		if version, known := n.version(); known && p.isVoter(n) && !left {
			versions = append(versions, version)
		}
	}
	return versions
}

func (p *nodePlan) oldestVoter() schema.KubernetesVersion {
	versions := p.voterVersions()
	if len(versions) == 0 {
		return p.recordedVersion()
	}
	return slices.MinFunc(versions, schema.KubernetesVersion.MinorsAhead)
}

func (p *nodePlan) votersHaveVersion() bool {
	planned := p.plannedVersion()
	return !slices.ContainsFunc(p.voterVersions(), func(v schema.KubernetesVersion) bool { return v != planned })
}

// checkSkew says why the nodes that there are cannot go to the plan's version.
func (p *nodePlan) checkSkew() error {
	to := p.plannedVersion()
	switch err := p.oldestVoter().CheckUpgrade(to); {
	case to.MinorsAhead(p.oldestVoter()) < 0:
		return fmt.Errorf("%w, or restore a backup of that version; %s", err, schema.RecoveryGuide)
	case err != nil || to.MinorsAhead(p.recordedVersion()) <= 0:
		return err
	}
	for _, n := range p.nodes {
		if version, known := n.version(); known && version.MinorsAhead(to) < 0 {
			if err := to.CheckWorker(version); err != nil {
				return err
			}
		}
	}
	return nil
}

func isVersion(c providers.Change) bool { return c.Field == schema.SettingVersion }

// awaitsUpgrade reports whether one has yet to begin. With no voter to replace, a new version is a setting like any other.
func (p *nodePlan) awaitsUpgrade() bool {
	return slices.ContainsFunc(p.newSettings, isVersion) && !p.votersHaveVersion()
}

// upgrading reports whether one has yet to begin, or to reach the workers.
func (p *nodePlan) upgrading() bool {
	change := p.state.Kubeadm.Change
	return p.awaitsUpgrade() || change != nil && change.From != ""
}

// beginUpgrade is called when nothing else keeps a voter from being replaced. It reports whether the other changes of voters must wait.
func (p *nodePlan) beginUpgrade() bool {
	if cmp.Or(p.settingsHold(), p.upgradeHold(), p.votersHold(), p.joiningHold()) != nil {
		return false
	}
	if p.backupHold(BeforeUpgrade, "", nil) == nil {
		p.beginSettingsChange()
	}
	return true
}

// upgradeHold returns what stands in an upgrade's way, besides the holds of its rollout.
func (p *nodePlan) upgradeHold() *Hold {
	for _, set := range p.votingSets() {
		if set.Update == schema.UpdateOnCreate && p.desired(set) > 0 {
			return hold(HoldBlocked, `an upgrade replaces every voter, and set %s has update: "onCreate": remove that, or put kubernetesVersion back`, set.Name)
		}
	}
	to, removed, id := p.plannedVersion(), p.view.Guest.RemovedAPIs, p.removedAPIsApproval()
	switch {
	case to.MinorsAhead(p.recordedVersion()) <= 0 || p.view.Forecast || approved(p.state, id):
		return nil
	case removed == nil:
		return hold(HoldUnknown, "the API has not said whether clients use any API that Kubernetes %s removes", to)
	case len(removed.Names) > 0:
		return hold(HoldApproval, "clients have used %s, which Kubernetes %s no longer has: move them to newer APIs, then approve",
			joinWords(removed.Names), to).until(id)
	case removed.Err != nil:
		return hold(HoldUnknown, "clients may use APIs that Kubernetes %s removes (%v): check that yourself, then approve", to, removed.Err).until(id)
	}
	return nil
}

func (p *nodePlan) removedAPIsApproval() approvalID {
	parts := []string{"upgrade with removed APIs", p.plannedVersion().String()}
	if removed := p.view.Guest.RemovedAPIs; removed != nil {
		parts = append(parts, removed.Names...)
	}
	return approvalNamed(parts...)
}

// votersHold returns what any voter's replacement lacks, besides its turn. With one such, an upgrade could not end.
func (p *nodePlan) votersHold() (why *Hold) {
	for _, n := range p.nodes {
		if n.etcdChange.rank == rankRoll && n.hold != nil && n.hold.Code != HoldTurn {
			why = stricter(why, n.hold)
		}
	}
	return why
}

// joiningHold waits for a worker that may yet join, as its kubeadm would refuse the cluster's new version.
func (p *nodePlan) joiningHold() *Hold {
	for _, n := range p.nodes {
		version, known := n.version()
		if !known || n.role != schema.RoleWorker || version.MinorsAhead(p.plannedVersion()) == 0 || n.join.Failure+n.join.Lacks != "" {
			continue
		}
		if p.view.Joining(*n.vm) || n.state == NodeBuilding && !n.stuck && !n.join.Registered {
			return hold(HoldTurn, "waits until %s has joined", n.name)
		}
	}
	return nil
}

// whyNoUpgrade is called once the voters have their decisions. It adds the backup, if that is yet to be due.
func (p *nodePlan) whyNoUpgrade() *Hold {
	if slices.ContainsFunc(p.actions, func(a Action) bool { return a.BackupReason == BeforeUpgrade }) {
		return hold(HoldTurn, "waits until the backup has been taken")
	}
	why := cmp.Or(p.upgradeHold(), p.votersHold(), p.joiningHold(), hold(HoldTurn, "waits until no voter is changing"))
	return p.backupHold(BeforeUpgrade, "", why)
}

// successorTurn returns why an outdated node that does not vote cannot be replaced yet.
func (p *nodePlan) successorTurn(set *schema.NodeSet) *Hold {
	why := p.joinHold(set)
	if set.Role == schema.RoleWorker && p.upgrading() {
		return stricter(hold(HoldTurn, "workers follow the ctlplanes, kube-proxy and CoreDNS"), why)
	}
	return why
}

// joinHold returns why a new node of a set could not join now, or would not get what its mark says.
func (p *nodePlan) joinHold(set *schema.NodeSet) *Hold {
	if p.cluster.Kubeadm == nil || !set.Role.Joins() {
		return nil
	}
	own := parseVersion(set.Machine.KubernetesVersion)
	fits := own.MinorsAhead(p.recordedVersion()) == 0 && own.MinorsAhead(p.oldestVoter()) == 0
	lag := p.lagHold(set)
	switch {
	case p.state.Kubeadm.Restore != nil && !set.Voter:
		return hold(HoldTurn, "waits until the restore has ended")
	case !set.Voter && fits && len(p.newSettings) == 1 && p.awaitsUpgrade() && p.state.Kubeadm.Change == nil:
		return nil // The cluster is as it was, and takes such a worker until the upgrade begins.
	case lag != nil:
		return lag
	case p.initializes() || p.state.Kubeadm.Restore != nil:
		return nil
	case !set.Voter && !fits:
		return hold(HoldTurn, "a worker of Kubernetes %s can join only once all ctlplanes have that minor version", own)
	case !p.configured():
		return hold(HoldTurn, "waits until the cluster has its new settings")
	}
	return nil
}

// lagHold returns why the plan's ctlplanes would never take a new node of a set.
func (p *nodePlan) lagHold(set *schema.NodeSet) *Hold {
	if p.cluster.Kubeadm == nil || !set.Role.Joins() {
		return nil
	}
	if err := p.plannedVersion().CheckJoin(parseVersion(set.Machine.KubernetesVersion)); err != nil {
		return hold(HoldBlocked, "%v", err)
	}
	return nil
}

func joinWords(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
