package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/planctl/planctl/reconcile/backup"
)

// A BackupDocument is the JSON of one backup. Its size is that of etcd's snapshot, in bytes.
type BackupDocument struct {
	Name              string    `json:"name"`
	Taken             time.Time `json:"taken"`
	Reason            string    `json:"reason,omitempty"`
	KubernetesVersion string    `json:"kubernetesVersion,omitempty"`
	Size              int64     `json:"size"`
	StoredSize        int64     `json:"storedSize"`
	// Error is why it is no good backup.
	Error string `json:"error,omitempty"`
}

// DocumentBackup returns that of a backup, which is a good one unless it has a fault.
func DocumentBackup(info backup.Info, fault error) BackupDocument {
	document := BackupDocument{
		Name: info.Name, Taken: info.Taken.UTC(), Reason: info.Reason, KubernetesVersion: info.KubernetesVersion,
		Size: info.Size, StoredSize: info.FileSize,
	}
	if fault != nil {
		document.Error = fault.Error()
	}
	return document
}

// A BackupList is the JSON of backup list, the newest first.
type BackupList struct {
	Cluster string           `json:"cluster"`
	To      string           `json:"to"`
	Backups []BackupDocument `json:"backups"`
	// place is the cluster's own folder below To.
	place string
}

// ListBackups returns the list of a cluster's backups in a place.
func ListBackups(cluster, to, place string, entries []backup.Entry) BackupList {
	return BackupList{cluster, to, each(entries, func(e backup.Entry) BackupDocument { return DocumentBackup(e.Info, e.Err) }), place}
}

// Text shows the list as a table.
func (l BackupList) Text(colour bool) string {
	p := printer{colour: colour}
	p.line(bold, "cluster %s: %s in %s", l.Cluster, count(len(l.Backups), "backup"), l.place)
	if len(l.Backups) > 0 {
		p.table(append([][]string{{"NAME", "TAKEN", "REASON", "VERSION", "SIZE", "STORED", "PROBLEM"}}, each(l.Backups, BackupDocument.row)...))
	}
	return p.String()
}

func (b BackupDocument) row() []string {
	return []string{b.Name, b.takenText(), cmp.Or(b.Reason, "-"), cmp.Or(b.KubernetesVersion, "-"), megabytes(b.Size), megabytes(b.StoredSize), b.Error}
}

func (b BackupDocument) takenText() string { return b.Taken.Format("2006-01-02 15:04:05 MST") }

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }

// A NewBackup is the JSON of backup now.
type NewBackup struct {
	BackupDocument
	Pruned []string `json:"pruned"`
}

// DocumentNewBackup returns that of a backup, and of the old ones that were removed after it.
func DocumentNewBackup(info backup.Info, pruned []string) NewBackup {
	return NewBackup{DocumentBackup(info, nil), orEmpty(pruned)}
}

// Text says what was done.
func (b NewBackup) Text(colour bool) string {
	p := printer{colour: colour}
	p.line(green, "Took %s: %s, stored in %s.", b.Name, megabytes(b.Size), megabytes(b.StoredSize))
	for _, name := range b.Pruned {
		p.line(plain, "Removed %s.", name)
	}
	return p.String()
}

// VerifiedText says that all of the backup was read.
func (b BackupDocument) VerifiedText(colour bool) string {
	p := printer{colour: colour}
	p.line(green, "%s is whole: %s, taken %s.", b.Name, megabytes(b.Size), b.takenText())
	return p.String()
}
