package planner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// This is how a restore comes by its backup: whether that fits, its approval, its check and its keys.

// askToRestore enters the plan's restore in the state, with all actions held until it is approved. It
// reports false if it has refused the backup.
func (p *nodePlan) askToRestore() bool {
	state, name, backup := &p.state.Kubeadm, p.cluster.Restore, p.view.Guest.Backup
	earlier := state.Restore
	// Once the old voters are off, only the handover needs the backup again.
	rebuilding := earlier != nil && earlier.Backup == name && earlier.Node != ""
	var err error
	if rebuilding {
		err = p.checkSettingsFit(earlier.Settings)
	} else {
		err = p.checkFit(backup)
	}
	if err != nil && earlier != nil && !earlier.Checked && len(earlier.Tried) == 0 {
		// Its approval ends here, or mending the file would start the restore unasked.
		state.Restore = nil
		p.keepVanishedVoters(earlier)
		p.actions = append(p.actions, Action{Verb: Wait, Key: providers.Key{Kind: KindBackup, Name: name}, Site: p.cluster.Site, Reason: "it is refused"})
		return false
	}
	if err != nil {
		p.hold, p.holdReason = hold(HoldRestore, "%v; %s", err, schema.RecoveryGuide), "the restore from "+name+" is refused"
		return false
	}
	if rebuilding || earlier != nil && earlier.Backup == name && earlier.Digest == backup.Digest {
		state.Restore = new(*earlier)
		return true
	}
	next := &providers.Restore{
		Backup: name, Digest: backup.Digest, Settings: backup.Settings, OwesBackup: p.mayBeBackedUp(),
		Before: providers.BeforeRestore{Voters: p.state.Voters, VoterChange: p.state.VoterChange, Settings: state.Settings, Change: state.Change},
	}
	if earlier != nil {
		next.Before, next.Tried = earlier.Before, earlier.Tried
	}
	state.Restore, state.Restored = next, ""
	var vms []providers.Object
	for _, n := range filter(p.nodes, runsEtcd) {
		vms = append(vms, *n.vm)
	}
	if id := approvalOfAll(fmt.Sprint("restore ", name, backup.Digest, next.OwesBackup), vms); !approved(p.state, id) {
		p.restoreHold = hold(HoldApproval, "a restore always needs approval: all that was written to the cluster after %s is lost",
			backup.Taken.UTC().Format("2006-01-02 15:04:05 MST")).until(id)
	}
	return true
}

// mayBeBackedUp reports whether the old etcd answers, or may once the cluster has its keys back.
func (p *nodePlan) mayBeBackedUp() bool {
	running := count(p.nodes, func(n *node) bool { return p.isVoter(n) && n.vm.Phase == providers.Ready })
	keys, _ := p.view.Keys() // All that counts is whether there are any.
	return p.state.Formed && (p.view.Guest.Etcd.known() || keys == nil && 2*running > len(p.state.Voters))
}

// checkFit says why the plan's cluster cannot be built from a backup, which is nil if it was not looked for.
func (p *nodePlan) checkFit(backup *Backup) error {
	switch {
	case backup == nil:
		return errors.New("the backup has not been read")
	case backup.Err != nil || p.view.Forecast:
		return backup.Err
	case backup.Keys.PKI == nil:
		return errors.New("the backup has no CAs, as it is that of a plain etcd")
	}
	for _, o := range keysOn(p.view.Home()) {
		if own, err := p.view.Keyring().Open(o.Sealed); err == nil && own.Keys.PKI != nil && *own.Keys.PKI != *backup.Keys.PKI {
			return errors.New("the backup is that of another cluster of this name, as its CAs differ: name one of this cluster's, or tear this one down first")
		}
	}
	return p.checkSettingsFit(backup.Settings)
}

func (p *nodePlan) checkSettingsFit(settings providers.Settings) error {
	if fixed, _ := p.settingChanges(settings); len(fixed) > 0 {
		return fmt.Errorf("the plan differs from the backup in what cannot change (%s): give it the backup's values", describe(fixed))
	}
	from, to := parseVersion(settings.Value(schema.SettingVersion)), p.plannedVersion()
	if from.CheckUpgrade(to) != nil {
		return fmt.Errorf("the backup is of Kubernetes %s, and cannot be restored on %s: give the plan that kubernetesVersion, and its image", from, to)
	}
	return nil
}

// checkBackup has all of the backup read, and returns a hold until it is found whole.
func (p *nodePlan) checkBackup(restore *providers.Restore) *Hold {
	backup := p.view.Guest.Backup
	if restore.Checked = restore.Checked || backup != nil && backup.Checked && p.restoreHold == nil; restore.Checked {
		return nil
	}
	p.actions = append(p.actions, Action{
		Verb: Update, Key: providers.Key{Kind: KindBackup, Name: restore.Backup}, Site: p.cluster.Site, InGuest: true, Hold: p.restoreHold,
		Reason: "check all of it, and restore the control plane from it; its data is " + ageInWords(p.view.Now.Sub(backup.Taken)) + " old", part: partCheck,
	})
	return hold(HoldTurn, "waits until the backup has been checked")
}

// revisionBump takes the revision past any that a client has seen. It grows with the backup's age, and faster
// than etcd writes, so that holds after any earlier restore too.
func (p *nodePlan) revisionBump() int64 {
	const least, perSecond = 1_000_000_000, 10_000_000
	return max(least, perSecond*int64(p.view.Now.Sub(p.backupTime())/time.Second))
}

func (p *nodePlan) backupTime() time.Time {
	taken, _ := schema.BackupTime(p.cluster.Name, p.cluster.Restore) // The loader has checked it.
	return taken
}

func ageInWords(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < 2*time.Minute:
		return "under 2 minutes"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d minutes", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%d hours", age/time.Hour)
	}
	return fmt.Sprintf("%d days", age/day)
}

// planRestoredKeys uses the site's own keys, or else gives it the backup's. why holds that write, or is nil.
func (p *nodePlan) planRestoredKeys(why *Hold) {
	state, backup := &p.state.Kubeadm, p.view.Guest.Backup
	if p.view.Forecast {
		return
	}
	_, err := p.view.Keys()
	if state.Initialized && !errors.Is(err, errKeysMissing) || backup == nil || backup.Err != nil {
		p.keysHold = p.planKubeadmKeys()
		return
	}
	for _, o := range keysOn(p.view.Home()) {
		if own, err := p.view.Keyring().Open(o.Sealed); err == nil && own.Keys.Seed == backup.Keys.Seed && own.Keys.PKI != nil {
			p.keys, p.state.Keys, state.Initialized = &own.Keys, referenceTo(o), true
			return
		}
	}
	if unread, held := p.awaitKeys(); unread {
		p.keysHold = held
	} else if p.keysHold = p.sealHold(); p.keysHold == nil {
		p.createKeys(&backup.Keys, nil, "those in the backup, sealed with age").Hold = why
	}
}

// restoredAddresses returns those that a site without any is to give the endpoint again.
func (p *Proposal) restoredAddresses() providers.KnownAddresses {
	if backup := p.view.Guest.Backup; backup != nil {
		return slices.Clone(backup.Addresses)
	}
	return nil
}
