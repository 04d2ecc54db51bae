//go:build lab

package e2e

import (
	"fmt"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

const edgeTemplate = `package plans

template: edge: {
	title: "Edge"
	parameters: workers: default: 0
	allowed: classes: ["small"]
	cluster: {
		machine: {image: "rhcos", class: "small"}
		ready: "running"
		nodes: {ctlplane: {}, worker: replicas: parameters.workers.value}
	}
}
`

const templatedFleet = `package plans

fleet: name: "templated"
site: lab: {openstack: cloud: "lab", classes: small: flavor: "m1.tiny"}
collection: platform: {git: %q, tag: "v1"}
cluster: shop: {site: "lab", template: "platform/edge", parameters: workers: 1}
`

func TestLabTemplateOfAPinnedCollectionConverges(t *testing.T) {
	t.Parallel()
	platform := harness.NewShell(t)
	collection := platform.NewRepository()
	release := func(template string) {
		platform.Write("edge.cue", template)
		platform.Run(0, "git", "-C", collection.URL, "tag", "--force", "v1", collection.Push("Release"))
	}
	release(edgeTemplate)

	project := harness.NewProject(t)
	shell := project.Shell()
	shell.Write("plan.cue", fmt.Sprintf(templatedFleet, collection.URL))
	shell.Planctl(0, "templates", "lock")
	shell.Planctl(0, "sync", "--yes")
	equal(t, "the machines", machines(project), []string{"shop-ctlplane-0 ACTIVE m1.tiny", "shop-worker-0 ACTIVE m1.tiny"})

	release(edit(t, edgeTemplate, `"rhcos"`, `"rhcos-next"`))
	settled(t, project, shell)
}
