package load

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
)

// onCreateInputs concern one VM alone, so old and new nodes can differ in them for good.
var onCreateInputs = slices.Concat([]string{"sshKeys", "files", "units", "ignition", "cloudInit", "configDrive", "image"}, sizeInputs)

// sizeInputs go together, as a site reports the change of one as that of another: a flavor as CPUs, or CPUs as a flavor.
var sizeInputs = []string{"flavor", "cpus", "memoryMiB", "diskGiB"}

// onCreateRefusals has the inputs that more than the VM depends on.
var onCreateRefusals = []refusal{
	{"kubernetesVersion", "an upgrade has to reach every node"},
	{"kubeadm", "the nodes of a cluster have to agree on it"},
	{"boot", "it says how each of the other fields is read"},
	{"disks rootVolume networks zones serverGroup", "a node's volumes, ports and placement are planned with it"},
	{"loadBalancer.image ports.api ports.console access.internal", "the lb node has to serve what the plan says"},
}

func decodeOnCreate(p *setPlan) {
	field := p.field.Get("onCreate")
	if len(field.Items()) == 0 {
		return
	}
	if p.parent.can.ManagesSets {
		field.Errorf("is not for a Cluster API site, which replaces every node that is outdated; remove it, or write onCreate: []")
		return
	}
	if p.set.Update == schema.UpdateOnCreate {
		field.Warnf(`has no effect, as update: "onCreate" keeps every change from the nodes that exist; remove one of the two`)
	}
	for _, item := range field.Items() {
		name := item.Text()
		refused := slices.IndexFunc(onCreateRefusals, func(r refusal) bool { return slices.Contains(strings.Fields(r.paths), name) })
		switch {
		case name == "class" || slices.Contains(sizeInputs, name):
			p.set.OnCreate = append(p.set.OnCreate, sizeInputs...)
		case slices.Contains(onCreateInputs, name):
			p.set.OnCreate = append(p.set.OnCreate, name)
		case refused >= 0:
			item.Errorf("%s cannot be left to new nodes, as %s; remove it from the list", name, onCreateRefusals[refused].why)
		default:
			item.Errorf("is %s, which is no field that can be left to new nodes; %s", item.Shown(), spelling.Suggest(name, onCreateInputs))
		}
	}
	slices.Sort(p.set.OnCreate)
	p.set.OnCreate = slices.Compact(p.set.OnCreate)
}
