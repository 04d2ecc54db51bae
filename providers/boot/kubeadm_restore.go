package boot

import (
	_ "embed"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var (
	//go:embed kubeadm_restore.sh
	restoreScript string
	//go:embed kubeadm_handover.sh
	handoverScript string
)

// restoreFiles returns what a node needs to wait for a backup, and to start the cluster from it.
func (n kubeadmNode) restoreFiles() ([]schema.NodeFile, error) {
	host, err := ssh.MarshalPrivateKey(n.join.Handover.HostKey, "")
	if err != nil {
		return nil, err
	}
	client, err := ssh.NewPublicKey(n.join.Handover.Client)
	if err != nil {
		return nil, err
	}
	balancers := []schema.EndpointKind{schema.EndpointOctavia, schema.EndpointVM, schema.EndpointExternal}
	return []schema.NodeFile{
		kubeadmFile("restore.sh", restoreScript),
		kubeadmFile("handover.sh", handoverScript),
		kubeadmFile("handover.key", string(pem.EncodeToMemory(host))),
		kubeadmFile("handover.client", "restrict "+string(ssh.MarshalAuthorizedKey(client))),
		kubeadmFile("restore.env", shellVariables(map[string]string{
			"NODE_NAME":          n.name,
			"NONCE":              n.join.Nonce,
			"BUMP":               strconv.FormatInt(n.join.Handover.Bump, 10),
			"RESTORED_MARK":      providers.RestoredMark,
			"SKIPPED_PHASES":     strings.Join(n.users.SkippedPhases(), ","),
			"IGNORES_ALL_CHECKS": shellFlag(n.users.IgnoresAllChecks()),
			"HAS_BALANCER":       shellFlag(slices.Contains(balancers, n.cluster.LoadBalancer.Kind)),
			// It is etcd's, and so free until then.
			"CHECK_PORT": "2380",
		})),
	}, nil
}
