// Package importer turns the files of other tools into plans.
//
// A format is one file here, with a function that reads its source into job.plan, and a line
// in Formats. Whatever it does not read of a YAML or INI file is listed as not carried over.
//
// Only names, numbers and addresses are printed, as value.text and the rest of shape.go give them.
// Free text goes through value.withhold.
package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/cmd/planctl/internal/planfile"
	"github.com/planctl/planctl/schema"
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
	// SecretsDir gets a file for each value that the plan refers to as "secret:NAME".
	SecretsDir string
	// Plans are those that the plan will lie among. It then repeats neither their fleet nor a site of theirs.
	Plans *schema.Fleet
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
	pullSecretName = "pull-secret.json"
)

// A job is one import.
type job struct {
	Options
	plan      planfile.Plan
	documents []*document
	notes     []string
	secrets   []secretFile
	// secretNames are taken, in lower case.
	secretNames []string
	// err is the first fault. A reader goes on with zero values, so it need not check each step.
	err error
}

func (j *job) fail(err error) { j.err = cmp.Or(j.err, err) }
func (j *job) notef(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

// quotedValue is how the loader repeats a value, which here may be a misplaced secret.
var quotedValue = regexp.MustCompile(`^is "(\\.|[^"\\])*"`)

// Import reads the source at a path. A plan that planctl would refuse is an error, with the reason.
func (f Format) Import(ctx context.Context, path string, options Options) (Result, error) {
	j := &job{Options: options, plan: planfile.Plan{Comments: map[string]string{}}}
	j.Site = cmp.Or(j.Site, "main")
	if j.Plans != nil {
		j.Fleet = cmp.Or(j.Fleet, j.Plans.Name)
	}
	if f.read(j, path); j.err != nil {
		return Result{}, j.err
	}
	text, fleet, err := j.plan.Format(ctx)
	if err != nil {
		return Result{}, err
	}
	var refusals, warnings []string
	for _, problem := range fleet.Problems {
		problem.Message = quotedValue.ReplaceAllString(problem.Message, "is not valid")
		if problem.Warning {
			warnings = append(warnings, fmt.Sprintf("warning: %s: %s", problem.Field, problem.Message))
		} else {
			refusals = append(refusals, fmt.Sprintf("  %s: %s", problem.Field, problem.Message))
		}
	}
	if len(refusals) > 0 {
		return Result{}, errors.New(path + " gives a plan that planctl refuses:\n" + strings.Join(refusals, "\n"))
	}
	if j.Plans != nil {
		if text, err = j.amongPlans(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := j.deliverSecrets(); err != nil {
		return Result{}, err
	}
	var left []string
	for _, document := range j.documents {
		left = append(left, document.root.leftOver()...)
	}
	return Result{text, slices.Concat(left, j.notes, warnings)}, nil
}

// amongPlans returns the plan without what the plans around it state already.
func (j *job) amongPlans(ctx context.Context) ([]byte, error) {
	if j.Fleet != j.Plans.Name {
		return nil, fmt.Errorf("the plans here are the fleet %s; leave out --fleet", j.Plans.Name)
	}
	if j.Plans.Cluster(j.Name) != nil {
		return nil, fmt.Errorf("the plans here have a cluster %s already; choose another name with --name", j.Name)
	}
	j.plan.Fleet = planfile.Fleet{}
	if site := j.plan.Sites[0]; j.Plans.Sites[site.Name] != nil {
		j.plan.Sites = nil
		maps.DeleteFunc(j.plan.Comments, func(path, _ string) bool { return strings.HasPrefix(path, "site") })
		j.notef("the plans here have the site %s, so it is not printed; planctl validate says if it lacks something", site.Name)
	}
	text, _, err := j.plan.Format(ctx)
	return text, err
}

// knownProvider returns the provider of the site, where the plans around have that site.
func (j *job) knownProvider() string {
	if j.Plans == nil || j.Plans.Sites[j.Site] == nil {
		return ""
	}
	switch site := j.Plans.Sites[j.Site]; {
	case site.Libvirt != nil && j.Provider != openStack && j.Cloud == "":
		return libvirt
	case site.OpenStack != nil && j.Provider != libvirt && (j.Cloud == "" || j.Cloud == site.OpenStack.Cloud):
		return openStack
	}
	j.fail(j.siteTaken())
	return ""
}

func (j *job) siteTaken() error {
	return fmt.Errorf("the plans here have another site named %s; choose a new name with --site", j.Site)
}

// start gives the plan its fleet, its site and a cluster, and returns those two. The name and
// the provider are the source's, which the options beat.
func (j *job) start(name, provider string) (*planfile.Site, *planfile.Cluster) {
	j.Name, j.Provider = cmp.Or(j.Name, name), cmp.Or(j.knownProvider(), j.Provider, provider)
	if j.plan.Fleet.Name = j.Fleet; j.Fleet == "" {
		j.plan.Fleet.Name = j.Name
		j.plan.Comments["fleet"] = "Marks all that these plans own, so no other repository may use the name (--fleet)."
	}
	site := planfile.Site{Name: j.Site, Libvirt: &planfile.Libvirt{URI: "qemu:///system"}}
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
	named := ""
	if strings.Contains(source.raw(), "://") {
		source.drop("it is a URL; upload the image, and name it in the plan")
	} else {
		named = source.text()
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
	cluster.OpenShift.Extra = nest(cluster.OpenShift.Extra, value, path...)
}

// nest puts a value into a mapping, which may be nil, at a path of keys.
func nest(into map[string]any, value any, path ...string) map[string]any {
	if into == nil {
		into = map[string]any{}
	}
	if len(path) > 1 {
		inner, _ := into[path[0]].(map[string]any)
		value = nest(inner, value, path[1:]...)
	}
	into[path[0]] = value
	return into
}

// passSecretly is pass by way of a secret file of this name, which is a part of an install-config.yaml.
func (j *job) passSecretly(cluster *planfile.Cluster, name string, at value, data any, path ...string) {
	content, err := yaml.Marshal(nest(nil, data, path...))
	j.fail(err)
	cluster.OpenShift.ExtraFiles = append(cluster.OpenShift.ExtraFiles, at.withhold(name, string(content)))
}

// A proxy is that block of an install-config.yaml.
type proxy struct {
	HTTP    string `yaml:"httpProxy,omitempty"`
	HTTPS   string `yaml:"httpsProxy,omitempty"`
	Exclude string `yaml:"noProxy,omitempty"`
}

// onlyHosts is false for a proxy with more than hosts and ports, such as a login.
func (p proxy) onlyHosts() bool {
	for _, text := range []string{p.HTTP, p.HTTPS} {
		address := plainURL(text)
		if address == nil || address.Opaque != "" || len(address.Path) > 1 {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Split(p.Exclude, ","), func(host string) bool { return !isWord(strings.TrimSpace(host)) })
}

func (j *job) passProxy(cluster *planfile.Cluster, at value, p proxy) {
	if !p.onlyHosts() {
		j.passSecretly(cluster, "proxy.yaml", at, p, "proxy")
		return
	}
	for key, text := range map[string]string{"httpProxy": p.HTTP, "httpsProxy": p.HTTPS, "noProxy": p.Exclude} {
		if text != "" {
			pass(cluster, text, "proxy", key)
		}
	}
}

// pullSecret returns the reference to the pull secret. A source may have only a path or a stand-in for it.
func (j *job) pullSecret(source value) string {
	if json.Valid([]byte(source.scalar)) {
		return source.withhold(pullSecretName, source.scalar)
	}
	source.whole = true
	return j.ask("the pull secret", pullSecretName)
}
