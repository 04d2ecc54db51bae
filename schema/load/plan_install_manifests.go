package load

import (
	"maps"
	"slices"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeInstallManifests(p *clusterPlan, field *fields.Field) {
	o := p.cluster.OpenShift
	if !o.Install {
		if field.Stated() && !p.statesInstall() {
			field.Errorf("is for an installer that planctl runs; write install: true beside it, or put the files in the installer's folder yourself")
		}
		return
	}
	sources := map[string]string{}
	trees := make([]*schema.Tree, len(field.Items()))
	for i, item := range field.Items() {
		trees[i] = p.optionalTree(item, manifests.References)
	}
	for i, item := range field.Items() {
		manifest, ok := p.manifestOf(item, trees[i], o.Manifests)
		if !ok {
			continue
		}
		refuseLeftOut(item, trees[i], trees)
		o.Manifests = append(o.Manifests, manifest)
		for _, object := range manifest.Objects {
			id, shown := manifests.Identity(object.APIVersion, object.Kind, object.Namespace, object.Name), object.String()
			if manifest.Private {
				shown = "a " + object.Kind
			}
			if manifests.BuildsMachines(object.APIVersion, object.Kind) {
				item.Errorf("has %s, with which the cluster would build VMs of its own; remove that, and state the machines in nodes", shown)
			} else if other, twice := sources[id]; twice {
				item.Errorf("has %s, which is in %s already; remove one of the two", shown, other)
			}
			sources[id] = manifest.Path
		}
	}
}

// refuseLeftOut keeps a file from being passed over in silence, as an install cannot make up for it.
func refuseLeftOut(item *fields.Field, folder *schema.Tree, all []*schema.Tree) {
	for _, name := range manifests.LeftOut(slices.Sorted(maps.Keys(folder.Files)), folder.Path) {
		listsIt := func(other *schema.Tree) bool {
			return other != nil && len(other.Path) > len(folder.Path) && other.Files[name] != nil
		}
		if !slices.ContainsFunc(all, listsIt) {
			item.Errorf("has %s, which would be left out; list a subfolder by itself, translate Butane to YAML, or move the file away", name)
			return
		}
	}
}
