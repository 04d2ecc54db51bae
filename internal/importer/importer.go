// Package importer turns the files of other tools into plans.
//
// A format is one file here, with a function that reads its source into job.plan, and a line
// in Formats. Whatever it does not read of a YAML or INI file is listed as not carried over.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/planfile"
)

// A Format is a kind of source.
type Format struct {
	Name string
	// Takes says what FILE is.
	Takes string
	read  func(j *job, path string)
}

// Formats are all that can be imported.
var Formats = []Format{
	{"kcli", "the parameter file of kcli create cluster openshift", readKcli},
	{"install-config", "the install-config.yaml of openshift-install", readInstallConfig},
	{"osac", "the folder of an OSAC template role, which becomes a template", readOSAC},
	{"magnum", "the magnum.conf of Magnum's capi_helm driver, which becomes a site", readMagnum},
}

// Options give what a source cannot tell, and beat what it does. Each may be empty.
type Options struct {
	Fleet, Site, Name string
	// Provider is "openstack" or "libvirt".
	Provider       string
	Cloud          string
	Image, Network string
	// Version is OpenShift's.
	Version string
	// Fencing allows two ctlplanes without an arbiter.
	Fencing bool
}

// A Result is a plan that is valid as it stands.
type Result struct {
	Plan []byte
	// Notes say what was not carried over, or was changed, and what is left to do.
	Notes []string
}

const (
	openStack      = "openstack"
	libvirt        = "libvirt"
	defaultVersion = "4.22"
	pullSecretFile = "secret:pull-secret.json"
	proxyFile      = "secret:proxy.yaml"
)

// A job is one import.
type job struct {
	Options
	plan      planfile.Plan
	documents []*document
	notes     []string
	// err is the first fault. A reader goes on with zero values, so it need not check each step.
	err error
}

