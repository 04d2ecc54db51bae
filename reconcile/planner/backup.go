package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var backupOccasions = map[BackupReason]string{
	BeforeUpgrade:     "the upgrade",
	BeforeVoterChange: "the voters change",
	BeforeRestore:     "the restore, so that it can be undone",
}

// backupHold asks for a backup, if the plan has a place for them, and returns a hold until that is taken.
// What holds the delete of the node, if one is named, holds the backup too. So does why, which may be nil.
func (p *nodePlan) backupHold(reason BackupReason, node string, why *Hold) *Hold {
	// A backup is of the voters that the record has, so it follows the write that changes them.
	taken, stored := p.view.Guest.BackedUp, p.view.State()
	current := p.view.Forecast || stored.Formed == p.state.Formed && slices.Equal(stored.Voters, p.state.Voters)
	if p.cluster.Backup == nil || current && (taken == reason || taken == BeforeUpgrade && reason == BeforeVoterChange) {
		return why
	}
	verb := Create
	if !current && why == nil {
		verb = Wait
	}
	p.actions = append(p.actions, Action{
		Verb: verb, Key: providers.Key{Kind: KindBackup, Name: p.cluster.Name}, Site: p.cluster.Site, Node: node, InGuest: true,
		Reason: "to " + p.cluster.Backup.To + ", before " + backupOccasions[reason], BackupReason: reason, Hold: why, part: partBackup,
	})
	return stricter(why, hold(HoldTurn, "waits until the backup has been taken"))
}

func (p *nodePlan) noteNoBackup() {
	if p.state.Protected && p.cluster.Backup == nil && (p.cluster.Kubeadm != nil || p.cluster.Etcd != nil) {
		p.notes = append(p.notes, "it is protected, and its plan has no backup: "+schema.RecoveryGuide)
	}
}
