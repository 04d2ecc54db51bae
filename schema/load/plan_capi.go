package load

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

var repositoryURL = regexp.MustCompile(`^https?://[^@\s]+$`)

func decodeCAPISite(dir *dirPlan, field *fields.Field) *schema.CAPISite {
	if !field.Stated() {
		return nil
	}
	files := &clusterPlan{dir: dir, cluster: &schema.Cluster{}}
	kubeconfig, prefix, chart := field.Get("kubeconfig"), field.Get("namespacePrefix"), field.Get("chart")
	site := &schema.CAPISite{
		Project: *decodeProject(field), Kubeconfig: files.file(kubeconfig), Context: field.Get("context").Text(),
		NamespacePrefix: prefix.Text(), CredentialInterface: field.Get("credentialInterface").Text(),
	}
	for _, role := range field.Get("credentialRoles").Items() {
		site.CredentialRoles = append(site.CredentialRoles, role.Text())
	}
	files.warnIfUnencrypted(kubeconfig, site.Kubeconfig)
	checkName(prefix, site.NamespacePrefix)
	if path := chart.Get("path"); path.Stated() {
		if statesAny(chart, "repository", "name", "version") {
			path.Errorf("names a local chart, which has its own name and version; remove repository, name and version")
		}
		site.Chart.Local = files.tree(path, nil)
		checkLocalChart(path, site.Chart.Local)
		return site
	}
	site.Chart = schema.Chart{Name: chart.Get("name").Text(), Version: chart.Get("version").Text()}
	if repository := chart.Get("repository"); !strings.HasPrefix(site.Chart.Name, "oci://") {
		site.Chart.Repository = repository.Text()
		if !repositoryURL.MatchString(repository.Text()) { // The message leaves it out, as it may hold a password.
			repository.Errorf("must be an http or https URL without a password; an oci:// address goes in name")
		}
	} else if repository.Stated() {
		repository.Errorf("stands beside an oci:// name, which says where the chart is; remove it")
	}
	if strings.Contains(site.Chart.Name, "@") { // The schema's message would repeat it.
		chart.Get("name").Errorf("holds a password or a digest; remove that, and log in with helm registry login")
	}
	return site
}

func checkLocalChart(field *fields.Field, tree *schema.Tree) {
	if tree == nil || tree.Unavailable != "" {
		return
	}
	archive := tree.Files[tree.Path] != nil && strings.HasSuffix(tree.Path, ".tgz")
	if !archive && tree.Files[strings.TrimPrefix(tree.Path+"/Chart.yaml", "./")] == nil {
		field.Errorf("%s is no chart; name a folder with a Chart.yaml, or a .tgz from helm package", tree)
	}
}

// ownValues are the chart's values that planctl writes or counts on, each with the plan's word for it.
var ownValues = []struct{ paths, instead string }{
	{"planctl projectPrefix clouds cloudName cloudCACert cloudCredentialsSecretName", "planctl sets it"},
	{"nodeGroups controlPlane.machineCount nodeGroupDefaults.machineCount nodeGroupDefaults.autoscale", "the sets in nodes give the counts"},
	{"nodeGroupDefaults.machineCountMin nodeGroupDefaults.machineCountMax", "state autoscale in the set"},
	{"kubernetesVersion *.kubernetesVersion", "state kubernetesVersion in machine or in a set"},
	{"machineImage machineImageId *.machineImage *.machineImageId", "state image"},
	{"*.machineFlavor", "state flavor"},
	{"*.machineRootVolume", "state rootVolume"},
	{"controlPlane.failureDomains controlPlane.omitFailureDomain nodeGroupDefaults.failureDomain", "state zones"},
	{"controlPlane.nodeLabels", "state labels"},
	{"nodeGroupDefaults.healthCheck", "state repair"},
	{"nodeGroupDefaults.rolloutStrategy.rollingUpdate.maxSurge nodeGroupDefaults.rolloutStrategy.rollingUpdate.maxUnavailable", "state it in the set"},
	{"clusterNetworking.externalNetworkId", "state externalNetwork in the site"},
	{"clusterNetworking.manageSecurityGroups", "state firewall"},
	{"clusterNetworking.dnsNameservers clusterNetworking.internalNetwork.nodeCidr clusterNetworking.internalNetwork.networkFilter", "state network"},
	{"apiServer.enableLoadBalancer apiServer.associateFloatingIP apiServer.floatingIP apiServer.fixedIP", "state loadBalancer"},
	{"apiServer.port", "state ports.api"},
	{"apiServer.allowedCIDRs apiServer.allowedCidrs", "state access.api"},
	{"addons.openstack.csiCinder.defaultStorageClass addons.openstack.csiCinder.additionalStorageClasses addons.custom.storage-classes", "state storage"},
}

