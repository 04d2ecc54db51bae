package planner

import (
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
	taken := p.view.Guest.BackedUp
	if p.cluster.Backup == nil || taken == reason || taken == BeforeUpgrade && reason == BeforeVoterChange {
		return why
	}
	p.actions = append(p.actions, Action{
		Verb: Create, Key: providers.Key{Kind: KindBackup, Name: p.cluster.Name}, Site: p.cluster.Site, Node: node, InGuest: true,
		Reason: "to " + p.cluster.Backup.To + ", before " + backupOccasions[reason], BackupReason: reason, Hold: why, stage: stageBackup,
	})
	return stricter(why, hold(HoldTurn, "waits until the backup has been taken"))
}

func (p *nodePlan) noteNoBackup() {
	if p.state.Protected && p.cluster.Backup == nil && (p.cluster.Kubeadm != nil || p.cluster.Etcd != nil) {
		p.notes = append(p.notes, "it is protected, and its plan has no backup: "+schema.RecoveryGuide)
	}
}
