package installertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"
)

// A Bootstrap is what a bootstrap node would start its cluster from. Certificates and keys are PEM.
type Bootstrap struct {
	Version, InfraID, ClusterID string
	// Domain is CLUSTER.BASEDOMAIN.
	Domain string
	// APICert is served for api.Domain, and InternalCert for api-int.Domain.
	APICert, APIKey, InternalCert, InternalKey []byte
	// ServerCA verifies both. ClientCA has signed the admin's certificate, and RootCA is that of the pointer configs.
	ServerCA, ClientCA, RootCA []byte
	Kubeconfig, PullSecret     []byte
	// Manifests are by their paths in the installer's folder, such as openshift/99_extra.yaml. Files are all, by their paths on the node.
	Manifests, Files map[string][]byte
}

// ReadBootstrap takes a bootstrap.ign apart. It follows no merge.
func ReadBootstrap(config []byte) (*Bootstrap, error) {
	var parsed struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	if err := json.Unmarshal(config, &parsed); err != nil {
		return nil, err
	}
	b := &Bootstrap{Manifests: files{}, Files: files{}}
	for _, file := range parsed.Storage.Files {
		source, err := dataurl.DecodeString(file.Contents.Source)
		if err != nil {
			continue // it is empty, or is fetched
		}
		b.Files[file.Path] = source.Data
		if name, _ := strings.CutPrefix(file.Path, assetsDir); strings.HasPrefix(name, "manifests/") || strings.HasPrefix(name, "openshift/") {
			b.Manifests[name] = source.Data
		}
	}
	var faults []error
	need := func(path string) []byte {
		if b.Files[path] == nil {
			faults = append(faults, fmt.Errorf("the config has no %s", path))
		}
		return b.Files[path]
	}
	b.APICert, b.APIKey = need(tlsDir+"kube-apiserver-lb-server.crt"), need(tlsDir+"kube-apiserver-lb-server.key")
	b.InternalCert, b.InternalKey = need(tlsDir+"kube-apiserver-internal-lb-server.crt"), need(tlsDir+"kube-apiserver-internal-lb-server.key")
	b.ServerCA, b.ClientCA = need(tlsDir+"kube-apiserver-complete-server-ca-bundle.crt"), need(tlsDir+"kube-apiserver-complete-client-ca-bundle.crt")
	b.RootCA, b.Kubeconfig, b.PullSecret = need(tlsDir+"root-ca.crt"), need(assetsDir+"auth/kubeconfig"), need(pullSecretPath)
	var settings struct {
		Spec   struct{ BaseDomain, ClusterID string }
		Status struct{ InfrastructureName string }
		Data   struct{ Version string }
	}
	for _, name := range []string{
		"manifests/cluster-dns-02-config.yml", "manifests/cluster-infrastructure-02-config.yml", "manifests/cvo-overrides.yaml", "openshift/openshift-install-manifests.yaml",
	} {
		faults = append(faults, yaml.Unmarshal(need(assetsDir+name), &settings))
	}
	b.InfraID, b.ClusterID, b.Domain = settings.Status.InfrastructureName, settings.Spec.ClusterID, settings.Spec.BaseDomain
	b.Version = strings.TrimPrefix(settings.Data.Version, "v")
	return b, errors.Join(faults...)
}
