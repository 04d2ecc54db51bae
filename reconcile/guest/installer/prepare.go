package installer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A preparation is a job, as far as it can be put together, and what the planner is told of it.
type preparation struct {
	planner.Installer
	job   Job
	notes []string
}

// stated has the fields of an install-config that bear on how the installer is run.
type stated struct {
	FIPS         bool
	ControlPlane struct{ Architecture string }
	Platform     struct{ OpenStack struct{ Cloud string } }
}

func (k *Check) prepare(ctx context.Context, view planner.View) (p preparation) {
	cluster, site := view.Cluster, view.Fleet.Sites[view.Cluster.Site]
	if p.Blocked = unavailable(cluster.OpenShift); p.Blocked != "" {
		return p
	}
	config, notes, err := openshift.InstallConfig(cluster, site)
	if err != nil {
		p.Fault = err.Error()
		return p
	}
	var file stated
	_ = yaml.Unmarshal(config, &file) // The installer says best what is wrong with a field.
	p.notes, p.job = notes, Job{
		Need:          Need{Version: cluster.OpenShift.Version, Architecture: file.ControlPlane.Architecture, FIPS: file.FIPS},
		InstallConfig: config, Manifests: objectsOf(cluster.OpenShift.Manifests),
	}
	if p.Inputs, err = hashInputs(p.job); err != nil {
		p.Fault = err.Error()
		return p
	}
	if k.Program == nil {
		p.Blocked = "planctl has no installer: " + p.job.advice("a folder, and name that with --installers")
		return p
	}
	release, err := k.Program.Describe(ctx, p.job.Need)
	if err == nil && cluster.OpenShift.Platform == schema.PlatformOpenStack {
		p.job.Cloud, err = loadCloud(k.Clouds, cluster.Name, site.OpenStack, file.Platform.OpenStack.Cloud)
	}
	if err != nil {
		p.Blocked = err.Error()
		return p
	}
	architecture := cmp.Or(p.job.Architecture, release.Architecture)
	images := bootImages(release.Stream, architecture)
	if p.Doubt = doubt(view, architecture, images); len(images) == 0 {
		p.notes = append(p.notes, "the installer lists no boot image for "+machineName(architecture)+", so the plan's images are not checked")
	}
	return p
}

// advice says where to get the installer, and ends with the place to put it.
func (n Need) advice(place string) string {
	name := programName
	if n.FIPS {
		name += "-fips"
	}
	return fmt.Sprintf("get %s %s from %s/%s/clients/ocp/%s/, and unpack it into %s",
		name, n.Version, mirror, machineName(n.Architecture), n.Version, place)
}

// unavailable says why a file of the plan has no content, or returns "".
func unavailable(o *schema.OpenShift) string {
	files := append([]*schema.File{o.PullSecret, o.TrustBundle}, o.ExtraFiles...)
	for _, bmc := range o.Fencing {
		files = append(files, bmc.Password)
	}
	for _, file := range files {
		if file != nil && !file.Available() {
			return file.Unavailable
		}
	}
	for _, manifest := range o.Manifests {
		if manifest.Unavailable != "" {
			return manifest.Unavailable
		}
	}
	return ""
}

// objectsOf returns each object once, as the last manifest has it, in an order that no file's name bears on.
func objectsOf(planned []schema.Manifest) (objects []schema.ManifestObject) {
	last := map[string]schema.ManifestObject{}
	for _, manifest := range planned {
		for _, o := range manifest.Objects {
			last[manifests.Identity(o.APIVersion, o.Kind, o.Namespace, o.Name)] = o
		}
	}
	for _, id := range slices.Sorted(maps.Keys(last)) {
		objects = append(objects, last[id])
	}
	return objects
}

// hashInputs counts only whether there are workers. The installer makes the ctlplanes schedulable if
// there are none, and their number goes only into the MachineSets, which are removed.
func hashInputs(job Job) (string, error) {
	var config map[string]any
	if yaml.Unmarshal(job.InstallConfig, &config) != nil {
		return "", errors.New("openshift.extra or extraFiles has a value that JSON cannot hold; put it in quotes")
	}
	pools, _ := config["compute"].([]any)
	for _, entry := range pools {
		if pool, ok := entry.(map[string]any); ok {
			pool["replicas"] = pool["replicas"] != 0.0
		}
	}
	parts := []any{job.Version, config}
	for _, object := range job.Manifests {
		content, err := object.Content.Bytes()
		if err != nil {
			return "", err
		}
		parts = append(parts, content)
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(parts)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
