package gitsource

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/planctl/planctl/internal/secrets"
)

// go-git hides a host's multi_ack unless this global is cleared, and Azure DevOps serves nothing without it.
func init() { transport.UnsupportedCapabilities = nil }

type httpHost struct {
	opts     Options
	endpoint transport.Endpoint
}

func (h httpHost) dial(context.Context) (session, error) {
	auth, err := h.auth()
	if err != nil {
		return nil, err
	}
	connections, err := Transport(h.opts.CAFile)
	if err != nil {
		return nil, err
	}
	// The credentials leave the URL here, so that no error of a library can quote them.
	h.endpoint.User, h.endpoint.Password = "", ""
	s, err := githttp.NewClient(&http.Client{Transport: checked{connections}}).NewUploadPackSession(&h.endpoint, auth)
	return httpSession{s, connections}, err
}

func (h httpHost) auth() (transport.AuthMethod, error) {
	user, password := cmp.Or(h.opts.Username, h.endpoint.User), h.endpoint.Password
	if h.opts.TokenFile != "" {
		var err error
		password, err = secrets.ReadToken(h.opts.TokenFile, "token")
		if err != nil {
			return nil, err
		}
	}
	if user+password == "" {
		return nil, nil
	}
	return &githttp.BasicAuth{Username: cmp.Or(user, "git"), Password: password}, nil
}

// Transport connects to a Git host. It trusts the certificates in caFile, if there is one, besides the system's.
func Transport(caFile string) (*http.Transport, error) {
	roots, err := readRoots(caFile)
	if err != nil {
		return nil, err
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}, nil
}

func readRoots(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	bundle, err := secrets.ReadCredential(caFile, "CA")
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return roots, nil
}

// checked turns all but Git's own answers and redirects into errors. go-git would quote
// their bodies, and an error page can repeat the request's headers.
type checked struct{ http.RoundTripper }

func (c checked) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	code, remedy := response.StatusCode, ""
	switch {
	case code/100 == 3, code == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-"):
		return response, nil
	case code/100 == 2:
		remedy = ", but not as a Git server does; use the clone URL, and a token if it is private"
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		remedy = "; give a user name and a token that may read the repository"
	case code == http.StatusNotFound:
		remedy = "; check the URL, and that the token may read the repository"
	}
	response.Body.Close()
	return nil, fmt.Errorf("the host answered %d %s%s", code, http.StatusText(code), remedy)
}

type httpSession struct {
	session
	connections *http.Transport
}

func (s httpSession) AdvertisedReferencesContext(ctx context.Context) (*packp.AdvRefs, error) {
	advertised, err := s.session.AdvertisedReferencesContext(ctx)
	return advertised, explainHTTP(err)
}

func (s httpSession) UploadPack(ctx context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	response, err := s.session.UploadPack(ctx, request)
	return response, explainHTTP(err)
}

func (s httpSession) Close() error {
	s.connections.CloseIdleConnections()
	return nil
}

func explainHTTP(err error) error {
	if wrapper, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = wrapper.Err
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.As(err, &x509.UnknownAuthorityError{}) {
		return fmt.Errorf("%w; if the host has a private CA, give its certificate as the CA file", err)
	}
	return err
}