func (j *job) fail(err error) { j.err = cmp.Or(j.err, err) }
func (j *job) notef(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

// Import reads the source at a path. A plan that planctl would refuse is an error, with the reason.
func (f Format) Import(ctx context.Context, path string, options Options) (Result, error) {
	j := &job{Options: options, plan: planfile.Plan{Comments: map[string]string{}}}
	if f.read(j, path); j.err != nil {
		return Result{}, j.err
	}
	text, fleet, err := j.plan.Format(ctx)
	if err != nil {
		return Result{}, err
	}
	var refusals, warnings []string
	for _, problem := range fleet.Problems {
		if problem.Warning {
			warnings = append(warnings, fmt.Sprintf("warning: %s: %s", problem.Field, problem.Message))
		} else {
			refusals = append(refusals, fmt.Sprintf("  %s: %s", problem.Field, problem.Message))
		}
	}
	if len(refusals) > 0 {
		return Result{}, errors.New(path + " gives a plan that planctl refuses:\n" + strings.Join(refusals, "\n"))
	}
	var left []string
	for _, document := range j.documents {
		left = append(left, document.root.leftOver()...)
	}
	return Result{text, slices.Concat(left, j.notes, warnings)}, nil
}

// start gives the plan its fleet, its site and a cluster, and returns those two. The name and
// the provider are the source's, which the options beat.
func (j *job) start(name, provider string) (*planfile.Site, *planfile.Cluster) {
	j.Name, j.Provider = cmp.Or(j.Name, name), cmp.Or(j.Provider, provider)
	if j.plan.Fleet.Name = j.Fleet; j.Fleet == "" {
		j.plan.Fleet.Name = j.Name
		j.plan.Comments["fleet"] = "Marks all that these plans own, so no other repository may use the name (--fleet)."
	}
	site := planfile.Site{Name: cmp.Or(j.Site, "main"), Libvirt: &planfile.Libvirt{URI: "qemu:///system"}}
	if j.Provider == openStack {
		site.Libvirt, site.OpenStack = nil, &planfile.OpenStack{Cloud: cmp.Or(j.Cloud, "openstack")}
	} else if j.Cloud != "" {
		j.fail(errors.New("--cloud is for an OpenStack site; add --provider openstack"))
	}
	if j.Cloud == "" {
		j.plan.Comments["site"] = "A default: the source does not say where the cluster runs (--provider, --cloud)."
	}
	j.plan.Sites = []planfile.Site{site}
	j.plan.Clusters = []planfile.Cluster{{Name: j.Name, Site: site.Name}}
	return &j.plan.Sites[0], &j.plan.Clusters[0]
}

// comment explains a field of the cluster.
func (j *job) comment(field, text string) {
	j.plan.Comments[strings.TrimSuffix("cluster."+j.Name+"."+field, ".")] = text
}

// image returns the image of all nodes, given the source's key for it.
func (j *job) image(source value) string {
	named := source.text()
	if strings.Contains(named, "://") { // It may hold a password or a token.
		source.drop("it is a URL; upload the image, and name it in the plan")
		named = ""
	}
	if j.Image == "" && named == "" {
		j.comment("machine.image", "A default: name an RHCOS image that the site has (--image).")
	}
	return cmp.Or(j.Image, named, "rhcos")
}

// version returns OpenShift's version, given the one that the source names, if any.
func (j *job) version(named string) string {
	if j.Version == "" && named == "" {
		j.comment("openshift.version", "A default: the source names no release (--openshift-version).")
	}
	return cmp.Or(j.Version, named, defaultVersion)
}

// bootstrap returns the bootstrap set of a cluster that has no assets yet.
func (j *job) bootstrap(machine planfile.Machine) planfile.Set {
	j.comment("nodes.bootstrap", "To install, give the cluster assets: the folder that openshift-install writes.")
	return planfile.Set{Name: "bootstrap", Machine: machine}
}

// needsExternalNetwork gives a default to a site that must have one for its floating IPs.
func (j *job) needsExternalNetwork(site *planfile.Site) {
	if site.OpenStack != nil && site.OpenStack.ExternalNetwork == "" {
		site.OpenStack.ExternalNetwork = "public"
		j.plan.Comments["site."+site.Name+".openstack.externalNetwork"] = "A default: the network of the floating IPs."
	}
}

// minimum returns the least that OpenShift runs a role on.
func minimum(role string) planfile.Machine {
	switch role {
	case "worker":
		return planfile.Machine{CPUs: 2, MemoryMiB: 8192, DiskGiB: 100}
	case "arbiter":
		return planfile.Machine{CPUs: 2, MemoryMiB: 8192, DiskGiB: 120}
	case "single":
		return planfile.Machine{CPUs: 8, MemoryMiB: 16384, DiskGiB: 120}
	}
	return planfile.Machine{CPUs: 4, MemoryMiB: 16384, DiskGiB: 100}
}

// pass hands a value on to install-config.yaml, at a path of keys.
func pass(cluster *planfile.Cluster, value any, path ...string) {
	if cluster.OpenShift.Extra == nil {
		cluster.OpenShift.Extra = map[string]any{}
	}
	at := cluster.OpenShift.Extra
	for _, key := range path[:len(path)-1] {
		if at[key] == nil {
			at[key] = map[string]any{}
		}
		at = at[key].(map[string]any)
	}
	at[path[len(path)-1]] = value
}

// passProxy hands on a proxy's settings, unless its URLs hold a password.
func (j *job) passProxy(cluster *planfile.Cluster, at value, proxy map[string]string) {
	if strings.Contains(proxy["httpProxy"]+proxy["httpsProxy"], "@") {
		cluster.OpenShift.ExtraFiles = append(cluster.OpenShift.ExtraFiles, proxyFile)
		at.notef(`holds a password, and is not copied; write the "proxy:" block of an install-config.yaml to %s`, inSecretsDir(proxyFile))
		return
	}
	for key, text := range proxy {
		if text != "" {
			pass(cluster, text, "proxy", key)
		}
	}
}

func inSecretsDir(reference string) string {
	return strings.TrimPrefix(reference, "secret:") + " in --secrets-dir"
}

// publicKeys returns the keys in the text of an authorized_keys file.
func publicKeys(text string) (keys []planfile.Text) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			keys = append(keys, planfile.Text{Literal: line})
		}
	}
	return keys
}