func decodeChartValues(p *clusterPlan) {
	values := p.field.Get("values")
	if !values.Stated() {
		return
	}
	if p.lacks(p.can.ChartValues) {
		values.Warnf("has no effect, as it is for Cluster API sites")
		return
	}
	p.cluster.ChartValues, _ = values.Data().(map[string]any)
	for _, own := range ownValues {
		for path := range strings.FieldsSeq(own.paths) {
			for _, parent := range []string{"controlPlane", "nodeGroupDefaults"} {
				if field := valueAt(values, strings.Replace(path, "*", parent, 1)); field != nil {
					field.Errorf("cannot be passed through: %s", own.instead)
				}
			}
		}
	}
}

// valueAt returns the value at a path, or one on the way to it that is no struct, or else nil.
func valueAt(values *fields.Field, path string) *fields.Field {
	for name := range strings.SplitSeq(path, ".") {
		if !values.IsStruct() {
			break
		}
		if !slices.Contains(namesOf(values), name) {
			return nil
		}
		values = values.Get(name)
	}
	return values
}

// A refusal says why Cluster API's chart has no place for some fields.
type refusal struct{ paths, why string }

var clusterRefusals = []refusal{
	{"assets openshift", "the chart builds kubeadm clusters, not OpenShift"},
	{"kubeadm", "Cluster API runs kubeadm itself; remove it, and use values for its settings"},
	{"kubeconfig drainTimeout force", "Cluster API drains and removes the nodes itself"},
	{"postInstall", "planctl does not reach into the cluster; use values.addons.custom"},
	{"etcd fencing", "kubeadm runs etcd on an odd number of ctlplanes"},
	{"dns", "the chart writes no DNS records"},
	{"network.cidr6 network.ipv6Mode network.router", "the chart makes one IPv4 subnet, with a router"},
	{"access.console access.ingress access.internal ports.console", "the chart filters only the API; use values.clusterNetworking"},
}

var machineRefusals = []refusal{
	{"ignition files units", "the chart boots nodes with kubeadm; use kubeadmConfigSpec in values"},
	{"sshKeys", "the chart takes only a Nova key pair; name one in values.machineSSHKeyName"},
	{"disks", "use additionalBlockDevices in values.controlPlane or values.nodeGroupDefaults"},
	{"networks securityGroups rules", "use machineNetworking in values.controlPlane or values.nodeGroupDefaults"},
	{"serverGroup", "the chart makes no server group; name one with serverGroupId in values"},
}

var setRefusals = []refusal{
	{"floatingIP", "the chart gives nodes no floating IPs"},
	{"retire", "Cluster API picks the nodes that go; delete the Machine to have it replaced"},
}

func refuse(refusals []refusal, find func(path string) *fields.Field) {
	for _, r := range refusals {
		for path := range strings.FieldsSeq(r.paths) {
			if field := find(path); field != nil && field.Stated() {
				field.Errorf("is not for a Cluster API site: %s", r.why)
			}
		}
	}
}

