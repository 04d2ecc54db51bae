package load

import (
	"errors"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const (
	assetKubeconfig = "auth/kubeconfig"
	assetKubeadmin  = "auth/kubeadmin-password"
)

// roleAssets names each role's Ignition config. OpenShift has none for the other roles.
var roleAssets = map[schema.Role]string{
	schema.RoleBootstrap: schema.AssetBootstrap,
	schema.RoleCtlplane:  schema.AssetCtlplane,
	schema.RoleArbiter:   schema.AssetArbiter,
	schema.RoleWorker:    schema.AssetWorker,
}

func decodeAssets(p *clusterPlan) {
	field := p.field.Get("assets")
	if folder, ok := p.dir.reference(field); ok {
		p.assets, p.cluster.Assets = &folder, folder.String()
		checkAssets(p, field)
		p.cluster.Kubeconfig = p.asset(assetKubeconfig)
		if p.assets != nil {
			p.cluster.Kubeadmin, _ = p.assets.join(assetKubeadmin).read(field) // Only its reader is told of a fault.
		}
		p.warnIfUnencrypted(field, p.asset(schema.AssetBootstrap))
	}
	if own := p.field.Get("kubeconfig"); own.Stated() {
		p.warnIfUnencrypted(field, p.cluster.Kubeconfig)
		field, p.cluster.Kubeconfig = own, p.optionalFile(own)
	}
	p.warnIfUnencrypted(field, p.cluster.Kubeconfig)
}

func checkAssets(p *clusterPlan, field *fields.Field) {
	view := p.assets.view()
	if view == nil || p.cluster.Absent {
		return
	}
	_, isFolder, err := view.ListNamed(p.assets.path)
	if err != nil || isFolder {
		return // Reading a file of it tells of the error.
	}
	if _, err := view.ReadNamed(p.assets.path); err == nil {
		field.Errorf("%s is a file; name the folder that openshift-install wrote", p.assets)
		p.assets = nil
	} else {
		field.Warnf("%s does not exist yet; the nodes wait for it, and all else is built", p.assets)
	}
}

// asset reads a file of the assets. One that is missing holds only what needs it: bootstrap.ign
// may be deleted after the install.
func (p *clusterPlan) asset(name string) *schema.File {
	if p.assets == nil {
		return nil
	}
	field := p.field.Get("assets")
	file, err := p.assets.join(name).read(field)
	if _, missing := errors.AsType[missingError](err); missing {
		file.Unavailable += " yet; openshift-install create ignition-configs writes it"
	} else if err != nil {
		p.fileFault(field)("%v", err)
	}
	return file
}

// warnIfUnencrypted warns of a file that holds a cluster's credentials and could be committed as it is.
func (p *clusterPlan) warnIfUnencrypted(field *fields.Field, file *schema.File) {
	warnOfPlainCredentials(field, file, "the cluster's")
}

func warnOfPlainCredentials(field *fields.Field, file *schema.File, whose string) {
	if file != nil && file.Available() && !isSecret(file) {
		field.Warnf("%s holds %s credentials, and lies in the repository unencrypted; encrypt it with planctl seal --remove, or move it to --secrets-dir", file, whose)
	}
}

// lacksKubeconfig reports whether neither planctl nor the site can reach into the cluster.
func (p *clusterPlan) lacksKubeconfig() bool {
	return p.mustBeComplete() && !p.can.ManagesSets && !p.statesInstall() && !statesAny(p.field, "kubeconfig", "assets", "kubeadm")
}

// needKubeconfig refuses the value "kubernetes" in a cluster that planctl cannot ask.
func (p *clusterPlan) needKubeconfig(field *fields.Field) {
	if p.lacksKubeconfig() {
		field.Errorf(`is "kubernetes", but the cluster has no kubeconfig; state kubeconfig or assets`)
	}
}
