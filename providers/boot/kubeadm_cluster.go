package boot

import (
	"slices"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// KubeadmCluster returns what planctl tells kubeadm of a whole cluster, at init and at each later change.
func KubeadmCluster(cluster *schema.Cluster, api providers.API) kubeadmconfig.Cluster {
	plan, addresses := cluster.Kubeadm, []string{api.Internal.Addr().String(), api.Public.Addr().String()}
	return kubeadmconfig.Cluster{
		Name: cluster.Name, Endpoint: api.Internal, BindPort: cluster.Ports.API, CertSANs: slices.Concat(addresses, cluster.CertSANs()),
		PodCIDRs: plan.PodCIDRs, ServiceCIDRs: plan.ServiceCIDRs, ImageRepository: plan.ImageRepository, ExternalCloud: plan.ExternalCloud,
	}
}
