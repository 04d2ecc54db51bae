package openshift

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planctl/planctl/schema"
)

// A mapping is a part of the file. It is untyped, as a plan may add any field to it.
type mapping = map[string]any

// apiPort is the only one that the installer knows.
const apiPort = 6443

// A rendering is an install-config that is being put together.
type rendering struct {
	cluster *schema.Cluster
	site    *schema.Site
	notes   []string
}

// InstallConfig returns the file, which holds secrets, and notes on what it cannot say.
func InstallConfig(cluster *schema.Cluster, site *schema.Site) (file []byte, notes []string, err error) {
	if err := check(cluster); err != nil {
		return nil, nil, err
	}
	r := &rendering{cluster: cluster, site: site}
	config, err := r.fromPlan()
	if err != nil {
		return nil, nil, err
	}
	if err := addExtras(config, cluster.OpenShift); err != nil {
		return nil, nil, err
	}
	if faults := r.complete(config); len(faults) > 0 {
		return nil, nil, faults[0]
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(config); err != nil {
		return nil, nil, err
	}
	return out.Bytes(), r.notes, nil
}

// complete adds what the installer needs and neither the plan nor its extras have said, and
// returns what it would not accept.
func (r *rendering) complete(config mapping) (faults []error) {
	file, err := readDraft(config)
	if err != nil {
		return []error{err}
	}
	for _, step := range []func(*draft) (mapping, error){r.completeFeatureSet, r.completePlatform, r.completeNetworks} {
		added, err := step(file)
		if err != nil {
			faults = append(faults, err)
		} else if at := merge(config, added); at != "" {
			faults = append(faults, fmt.Errorf("%s is empty; remove it from openshift.extra or extraFiles", at))
		}
	}
	return faults
}

func (r *rendering) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func fenced(c *schema.Cluster) bool {
	return c.Replicas(schema.RoleCtlplane) == 2 && c.Replicas(schema.RoleArbiter) == 0
}

func (r *rendering) fromPlan() (mapping, error) {
	c, o := r.cluster, r.cluster.OpenShift
	pullSecret, err := readPullSecret(o.PullSecret)
	if err != nil {
		return nil, err
	}
	master := r.pool("master", schema.RoleCtlplane)
	config := mapping{
		"apiVersion": "v1", "metadata": mapping{"name": c.Name}, "baseDomain": o.BaseDomain, "pullSecret": pullSecret,
		"controlPlane": master, "compute": []any{r.pool("worker", schema.RoleWorker)}, "platform": mapping{o.Platform: r.platform()},
	}
	if c.Replicas(schema.RoleArbiter) > 0 {
		config["arbiter"] = r.pool("arbiter", schema.RoleArbiter)
	}
	if fenced(c) {
		if master["fencing"], err = fencing(c); err != nil {
			return nil, err
		}
	}
	if subnets := r.machineNetwork(); subnets != nil {
		config["networking"] = mapping{"machineNetwork": subnets}
	}
	// The installer puts these on every node, so a key of the workers alone does not belong here.
	set(config, "sshKey", strings.Join(c.Set("ctlplane").Machine.SSHKeys, "\n"))
	if o.TrustBundle != nil {
		config["additionalTrustBundle"], err = readText(o.TrustBundle)
	}
	return config, err
}

// set adds a value that is not empty.
func set[T string | []string](m mapping, key string, value T) {
	if len(value) > 0 {
		m[key] = value
	}
}

// readText returns a file without the BOM and the line ends that an editor may have given it.
func readText(file *schema.File) (string, error) {
	data, err := file.Bytes()
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n"), err
}

func readPullSecret(file *schema.File) (string, error) {
	text, err := readText(file)
	if err != nil {
		return "", err
	}
	var secret struct{ Auths map[string]json.RawMessage }
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil || json.Unmarshal(compact.Bytes(), &secret) != nil || len(secret.Auths) == 0 {
		return "", fmt.Errorf(`%s is no pull secret: one is JSON of the form {"auths": {"REGISTRY": {...}}}`, file)
	}
	return compact.String(), nil
}

func fencing(c *schema.Cluster) (mapping, error) {
	var names []string
	for _, set := range c.Sets {
		if set.Role == schema.RoleCtlplane {
			names = append(names, c.FreeNames(set, set.Replicas, nil)...)
		}
	}
	var credentials []any
	for i, bmc := range c.OpenShift.Fencing {
		password, err := readText(bmc.Password)
		if err != nil {
			return nil, err
		}
		entry := mapping{"hostname": names[i], "address": bmc.Address, "username": bmc.Username, "password": strings.TrimSuffix(password, "\n")}
		if bmc.Insecure {
			entry["certificateVerification"] = "Disabled"
		}
		credentials = append(credentials, entry)
	}
	return mapping{"credentials": credentials}, nil
}

// completeFeatureSet turns on the preview that a topology needs in some releases. As a cluster
// with it can never be upgraded, no other gets it.
func (r *rendering) completeFeatureSet(file *draft) (mapping, error) {
	c, release := r.cluster, r.cluster.OpenShift.Release
	arbiters := c.Replicas(schema.RoleArbiter) > 0
	switch {
	case !arbiters && !fenced(c), file.FeatureSet != "":
	case !arbiters && release.Before(4, 20):
		return nil, fmt.Errorf("openshift.version is %s, and two nodes with fencing need 4.20 or later", release)
	case arbiters && release.Before(4, 20), !arbiters && release.Before(4, 22):
		r.notef("this topology is a preview in %s, so the file has featureSet: TechPreviewNoUpgrade, and the cluster cannot be upgraded", release)
		return mapping{"featureSet": "TechPreviewNoUpgrade"}, nil
	}
	return nil, nil
}

// pool returns the installer's one pool for all the sets of a role.
func (r *rendering) pool(name string, role schema.Role) mapping {
	pool := mapping{"name": name, "replicas": r.cluster.Fewest(role)}
	sets := slices.DeleteFunc(slices.Clone(r.cluster.Sets), func(s *schema.NodeSet) bool { return s.Role != role })
	// The installer wants a flavor even for a pool that is empty.
	lead := r.cluster.Set("ctlplane")
	if len(sets) > 0 {
		lead = sets[max(0, slices.Index(sets, r.cluster.Set(string(role))))]
	}
	if len(sets) > 1 {
		r.notef("the installer has one pool named %s, which counts the nodes of all %d sets with that role", name, len(sets))
	}
	if r.cluster.OpenShift.Platform == schema.PlatformOpenStack {
		pool["platform"] = mapping{"openstack": r.machine(lead)}
	}
	return pool
}

func addresses(list ...netip.Addr) (texts []string) {
	for _, address := range list {
		if address.IsValid() {
			texts = append(texts, address.String())
		}
	}
	return texts
}
