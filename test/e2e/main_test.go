// Package e2e tests the planctl binary against the labs.
package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/test/e2e/harness"
)

func TestMain(m *testing.M) {
	installertest.MainIfInstaller()
	harness.Main(m)
}

// edit replaces the one place where a plan has old.
func edit(t *testing.T, plan, old, replacement string) string {
	t.Helper()
	if strings.Count(plan, old) != 1 {
		t.Fatalf("the plan does not have %q once:\n%s", old, plan)
	}
	return strings.Replace(plan, old, replacement, 1)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// machines words each server as "NAME STATUS FLAVOR", followed by its volumes.
func machines(project *harness.Project) (lines []string) {
	volumes := project.Volumes()
	for _, server := range project.Servers() {
		lines = append(lines, server.Name+" "+server.Status+" "+hardware(server, volumes))
	}
	return lines
}

func hardware(server harness.Object, volumes []harness.Object) string {
	text := server.Flavor.Name
	for _, attached := range server.Volumes {
		for _, volume := range volumes {
			if volume.ID == attached.ID {
				text += fmt.Sprintf(" %dGiB %s", volume.Size, volume.VolumeType)
			}
		}
	}
	return text
}

// serverIDs returns the ID of each server, by name.
func serverIDs(project *harness.Project) map[string]string {
	ids := map[string]string{}
	for _, server := range project.Servers() {
		ids[server.Name] = server.ID
	}
	return ids
}

// settled demands an empty diff, and that neither it nor another sync writes anything.
func settled(t *testing.T, project *harness.Project, shell *harness.Shell) {
	t.Helper()
	before := len(project.Tap.Writes())
	if before == 0 {
		t.Fatal("the tap has seen no write, so planctl does not go through it")
	}
	for _, cluster := range shell.Document(0, "diff").Clusters {
		if len(cluster.Actions) > 0 {
			t.Fatalf("the diff is not empty: %+v", cluster)
		}
	}
	shell.Planctl(0, "sync", "--yes")
	if writes := project.Tap.Writes()[before:]; len(writes) > 0 {
		t.Fatalf("with nothing to do, planctl wrote %+v", writes)
	}
}
