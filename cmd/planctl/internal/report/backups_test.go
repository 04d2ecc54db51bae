package report

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

func TestFailingBackupsNeedAPerson(t *testing.T) {
	now := time.Date(2026, 8, 1, 9, 0, 0, 0, time.UTC)
	cluster := reconcile.ClusterReport{Observed: true, Backup: &reconcile.BackupReport{
		Name: "db-20260801-000000", Taken: now.Add(-9 * time.Hour), Err: errors.New("no room"),
	}}
	cluster.Cluster = "db"
	live := Result{Fleet: new(schema.Fleet), Report: reconcile.Report{Clusters: []reconcile.ClusterReport{cluster}}}.Live(new(Journal), now)
	text := live.Text(false, true)
	for _, want := range []string{"1 needing a person", "last backup: db-20260801-000000, 9h ago\n  backups fail: no room"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
