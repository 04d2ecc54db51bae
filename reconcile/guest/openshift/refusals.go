package openshift

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/planctl/planctl/schema"
)

// Problems says why InstallConfig would refuse the clusters that have an openshift block and a bootstrap node, while
// their networks and addresses can still change. They are errors only where planctl runs the installer: any other plan
// does not show that its cluster is installed already, or that its install-config is written by hand.
func Problems(fleet *schema.Fleet) (problems []schema.Problem) {
	for _, c := range fleet.Clusters {
		if c.Absent || c.OpenShift == nil || c.Replicas(schema.RoleBootstrap) == 0 {
			continue
		}
		format := "render install-config will refuse it: %v. If the install is over, write nodes: bootstrap: replicas: 0"
		if c.InstallsOpenShift() {
			format = "cannot be installed: %v"
		}
		for _, fault := range refusals(c, fleet.Sites[c.Site]) {
			_, unsure := errors.AsType[unsureError](fault)
			problems = append(problems, schema.Problem{
				Position: c.Position, Field: "cluster." + c.Name, Warning: unsure || !c.InstallsOpenShift(), Message: fmt.Sprintf(format, fault),
			})
		}
	}
	return problems
}

// Warnings is Problems for the commands that look at sites. There a cluster may be installed already, and the
// planner holds one that is not.
func Warnings(fleet *schema.Fleet) []schema.Problem {
	problems := Problems(fleet)
	for i := range problems {
		problems[i].Warning = true
	}
	return problems
}

// An unsureError is a fault that a file which could not be read may settle.
type unsureError struct {
	fault  error
	unread []string
}

func (e unsureError) Error() string {
	return fmt.Sprintf("%v (unless that is settled in %s, which could not be read)", e.fault, strings.Join(e.unread, " or "))
}

// refusals returns the faults of a cluster's install-config that show without its secrets.
func refusals(cluster *schema.Cluster, site *schema.Site) []error {
	faults := missingFields(cluster)
	if err := checkLayout(cluster); err != nil {
		return append(faults, err)
	}
	if secret := cluster.OpenShift.PullSecret; cluster.InstallsOpenShift() && secret != nil && secret.Available() {
		if _, err := readPullSecret(secret); err != nil {
			faults = append(faults, err)
		}
	}
	// The copy has stand-ins for the files whose content decides nothing.
	c, o := *cluster, *cluster.OpenShift
	c.OpenShift = &o
	o.PullSecret, o.TrustBundle, o.Fencing, o.ExtraFiles = schema.NewFile("", []byte(`{"auths": {"": {}}}`)), nil, nil, nil
	var unread []string
	for _, file := range cluster.OpenShift.ExtraFiles {
		if file.Available() {
			o.ExtraFiles = append(o.ExtraFiles, file)
		} else {
			unread = append(unread, file.Name)
		}
	}
	r := &rendering{cluster: &c, site: site}
	config, err := r.fromPlan()
	if err == nil {
		err = addExtras(config, &o)
	}
	if err != nil {
		return append(faults, err)
	}
	for _, fault := range r.complete(config) {
		if len(unread) > 0 {
			fault = unsureError{fault, unread}
		}
		faults = append(faults, fault)
	}
	return faults
}

// check returns the first fault that keeps a file from being put together.
func check(c *schema.Cluster) error {
	switch {
	case c.Absent:
		return errors.New("it is absent")
	case c.OpenShift == nil:
		return errors.New(`its plan has no openshift block; write openshift: {baseDomain: "example.com", pullSecret: "secret:pull-secret.json"}`)
	}
	return cmp.Or(append(missingFields(c), checkLayout(c))...)
}

func missingFields(c *schema.Cluster) (faults []error) {
	o := c.OpenShift
	if o.BaseDomain == "" {
		faults = append(faults, errors.New(`openshift.baseDomain is missing; write the domain under which the cluster's name lies, such as "example.com"`))
	}
	if o.PullSecret == nil {
		faults = append(faults, errors.New(`openshift.pullSecret is missing; name its file, as in "secret:pull-secret.json"`))
	}
	if fenced(c) && len(o.Fencing) == 0 {
		faults = append(faults, errors.New("openshift.fencing is missing; give the address, username and password of each ctlplane's BMC"))
	}
	return faults
}

// checkLayout refuses the nodes and the endpoint that no install-config can describe.
func checkLayout(c *schema.Cluster) error {
	switch {
	case c.Replicas(schema.RoleEtcd) > 0:
		return errors.New("it has etcd nodes, and OpenShift runs etcd on the ctlplanes; remove that set")
	case (fenced(c) || c.Replicas(schema.RoleArbiter) > 0) && c.OpenShift.Release == schema.Release{}:
		return errors.New(`openshift.version is missing, and with 2 ctlplanes it decides the platform and the featureSet; write one such as "4.22"`)
	case c.Ports.API != apiPort:
		return fmt.Errorf("ports.api is %d, and OpenShift's API is on %d; remove the field", c.Ports.API, apiPort)
	}
	if err := c.CheckVirtualIPs(); err != nil {
		return fmt.Errorf("loadBalancer.kind %w", err)
	}
	return nil
}
