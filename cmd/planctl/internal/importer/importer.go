// Package importer writes plans for the user: from the files of other tools (Format.Import),
// from the VMs that run on a site (Discover), and for a new repository (Scaffold).
//
// The first two fill a planFile, which the plan*.go files print as CUE. A format is one
// from_*.go file, with a function that reads its source into job.plan, and a line in Formats.
// Whatever it does not read of a YAML or INI file (source_*.go) is listed as not carried over.
//
// A plan never opens what its source keeps closed. Where planctl's default is the more open
// one, as with floating IPs, the plan states the source's.
//
// Of a source, only names, numbers and addresses are printed, as source_text.go checks them.
// Free text goes through value.toSecret.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/schema"
)

// A Format is a kind of source.
type Format struct {
	Name string
	// Description says what FILE is.
	Description string
	read        func(j *job, path string)
}

// Formats are all that can be imported.
var Formats = []Format{
	{"kcli", "the parameter file of kcli create cluster openshift", readKcli},
	{"install-config", "the install-config.yaml of openshift-install", readInstallConfig},
	{"osac", "the folder of an OSAC template role, which becomes a template", readOSAC},
	{"magnum", "the magnum.conf of Magnum's capi_helm driver, which becomes a site", readMagnum},
}

// Options give what a source cannot tell, and override what it does. Each may be empty.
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
	// Plans are those that the plan will be saved beside. It then repeats neither their fleet nor a site of theirs.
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
	plan      planFile
	documents []*document
	notes     []string
	secrets   []secretFile
	// secretNames are taken, in lower case.
	secretNames []string
	// err is the first failure. A reader goes on with zero values, so it need not check each step.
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
	j := &job{Options: options, plan: planFile{Comments: map[string]string{}}}
	j.Site = cmp.Or(j.Site, "main")
	if j.Plans != nil {
		j.Fleet = cmp.Or(j.Fleet, j.Plans.Name)
	}
	f.read(j, path)
	if j.err != nil {
		return Result{}, j.err
	}
	text, fleet, err := j.plan.print(ctx)
	if err == nil && j.keepSizes(fleet) {
		text, fleet, err = j.plan.print(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	var refusals, warnings []string
	for _, problem := range slices.Concat(fleet.Problems, openshift.Warnings(fleet)) {
		if !strings.HasSuffix(problem.Field, ".openshift.platform") { // That value is never the source's text.
			problem.Message = quotedValue.ReplaceAllString(problem.Message, "is not valid")
		}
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
		text, err = j.withoutExisting(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	if err := j.writeSecrets(); err != nil {
		return Result{}, err
	}
	var left []string
	for _, document := range j.documents {
		left = append(left, document.root.unread()...)
	}
	return Result{text, slices.Concat(left, j.notes, warnings)}, nil
}

// keepSizes has the plan say that ctlplanes below their minimum size are meant, and reports whether it has such.
func (j *job) keepSizes(fleet *schema.Fleet) bool {
	if !slices.ContainsFunc(fleet.Problems, func(p schema.Problem) bool { return p.Strict }) {
		return false
	}
	j.plan.Clusters[0].Undersized = true
	j.comment("undersized", "The source's ctlplanes are below the minimum size. Without this line, planctl validate says by how much.")
	return true
}

// withoutExisting returns the plan without what the plans around it state already.
func (j *job) withoutExisting(ctx context.Context) ([]byte, error) {
	if j.Fleet != j.Plans.Name {
		return nil, fmt.Errorf("the plans here are the fleet %s; leave out --fleet", j.Plans.Name)
	}
	if j.Plans.Cluster(j.Name) != nil {
		return nil, fmt.Errorf("the plans here have a cluster %s already; choose another name with --name", j.Name)
	}
	j.plan.Fleet = fleetSpec{}
	if site := j.plan.Sites[0]; j.Plans.Sites[site.Name] != nil {
		j.plan.Sites = nil
		maps.DeleteFunc(j.plan.Comments, func(path, _ string) bool { return strings.HasPrefix(path, "site") })
		j.notef("the plans here have the site %s, so it is not printed; planctl validate says if it lacks something", site.Name)
	}
	text, _, err := j.plan.print(ctx)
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
// the provider are the source's, which the options override.
func (j *job) start(name, provider string) (*siteSpec, *clusterSpec) {
	j.Name, j.Provider = cmp.Or(j.Name, name), cmp.Or(j.knownProvider(), j.Provider, provider)
	j.plan.Fleet.Name = j.Fleet
	if j.Fleet == "" {
		j.plan.Fleet.Name = j.Name
		j.plan.Comments["fleet"] = "Marks all that these plans own, so no other repository may use the name (--fleet)."
	}
	site := siteSpec{Name: j.Site, Libvirt: &libvirtSpec{URI: "qemu:///system"}}
	if j.Provider == openStack {
		site.Libvirt, site.OpenStack = nil, &openStackSpec{Cloud: cmp.Or(j.Cloud, "openstack")}
	} else if j.Cloud != "" {
		j.fail(errors.New("--cloud is for an OpenStack site; add --provider openstack"))
	}
	if j.Cloud == "" {
		j.plan.Comments["site"] = "A default: the source does not say where the cluster runs (--provider, --cloud)."
	}
	j.plan.Sites = []siteSpec{site}
	j.plan.Clusters = []clusterSpec{{Name: j.Name, Site: site.Name}}
	return &j.plan.Sites[0], &j.plan.Clusters[0]
}

// comment explains a field of the cluster.
func (j *job) comment(field, text string) {
	j.plan.Comments[strings.TrimSuffix("cluster."+j.Name+"."+field, ".")] = text
}
