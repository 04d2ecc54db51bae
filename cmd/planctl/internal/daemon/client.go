package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/internal/secrets"
)

// A Client asks a daemon for the status of its fleet. All but URL are optional.
type Client struct {
	// URL is that of the status page. Without a scheme it is http.
	URL                string
	CAFile, CertFile   string
	TokenFile          string
	User, PasswordFile string
}

// Status returns the document of the daemon's API. Its errors hold no credentials.
func (c Client) Status(ctx context.Context) (live report.Live, err error) {
	request, err := c.request(ctx)
	if err != nil {
		return live, err
	}
	client, err := c.http()
	if err != nil {
		return live, err
	}
	daemon := "the daemon at " + request.URL.Host
	response, err := client.Do(request)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return live, fmt.Errorf("%s has a certificate from an unknown authority; name the right one with --ca-file", daemon)
	}
	if err != nil {
		return live, fmt.Errorf("cannot ask %s: %w", daemon, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized && response.Request.Header.Get("Authorization") == "":
		return live, fmt.Errorf("%s asks for credentials: give --token-file, or --user and --password-file", daemon)
	case code == http.StatusUnauthorized:
		return live, fmt.Errorf("%s refuses the credentials", daemon)
	case code == http.StatusBadRequest && request.URL.Scheme == "http":
		return live, fmt.Errorf("%s answers %s; if it has TLS, begin the URL with https://", daemon, response.Status)
	case code != http.StatusOK:
		return live, fmt.Errorf("%s answers %s for %s; give the URL of its status page", daemon, response.Status, request.URL.Path)
	}
	if err := json.NewDecoder(response.Body).Decode(&live); err != nil {
		return live, fmt.Errorf("what answers at %s is no planctl daemon, or was cut off: %w", request.URL.Host, err)
	}
	if live.Source.Location == "" || slices.ContainsFunc(live.Clusters, func(c report.LiveCluster) bool { return c.ClusterStatus == nil }) {
		return live, fmt.Errorf("what answers at %s is no planctl daemon", request.URL.Host)
	}
	return live, nil
}

func (c Client) request(ctx context.Context) (*http.Request, error) {
	address := strings.TrimSpace(c.URL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server takes a URL such as http://127.0.0.1:9464")
	}
	base.RawQuery = ""
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath("api/v1/clusters").String(), nil)
	if err != nil {
		return nil, err
	}
	var secret string
	switch {
	case c.TokenFile != "" && c.User != "":
		err = errors.New("give either --token-file or --user")
	case (c.User == "") != (c.PasswordFile == ""):
		err = errors.New("--user and --password-file go together")
	case c.TokenFile != "":
		secret, err = secrets.ReadToken(c.TokenFile, "token")
		request.Header.Set("Authorization", "Bearer "+secret)
	case c.User != "":
		secret, err = secrets.ReadToken(c.PasswordFile, "password")
		request.SetBasicAuth(c.User, secret)
	}
	return request, err
}

func (c Client) http() (*http.Client, error) {
	config := new(tls.Config)
	if c.CAFile != "" {
		text, err := secrets.ReadCredential(c.CAFile, "CA")
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", c.CAFile)
		}
	}
	if c.CertFile != "" {
		text, err := secrets.ReadCredential(c.CertFile, "client certificate")
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(text, text)
		if err != nil {
			return nil, fmt.Errorf("%s must hold a certificate and its key, in PEM: %w", c.CertFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}}, nil
}