// checkCAPI refuses what the chart cannot do.
func checkCAPI(p *clusterPlan) {
	if p.site == nil || p.site.CAPI == nil {
		return
	}
	refuse(clusterRefusals, p.at)
	c, access := p.cluster, p.field.Get("access")
	if namespace := p.site.CAPI.Namespace(c.Name); len(namespace) > maxHostName {
		p.field.Errorf("the namespace %s has over %d characters; shorten the cluster's name or namespacePrefix", namespace, maxHostName)
	}
	if kind := c.LoadBalancer.Kind; kind != "" && kind != schema.EndpointOctavia {
		p.field.Get("loadBalancer").Get("kind").Errorf(`is %q, and on a Cluster API site the API is behind Octavia; write "octavia"`, kind)
	}
	if subnet, err := netip.ParsePrefix(c.Network.CIDR); err == nil && subnet.Addr().Is6() {
		p.field.Get("network").Get("cidr").Errorf("is IPv6, and the chart makes IPv4 networks only; use an existing network")
	}
	if len(c.Access.SSH) > 0 {
		access.Get("ssh").Errorf("is not for a Cluster API site, whose nodes have no public address; use values.clusterNetworking")
	}
	if len(c.Access.API) == 0 {
		access.Get("api").Errorf("is empty, which the chart takes for anybody; list at least the management cluster's address")
	}
	groups := map[string]bool{"control-plane": true}
	for _, set := range p.sets {
		checkCAPISet(set, groups)
	}
	checkChartRanges(p)
	checkVersionSkew(p)
}

var (
	groupName = regexp.MustCompile(`^[a-z].+.$`)
)

// maxGroupName leaves room in an object's name for the checksum that the chart adds.
const maxGroupName = maxHostName - len("-12345678")

func checkCAPISet(p *setPlan, taken map[string]bool) {
	set, groups := p.set, []string{"control-plane"}
	switch {
	case set.Role == schema.RoleWorker:
		groups = set.NodeGroups()
		for _, group := range groups {
			if taken[group] || !groupName.MatchString(group) {
				p.field.Errorf("gives the node group %s, and the chart needs a name of its own with 3 or more characters, the first a letter; rename the set", group)
			}
			taken[group] = true
		}
		checkChartBounds(p)
	case set.Role == "":
	case set.Role != schema.RoleCtlplane:
		p.field.Errorf("has the role %s, and the chart has only a control plane and workers; remove the set", set.Role)
		return
	case set.Name != string(schema.RoleCtlplane):
		p.field.Errorf("is a second set of ctlplanes, and the chart has one control plane; remove it")
	default:
		checkControlPlane(p)
	}
	if name := p.parent.cluster.Name + "-" + groups[len(groups)-1]; len(name) > maxGroupName {
		p.field.Errorf("gives the name %s, and the chart has room for %d characters; shorten the cluster's name or the set's", name, maxGroupName)
	}
	refuse(machineRefusals, p.inherit)
	refuse(setRefusals, p.field.Get)
	for _, label := range p.field.Get("labels").Items() {
		if !schema.KubeletMaySet(label.Name) {
			label.Errorf("would keep the kubelet from starting, as the chart has it set the labels; use a key under node.kubernetes.io, or a domain of your own")
		}
	}
	if set.Update == schema.UpdateOnCreate {
		p.field.Get("update").Errorf(`is "onCreate", and Cluster API replaces every node that is outdated; write "approved" or "rolling"`)
	}
	for _, ready := range []*fields.Field{p.field.Get("ready"), p.parent.field.Get("ready")} {
		if statesAny(ready, "tcp", "http") {
			ready.Errorf("is a probe, and on a Cluster API site a node is ready when its Machine is; remove it")
		}
	}
	// The site reports readiness, so there is nothing to look for inside.
	set.Ready.Check, set.Ready.Stated = schema.CheckRunning, true
}

func checkControlPlane(p *setPlan) {
	if n := p.set.Replicas; n > 0 && n%2 == 0 {
		p.field.Get("replicas").Errorf("is %d, and Cluster API runs etcd only on an odd number of ctlplanes; write %d or %d", n, n-1, n+1)
	}
	if root := p.set.Machine.RootVolume; root != nil && max(len(root.Types), len(root.Zones)) > 1 {
		p.inherit("rootVolume").Errorf("differs by zone, and the chart gives all ctlplanes the same; state one type and one zone for them")
	}
}
