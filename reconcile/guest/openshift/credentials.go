package openshift

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Install implements guest.Installer. Nodes without keys are not an install's: their record may
// have been lost, and they may run pods.
func (d Distribution) Install(_ context.Context, view planner.View) (found planner.GuestState, underWay bool) {
	runsOpenShift := func(vm providers.Object) bool {
		return (vm.Mark.Role.Joins() || vm.Mark.Role == schema.RoleBootstrap) && vm.Phase != providers.Deleting
	}
	if !view.State().Install.Retrying && slices.ContainsFunc(view.VMs(), runsOpenShift) {
		return found, false
	}
	if d.ManagesEtcd(view.Cluster) {
		found.Etcd = &planner.Etcd{Err: errors.New("the cluster has yet to start")}
	}
	return found, true
}

// Unfinished implements guest.Installer.
func (Distribution) Unfinished(view planner.View) bool { return !view.State().Install.Complete }

// Credentials implements guest.Installer.
func (Distribution) Credentials(view planner.View) (*rest.Config, error) {
	config, err := AdminConfig(view)
	if err != nil {
		return nil, err
	}
	return AtEndpoint(config, view), nil
}

// AssetsOf opens those of a cluster that planctl installs.
func AssetsOf(view planner.View) (*clusterkeys.Assets, error) {
	envelope, err := view.Keys()
	switch {
	case err != nil:
		return nil, err
	case view.State().Install.Retrying:
		return nil, errors.New("its install is being tried again, with new credentials; planctl sync makes them")
	case envelope == nil || envelope.Keys.Assets == nil:
		return nil, errors.New("its record names no output of the installer; planctl sync installs a new cluster")
	}
	return envelope.Keys.Assets, nil
}

// AdminConfig returns the installer's kubeconfig.
func AdminConfig(view planner.View) (*rest.Config, error) {
	assets, err := AssetsOf(view)
	if err != nil {
		return nil, err
	}
	config, err := kubeconfig.Config[kubeconfig.File]([]byte(assets.Kubeconfig), nil, false)
	if err != nil {
		return nil, fmt.Errorf("the installer's kubeconfig is refused: %w", err)
	}
	return config, nil
}

// AtEndpoint returns the installer's kubeconfig as planctl dials it: by address where that is known, so
// that it needs no DNS. It asks for the certificate of api-int, as an administrator may replace that of api.
func AtEndpoint(admin *rest.Config, view planner.View) *rest.Config {
	config, address := rest.CopyConfig(admin), view.State().API.Public
	if !address.IsValid() {
		return config
	}
	domain := view.Name + "." + view.Cluster.OpenShift.BaseDomain
	if server, err := url.Parse(admin.Host); err == nil && strings.HasPrefix(server.Hostname(), "api.") {
		domain = strings.TrimPrefix(server.Hostname(), "api.") // The plan's may have changed since.
	}
	config.Host, config.ServerName = "https://"+address.String(), "api-int."+domain
	return config
}

// IngressCA returns the certificates by which oc login trusts the cluster's OAuth server, as PEM.
func IngressCA(ctx context.Context, config *rest.Config) ([]byte, error) {
	api, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	c, err := newClient(api)
	if err != nil {
		return nil, err
	}
	published, err := c.core.ConfigMaps("openshift-config-managed").Get(ctx, "default-ingress-cert", metav1.GetOptions{})
	if err != nil {
		return nil, errors.New(kubeconfig.Outage(err))
	}
	certificates, err := cert.ParseCertsPEM([]byte(published.Data["ca-bundle.crt"]))
	if err != nil {
		return nil, errors.New("the ConfigMap openshift-config-managed/default-ingress-cert has no certificate")
	}
	return cert.EncodeCertificates(certificates...)
}
