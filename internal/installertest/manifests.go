package installertest

import (
	"fmt"
	"maps"
	"os"
	"strings"

	"golang.org/x/crypto/bcrypt"
	"sigs.k8s.io/yaml"
)

// An object is a piece of YAML or JSON that is only ever written.
type object = map[string]any

// must is for what fails only if the stand-in itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	commonManifests = "Common Manifests"
	machineAPI      = "openshift/99_openshift-cluster-api_"
	controlPlaneSet = "openshift/99_openshift-machine-api_master-control-plane-machine-set.yaml"
)

// keyFiles are those by which the installer finds an asset on disk.
var keyFiles = map[string]string{
	commonManifests:    "manifests/cluster-config.yaml",
	"Master Machines":  machineAPI + "master-user-data-secret.yaml",
	"Arbiter Machines": machineAPI + "arbiter-user-data-secret.yaml",
	"Worker Machines":  machineAPI + "worker-user-data-secret.yaml",
}

func assetOf(name string) string {
	switch {
	case strings.HasPrefix(name, "manifests/"):
		return commonManifests
	case strings.HasPrefix(name, "cluster-api/"):
		return "Cluster API Manifests"
	case strings.HasPrefix(name, machineAPI+"worker"):
		return "Worker Machines"
	case strings.HasPrefix(name, machineAPI+"arbiter"):
		return "Arbiter Machines"
	case strings.HasPrefix(name, machineAPI+"master"), strings.HasPrefix(name, machineAPI+"host"), name == controlPlaneSet:
		return "Master Machines"
	}
	return "Openshift Manifests"
}

