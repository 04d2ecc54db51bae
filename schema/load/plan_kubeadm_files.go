package load

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// kubeadmFiles is what has been read of a cluster's config and patches.
type kubeadmFiles struct {
	// documents is nil unless the config could be read.
	documents *kubeadmconfig.Documents
	config    excerpt
	patches   map[kubeadmconfig.Reach]excerpt
	// publicHashes stand for the files, secret or not, in what may be shown.
	publicHashes []string
}

// An excerpt is the canonical text of some files, or of a part of them.
type excerpt struct {
	text string
	// unread is true where a file is unavailable or wrong.
	unread bool
}

func (e excerpt) and(other excerpt) excerpt {
	return excerpt{e.text + other.text, e.unread || other.unread}
}

func decodeKubeadmConfig(p *clusterPlan, field *fields.Field) {
	file := p.file(field)
	if file == nil {
		return
	}
	p.cluster.Kubeadm.Config = file
	p.publicHashes = append(p.publicHashes, file.PublicHash())
	if data, err := file.Bytes(); err == nil {
		p.documents, err = kubeadmconfig.Parse(data)
		reportIn(p.fileFault(field), file, err)
		reportIn(field.Warnf, file, p.documents.CheckSuccessors())
	}
	p.config = excerpt{unread: p.documents == nil}
}

func decodeKubeadmPatches(p *clusterPlan, field *fields.Field) {
	tree := p.tree(field, nil)
	if tree == nil {
		return
	}
	p.publicHashes = append(p.publicHashes, tree.PublicHash)
	k := p.cluster.Kubeadm
	k.Patches, p.patches = map[string]*schema.File{}, map[kubeadmconfig.Reach]excerpt{}
	if tree.Unavailable != "" {
		// The folder stands in as a patch that every node needs, so that none boots without its own.
		k.Patches["kubeletconfiguration.yaml"] = &schema.File{Name: tree.Name, Unavailable: tree.Unavailable}
		for _, reach := range []kubeadmconfig.Reach{kubeadmconfig.EveryNode, kubeadmconfig.ControlPlane, kubeadmconfig.WholeCluster} {
			p.patches[reach] = excerpt{unread: true}
		}
		return
	}
	// kubeadm applies them in the order of their names.
	for _, place := range slices.Sorted(maps.Keys(tree.Files)) {
		file, name := tree.Files[place], path.Base(place)
		switch {
		case place == tree.Path:
			p.fileFault(field)("%s is a file; name the folder that holds the patches", file)
		case path.Dir(place) != tree.Path:
			p.fileFault(field)("%s is in a subfolder, which kubeadm does not read; move it to %s", file, tree)
		default:
			reach := kubeadmconfig.PatchReach(name)
			k.Patches[name], p.patches[reach] = file, p.patches[reach].and(p.readPatch(field, name, file))
		}
	}
}

func (p *clusterPlan) readPatch(field *fields.Field, name string, file *schema.File) excerpt {
	var patch excerpt
	data, err := file.Bytes()
	if err == nil {
		patch.text, err = kubeadmconfig.CanonicalPatch(name, data)
		reportIn(p.fileFault(field), file, err)
	}
	patch.unread = err != nil
	return patch
}

// reportIn reports a fault in one of kubeadm's files, if there is one.
func reportIn(report func(string, ...any), file *schema.File, err error) {
	if at, hasLine := errors.AsType[*kubeadmconfig.Error](err); hasLine {
		report("%s:%d: %s", file, at.Line, at.Message)
	} else if err != nil {
		report("%s: %v", file, err)
	}
}
