package installer

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// maxFile bounds what is read of one file. A longer one is cut, and so known to be too large.
const maxFile = 4 * providers.MaxSealed

var (
	errTooLarge = fmt.Errorf("its output is too large, as a site keeps %d MiB once that is sealed: move large objects from openshift.manifests to postInstall",
		providers.MaxSealed>>20)
	// plainID matches what may go into a mark and into any output.
	plainID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)
)

// readAssets checks the files of a run. No error quotes one.
func readAssets(cluster *schema.Cluster, files map[string][]byte) (*clusterkeys.Assets, error) {
	needed := []string{MetadataFile, KubeconfigFile, PasswordFile}
	for _, set := range cluster.Sets {
		if set.Asset != "" && set.Replicas > 0 {
			needed = append(needed, set.Asset)
		}
	}
	for _, name := range OutputFiles {
		if len(files[name]) > maxFile {
			return nil, errTooLarge
		}
		if slices.Contains(needed, name) && strings.TrimSpace(string(files[name])) == "" {
			return nil, fmt.Errorf("it has written no %s", name)
		}
	}
	var metadata struct{ InfraID, ClusterID string }
	if json.Unmarshal(files[MetadataFile], &metadata) != nil || !plainID.MatchString(metadata.InfraID) || !plainID.MatchString(metadata.ClusterID) {
		return nil, errors.New("its metadata.json lacks an infraID and a clusterID of at most 63 letters, digits and dashes")
	}
	if _, err := kubeconfig.Config[*schema.File](files[KubeconfigFile], nil, false); err != nil {
		return nil, errors.New("its auth/kubeconfig cannot be parsed, or runs a command, or names a file")
	}
	assets := &clusterkeys.Assets{
		InfraID: metadata.InfraID, ClusterID: metadata.ClusterID, Ignition: map[string]string{},
		Kubeconfig: string(files[KubeconfigFile]), KubeadminPassword: strings.TrimSpace(string(files[PasswordFile])),
	}
	for _, name := range ignitionFiles {
		config := files[name]
		if len(config) == 0 {
			continue
		}
		if _, err := ignition.Parse(config); err != nil {
			return nil, fmt.Errorf("its %s %w", name, err)
		}
		assets.Ignition[name] = string(config)
	}
	return assets, nil
}