func manifest(apiVersion, kind, namespace, name string, fields object) []byte {
	metadata := object{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	whole := object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
	maps.Copy(whole, fields)
	return must(yaml.Marshal(whole))
}

func secret(namespace, name string, data files) []byte {
	return manifest("v1", "Secret", namespace, name, object{"data": data})
}

func (r *invocation) manifests(s *state) (map[string]files, error) {
	c := s.config
	if *c.Compute[0].Replicas == 0 {
		r.log.printf("warning", "Making control-plane schedulable by setting MastersSchedulable to true for Scheduler cluster settings")
	}
	all := s.clusterManifests(r.release)
	for _, p := range c.pools() {
		maps.Copy(all, s.machineManifests(p))
	}
	if c.Platform.BareMetal != nil {
		all["openshift/99_baremetal-provisioning-config.yaml"] = manifest("metal3.io/v1alpha1", "Provisioning", "", "provisioning-configuration",
			object{"spec": object{"provisioningNetwork": c.Platform.BareMetal.ProvisioningNetwork}})
	}
	if c.Platform.OpenStack != nil {
		entry, err := readCloud(c.Platform.OpenStack.Cloud)
		if err != nil {
			return nil, fmt.Errorf("%s: failed to generate OpenStack cloud info: %w", installConfigError, err)
		}
		all["openshift/99_cloud-creds-secret.yaml"] = secret("kube-system", "openstack-credentials",
			files{"clouds.yaml": must(yaml.Marshal(object{"clouds": object{"openstack": entry}}))})
		all["cluster-api/02_infra-cluster.yaml"] = manifest("infrastructure.cluster.x-k8s.io/v1beta1", "OpenStackCluster", "openshift-cluster-api-guests", s.InfraID, nil)
	}
	assets := map[string]files{}
	for name, text := range all {
		if assets[assetOf(name)] == nil {
			assets[assetOf(name)] = files{}
		}
		assets[assetOf(name)][name] = text
	}
	return assets, nil
}

// readCloud looks where the installer does first. It leaves the user's and the machine's own files alone.
func readCloud(name string) (object, error) {
	for _, path := range []string{os.Getenv("OS_CLIENT_CONFIG_FILE"), "clouds.yaml"} {
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		var file struct{ Clouds map[string]object }
		if err := yaml.Unmarshal(text, &file); err != nil {
			return nil, fmt.Errorf("unable to load clouds.yaml: %w", err)
		}
		if file.Clouds[name]["auth"] == nil {
			return nil, fmt.Errorf("cloud %s does not exist in clouds.yaml", name)
		}
		return file.Clouds[name], nil
	}
	return nil, fmt.Errorf("unable to load clouds.yaml: no clouds.yaml file found: %w", os.ErrNotExist)
}

func (s *state) clusterManifests(r release) files {
	c := s.config
	setting := func(kind string, fields object) []byte {
		return manifest("config.openshift.io/v1", kind, "", "cluster", fields)
	}
	var redacted object
	_ = yaml.Unmarshal([]byte(s.InstallConfig), &redacted) // it has been read before
	redacted["pullSecret"] = ""
	server := s.RootCA.issueServer(tenYears, "api-int."+c.domain())
	return files{
		"manifests/cluster-config.yaml": manifest("v1", "ConfigMap", "kube-system", "cluster-config-v1",
			object{"data": object{"install-config": string(must(yaml.Marshal(redacted)))}}),
		"manifests/cluster-dns-02-config.yml":     setting("DNS", object{"spec": object{"baseDomain": c.domain()}}),
		"manifests/cluster-ingress-02-config.yml": setting("Ingress", object{"spec": object{"domain": "apps." + c.domain()}}),
		"manifests/cluster-infrastructure-02-config.yml": setting("Infrastructure", object{"status": object{
			"infrastructureName": s.InfraID, "apiServerURL": c.apiURL("api"), "apiServerInternalURI": c.apiURL("api-int"),
		}}),
		"manifests/cluster-network-02-config.yml":   setting("Network", object{"spec": object{"serviceNetwork": c.Networking.ServiceNetwork}}),
		"manifests/cluster-scheduler-02-config.yml": setting("Scheduler", object{"spec": object{"mastersSchedulable": *c.Compute[0].Replicas == 0}}),
		"manifests/cvo-overrides.yaml": manifest("config.openshift.io/v1", "ClusterVersion", "", "version",
			object{"spec": object{"channel": fmt.Sprintf("stable-%d.%d", r.major, r.minor), "clusterID": s.ClusterID}}),
		"manifests/kube-system-configmap-root-ca.yaml": manifest("v1", "ConfigMap", "kube-system", "root-ca", object{"data": object{"ca.crt": string(s.RootCA.Cert)}}),
		"manifests/machine-config-server-tls-secret.yaml": secret("openshift-machine-config-operator", "machine-config-server-tls",
			files{"tls.crt": server.Cert, "tls.key": server.Key}),
		"manifests/openshift-config-secret-pull-secret.yaml": manifest("v1", "Secret", "openshift-config", "pull-secret",
			object{"type": "kubernetes.io/dockerconfigjson", "data": files{".dockerconfigjson": []byte(c.PullSecret)}}),
		"openshift/99_kubeadmin-password-secret.yaml": secret("kube-system", "kubeadmin",
			files{"kubeadmin": must(bcrypt.GenerateFromPassword([]byte(s.Password), bcrypt.MinCost))}),
		"openshift/openshift-install-manifests.yaml": manifest("v1", "ConfigMap", "openshift-config", "openshift-install-manifests",
			object{"data": object{"invoker": "user", "version": "v" + r.version}}),
	}
}

// machineManifests are a pool's. On a platform with a machine API, they would build its machines.
func (s *state) machineManifests(p *pool) files {
	const namespace, version = "openshift-machine-api", "machine.openshift.io/v1beta1"
	c, role := s.config, p.Name
	all := files{machineAPI + role + "-user-data-secret.yaml": secret(namespace, role+"-user-data",
		files{"disableTemplating": []byte("true\n"), "userData": s.pointer(role)})}
	if c.SSHKey != "" {
		all["openshift/99_openshift-machineconfig_99-"+role+"-ssh.yaml"] = manifest("machineconfiguration.openshift.io/v1", "MachineConfig", "", "99-"+role+"-ssh",
			object{"spec": object{"config": object{"ignition": object{"version": ignitionVersion}, "passwd": c.passwd()}}})
	}
	onOpenStack := c.Platform.OpenStack != nil
	switch {
	case !onOpenStack && (c.Platform.BareMetal == nil || !c.has("MachineAPI")):
	case role == "worker":
		sets := 1
		if onOpenStack {
			sets = max(1, len(c.openStackPool(p).Zones))
		}
		for i := range sets {
			all[fmt.Sprintf("%sworker-machineset-%d.yaml", machineAPI, i)] = manifest(version, "MachineSet", namespace,
				fmt.Sprintf("%s-worker-%d", s.InfraID, i), object{"spec": object{"replicas": (*p.Replicas + sets - 1 - i) / sets}})
		}
	default:
		for i := range *p.Replicas {
			name := fmt.Sprintf("%s-%s-%d", s.InfraID, role, i)
			all[fmt.Sprintf("%s%s-machines-%d.yaml", machineAPI, role, i)] = manifest(version, "Machine", namespace, name, nil)
			if onOpenStack {
				all["cluster-api/machines/10_machine_"+name+".yaml"] = manifest("cluster.x-k8s.io/v1beta1", "Machine", "openshift-cluster-api-guests", name, nil)
				all[controlPlaneSet] = manifest("machine.openshift.io/v1", "ControlPlaneMachineSet", namespace, "cluster", object{"spec": object{"replicas": p.Replicas}})
				continue
			}
			hosts := map[string]string{"master": "hosts", "arbiter": "arbiter_hosts"}[role]
			all[fmt.Sprintf("%s%s-%d.yaml", machineAPI, hosts, i)] = manifest("metal3.io/v1alpha1", "BareMetalHost", namespace, name, nil)
		}
	}
	return all
}
