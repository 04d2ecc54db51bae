//go:build lab

package e2e

import (
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

func TestLabFirstKubeadmNodes(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	testFirstKubeadmNodes(t, project, func(server harness.Object) []byte { return project.BootData(server.ID).UserData })
}
