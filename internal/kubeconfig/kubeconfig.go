// Package kubeconfig turns a kubeconfig into a connection for client-go's clients. It guards
// against what a kubeconfig in a plan could do, and turns off client-go's retries and throttle.
package kubeconfig

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/planctl/planctl/internal/manifests"
)

const trustAdvice = "or pass --trust-kubeconfigs if all who can push may act on this machine"

// A File was loaded together with a kubeconfig, which may name it.
type File interface{ Bytes() ([]byte, error) }

// Config returns how to reach the server of a kubeconfig's current context. A kubeconfig is
// data: unless it is trusted it may run nothing, and name only the files that were loaded with it.
func Config[F File](kubeconfig []byte, files map[string]F, trusted bool) (*rest.Config, error) {
	config, err := clientcmd.Load(manifests.Text(kubeconfig))
	if err != nil {
		return nil, fmt.Errorf("it cannot be parsed%s", manifests.Where(err))
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil {
		return nil, errors.New("it has no current context; choose one with kubectl config use-context")
	}
	server, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	switch {
	case server == nil || user == nil:
		return nil, fmt.Errorf("it lacks the cluster or the user of context %q", config.CurrentContext)
	case user.AuthProvider != nil:
		return nil, errors.New("it has an auth-provider, which planctl does not support; give it a token or a client certificate")
	case user.Exec != nil && !trusted:
		return nil, errors.New("it runs a command; give it a token or a client certificate, " + trustAdvice)
	case user.Exec != nil:
		user.Exec.InteractiveMode = api.NeverExecInteractiveMode
	}

	token := []byte(user.Token)
	for _, named := range []struct {
		path    *string
		content *[]byte
	}{
		{&server.CertificateAuthority, &server.CertificateAuthorityData},
		{&user.ClientCertificate, &user.ClientCertificateData},
		{&user.ClientKey, &user.ClientKeyData},
		{&user.TokenFile, &token},
	} {
		if *named.path == "" {
			continue
		}
		*named.content, err = readNamed(*named.path, files, trusted)
		if err != nil {
			return nil, err
		}
		*named.path = ""
	}
	user.Token = strings.TrimSpace(string(token))
	return clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

func readNamed[F File](path string, files map[string]F, trusted bool) (content []byte, err error) {
	switch file, loaded := files[path]; {
	case loaded:
		content, err = file.Bytes()
	case trusted && filepath.IsAbs(path):
		content, err = os.ReadFile(path) //nolint:gosec // The operator has allowed it.
	case trusted:
		err = fmt.Errorf("it names %q, which is outside the allowed folders; write an absolute path", path)
	default:
		err = fmt.Errorf("it names %q, which is outside the allowed folders; embed the file with kubectl config view --flatten, %s", path, trustAdvice)
	}
	return manifests.Text(content), err
}

// expiry returns when the client certificate or the token expires, whichever is first, or zero.
func expiry(config *rest.Config) (first time.Time) {
	if block, _ := pem.Decode(config.CertData); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			first = cert.NotAfter
		}
	}
	if parts := strings.Split(config.BearerToken, "."); len(parts) == 3 {
		var claims struct{ Exp int64 }
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 && (first.IsZero() || claims.Exp < first.Unix()) {
			first = time.Unix(claims.Exp, 0)
		}
	}
	return first
}
