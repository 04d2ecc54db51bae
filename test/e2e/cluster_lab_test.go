//go:build lab

package e2e

import (
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

func TestLabWholeCluster(t *testing.T) {
	t.Parallel()
	testWholeCluster(t, harness.NewProject(t))
}
