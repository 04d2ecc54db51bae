package kubeadm

import (
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	// AdminGroup is bound to cluster-admin by kubeadm. Unlike system:masters, that can be undone.
	AdminGroup = "kubeadm:cluster-admins"
	ownUser    = "planctl"
	ownLife    = time.Hour
	// serverName is in each API server's certificate, whatever address leads there.
	serverName = "kubernetes"
)

func completeKeys(view planner.View) (clusterkeys.Keys, error) {
	envelope, err := view.Keys()
	switch {
	case err != nil:
		return clusterkeys.Keys{}, err
	case envelope == nil || envelope.Keys.PKI == nil:
		return clusterkeys.Keys{}, errors.New("the cluster has not started yet; planctl sync builds it")
	}
	return envelope.Keys, nil
}

// Credentials implements guest.Installer.
func (d Distribution) Credentials(view planner.View) (*rest.Config, error) {
	config, err := Issue(view, ownUser, []string{AdminGroup}, ownLife)
	if err == nil {
		config.Wrap(d.WrapTransport)
	}
	return config, err
}

// Issue signs a user's credentials for a cluster's API.
func Issue(view planner.View, user string, groups []string, life time.Duration) (*rest.Config, error) {
	keys, err := completeKeys(view)
	if err != nil {
		return nil, err
	}
	client, err := keys.PKI.CA.Issue(user, groups, life)
	if err != nil {
		return nil, err
	}
	config := endpoint(view.State().API, []byte(keys.PKI.CA.Public))
	config.CertData, config.KeyData = []byte(client.Public), []byte(client.Private)
	return config, nil
}

func endpoint(api providers.API, ca []byte) *rest.Config {
	return &rest.Config{Host: "https://" + api.Public.String(), TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: serverName}}
}
