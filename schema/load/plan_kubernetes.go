package load

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeKubernetes(p *clusterPlan) {
	p.cluster.Kubernetes.DrainTimeout = p.field.Get("drainTimeout").Duration()
	if kubeconfig := p.cluster.Kubeconfig; kubeconfig != nil && kubeconfig.Available() {
		data, _ := kubeconfig.Bytes()
		p.readKubeconfigFiles(data)
	}
}

// readKubeconfigFiles takes in the files that a kubeconfig names by a path from its own folder.
// Whoever uses the kubeconfig reports one that is unavailable or lies outside.
func (p *clusterPlan) readKubeconfigFiles(kubeconfig []byte) {
	field := p.field.Get("kubeconfig")
	ref, own := p.dir.reference(field)
	if !own {
		field, ref = p.field.Get("assets"), p.assets.join(assetKubeconfig)
	}
	files := map[string]*schema.File{}
	for _, name := range manifests.KubeconfigFiles(kubeconfig) {
		if named := ref.join(path.Join("..", name)); !path.IsAbs(name) && fs.ValidPath(named.path) {
			files[name], _ = named.read(field)
		}
	}
	p.cluster.Kubernetes.Files = files
}

func (p *clusterPlan) warnWithoutKubeconfig(field *fields.Field) {
	if field.Stated() && p.lacksKubeconfig() {
		field.Warnf("has no effect, as the cluster has no kubeconfig; state kubeconfig or assets")
	}
}

func decodeLabels(p *setPlan) {
	field := p.field.Get("labels")
	p.parent.warnWithoutKubeconfig(field)
	p.set.Labels = labelsOf(field)
}

func decodeTaints(p *setPlan) {
	field := p.field.Get("taints")
	p.parent.warnWithoutKubeconfig(field)
	for _, item := range field.Items() {
		key, value := item.Get("key"), item.Get("value")
		taint := schema.Taint{Key: key.Text(), Value: value.Text(), Effect: item.Get("effect").Text()}
		checkLabel(key, taint.Key, value)
		if item.WellFormed() && hasTaintLike(p.set.Taints, taint) {
			item.Errorf("an earlier taint has the same key and effect; remove one")
		}
		p.set.Taints = append(p.set.Taints, taint)
	}
}

// hasTaintLike reports whether a list has a taint that no Node may have beside another.
func hasTaintLike(taints []schema.Taint, other schema.Taint) bool {
	return slices.ContainsFunc(taints, func(t schema.Taint) bool { return t.Key == other.Key && t.Effect == other.Effect })
}

func checkLabel(keyField *fields.Field, key string, value *fields.Field) {
	if len(content.IsLabelKey(key)) > 0 {
		keyField.Errorf(`%q is no Kubernetes key; write one such as "gpu" or "example.com/gpu", with at most 63 letters, digits and inner "-", "_" or "." after the slash`, key)
	}
	if len(content.IsLabelValue(value.Text())) > 0 {
		value.Errorf(`is no Kubernetes value; write at most 63 letters, digits and inner "-", "_" or "."`)
	}
}

func decodePostInstall(p *clusterPlan) {
	field := p.field.Get("postInstall")
	p.warnWithoutKubeconfig(field)
	if p.cluster.Absent {
		return
	}
	list := &p.cluster.Kubernetes.PostInstall
	cni := p.at("kubeadm.cni")
	for _, item := range append([]*fields.Field{cni}, field.Items()...) {
		if manifest, ok := p.manifestOf(item, p.tree(item, manifests.References), *list); ok {
			manifest.PodNetwork = item == cni
			*list = append(*list, manifest)
		}
	}
}

// manifestOf renders an entry of a list of manifests. It reports false for one that names nothing, or an earlier one.
func (p *clusterPlan) manifestOf(item *fields.Field, tree *schema.Tree, earlier []schema.Manifest) (schema.Manifest, bool) {
	if tree == nil {
		return schema.Manifest{}, false
	}
	p.manifestHashes = append(p.manifestHashes, tree.PublicHash)
	manifest := renderManifest(item, tree)
	twice := slices.ContainsFunc(earlier, func(m schema.Manifest) bool { return m.Path == manifest.Path })
	if twice {
		item.Errorf("%s is listed twice; remove one", tree)
	}
	return manifest, !twice
}

// helmHook matches canonical JSON.
var helmHook = regexp.MustCompile(`"helm\.sh/hook":"(?:(?:pre|post)-(?:delete|rollback)|test[a-z-]*|[, ])+"`)

func renderManifest(field *fields.Field, tree *schema.Tree) schema.Manifest {
	manifest := schema.Manifest{Path: tree.Path}
	if strings.HasPrefix(tree.Name, secretPrefix) {
		manifest.Path = secretPrefix + tree.Path
	}
	for _, file := range tree.Files {
		manifest.Private = manifest.Private || file.IsPrivate()
	}
	files, err := tree.FS()
	if err != nil {
		manifest.Unavailable = err.Error()
		return manifest
	}
	objects, err := manifests.Render(files, tree.Path, manifest.Private)
	if err != nil {
		field.Errorf("%v", err)
	}
	for _, o := range objects {
		if helmHook.Match(o.JSON) {
			field.Warnf("has a %s that Helm would run only to delete, roll back or test, and planctl applies it now; render the chart with --no-hooks", o.Kind)
		}
		manifest.Objects = append(manifest.Objects, schema.ManifestObject{
			APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Content: schema.NewFile(manifest.Path, o.JSON),
		})
	}
	return manifest
}

func decodeStorage(p *clusterPlan) {
	field := p.field.Get("storage")
	if !field.IsStruct() {
		return
	}
	p.warnWithoutKubeconfig(field)
	storage := &schema.Storage{
		DefaultVolumeType:    field.Get("defaultVolumeType").Text(),
		ReclaimPolicy:        field.Get("reclaimPolicy").Text(),
		AllowVolumeExpansion: field.Get("allowVolumeExpansion").Bool(),
		VolumeBindingMode:    field.Get("volumeBindingMode").Text(),
		FSType:               field.Get("fsType").Text(),
		Zone:                 field.Get("zone").Text(),
	}
	for _, item := range field.Get("volumeTypes").Items() {
		if slices.Contains(storage.VolumeTypes, item.Text()) {
			item.Errorf("%q is listed twice; remove one", item.Text())
		}
		storage.VolumeTypes = append(storage.VolumeTypes, item.Text())
	}
	for _, item := range field.Get("allowedTopologies").Items() {
		storage.AllowedTopologies = append(storage.AllowedTopologies, item.Text())
	}
	slices.Sort(storage.AllowedTopologies)
	storage.AllowedTopologies = slices.Compact(storage.AllowedTopologies)
	if name := storage.DefaultVolumeType; name != "" && len(storage.VolumeTypes) > 0 && !slices.Contains(storage.VolumeTypes, name) {
		field.Get("defaultVolumeType").Errorf("%q is not in volumeTypes; %s", name, spelling.Suggest(name, storage.VolumeTypes))
	}
	if p.lacks(p.can.StorageClasses) && p.mustBeComplete() {
		field.Errorf("makes classes for Cinder, and site %s is no OpenStack; remove it, and put the classes in postInstall", p.cluster.Site)
	}
	p.cluster.Kubernetes.Storage = storage
}
