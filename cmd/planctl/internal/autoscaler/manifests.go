package autoscaler

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planctl/planctl/schema"
)

// hostAlias stands for a daemon that is known by its IP address. With a name, the client says what it has dialled,
// and the daemon's certificate fits behind any balancer.
const hostAlias = "planctl.internal"

//go:embed manifests.yaml
var manifestsText string

// JSON is YAML, so each value goes in as that and stays one.
var manifests = template.Must(template.New("").Funcs(template.FuncMap{
	"json": func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	},
}).Parse(manifestsText))

// A Deployment is the autoscaler within one cluster.
type Deployment struct {
	Cluster *schema.Cluster
	// Address is the daemon's, as HOST:PORT.
	Address string
	Image   string
	Credentials
}

// Manifests returns the YAML that runs it.
func (d Deployment) Manifests() ([]byte, error) {
	host, port, err := net.SplitHostPort(d.Address)
	ip, notIP := netip.ParseAddr(host)
	if number, _ := strconv.Atoi(port); err != nil || len(validation.IsValidPortNum(number)) > 0 || ip.IsUnspecified() ||
		notIP != nil && len(validation.IsDNS1123Subdomain(host)) > 0 {
		return nil, errors.New("--address takes the host and port at which the cluster's pods reach the daemon, such as planctl.example.com:9465")
	}
	values := struct {
		Deployment
		IP, Alias, Config, Checksum, StartupTaint string
		ProvisionTime                             time.Duration
	}{Deployment: d, Alias: hostAlias, Checksum: fmt.Sprintf("%.8x", sha256.Sum256(d.Certificate)), StartupTaint: schema.UnlabelledTaint.Key}
	if notIP == nil {
		values.IP, host = ip.String(), hostAlias
	}
	values.Config = fmt.Sprintf("address: %q\ncert: /etc/planctl/tls.crt\nkey: /etc/planctl/tls.key\ncacert: /etc/planctl/ca.crt\n", net.JoinHostPort(host, port))
	for _, set := range d.Cluster.Sets {
		if set.Autoscale != nil {
			values.ProvisionTime = max(values.ProvisionTime, set.Ready.Timeout)
		}
	}
	var out bytes.Buffer
	err = manifests.Execute(&out, values)
	return out.Bytes(), err
}

// DefaultImage returns the autoscaler's for the cluster's version of Kubernetes, or nothing if the plan does not tell that.
func DefaultImage(cluster *schema.Cluster) string {
	const image = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.%d.0"
	// OpenShift 4.y has Kubernetes 1.(y+13).
	const openShiftBehind = 13
	if o := cluster.OpenShift; o != nil && o.Release.Major == 4 {
		return fmt.Sprintf(image, o.Release.Minor+openShiftBehind)
	}
	for _, set := range cluster.Sets {
		if version, stated := schema.ParseKubernetesVersion(set.Machine.KubernetesVersion); stated && set.Role == schema.RoleCtlplane {
			return fmt.Sprintf(image, version.Minor)
		}
	}
	return ""
}
