package kubeconfig

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Write returns a kubeconfig that names no file, with one context.
func Write(name string, config *rest.Config) ([]byte, error) {
	server := &api.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: config.CAData, InsecureSkipTLSVerify: config.Insecure,
	}
	if config.Proxy != nil {
		// That of a kubeconfig is the same for every request.
		if proxy, err := config.Proxy(nil); err == nil {
			server.ProxyURL = proxy.String()
		}
	}
	user := &api.AuthInfo{
		ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		Username: config.Username, Password: config.Password, Exec: config.ExecProvider,
		Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
	}
	return clientcmd.Write(api.Config{
		Clusters: map[string]*api.Cluster{name: server}, AuthInfos: map[string]*api.AuthInfo{name: user},
		Contexts: map[string]*api.Context{name: {Cluster: name, AuthInfo: name}}, CurrentContext: name,
	})
}
