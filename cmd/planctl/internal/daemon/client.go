package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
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

// Status returns the document of the daemon's API.
func (c Client) Status(ctx context.Context) (live report.Live, err error) {
	err = c.get(ctx, clustersRoute, nil, &live, func() bool {
		return live.Source.Location != "" && !slices.ContainsFunc(live.Clusters, func(c report.LiveCluster) bool { return c.ClusterStatus == nil })
	})
	return live, err
}

// Ask returns the daemon's answer.
func (c Client) Ask(ctx context.Context, question Question) (answer report.Answer, err error) {
	err = c.get(ctx, verdictRoute, question.query(), &answer, func() bool {
		return answer.Source.Location != "" && (answer.Reached && answer.Outcome.Valid() || answer.Outcome == report.Pending)
	})
	return answer, err
}

const (
	clustersRoute = "api/v1/clusters"
	verdictRoute  = "api/v1/verdict"
)

// An outage is an error that a restart of the daemon explains.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// Unreachable reports whether a Client's error may end by itself.
func Unreachable(err error) bool { return errors.As(err, new(outage)) }

// get reads a route's JSON into a document, which has to look like a daemon's. Its errors hold no credentials.
func (c Client) get(ctx context.Context, route string, query url.Values, document any, isDaemons func() bool) error {
	request, err := c.request(ctx, route, query)
	if err != nil {
		return err
	}
	client, err := c.http()
	if err != nil {
		return err
	}
	daemon := "the daemon at " + request.URL.Host
	response, err := client.Do(request)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%s has a certificate from an unknown authority; name the right one with --ca-file", daemon)
	}
	if err != nil {
		return asOutage(fmt.Errorf("cannot ask %s: %w", daemon, errors.Unwrap(err)))
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized && response.Request.Header.Get("Authorization") == "":
		return fmt.Errorf("%s asks for credentials: give --token-file, or --user and --password-file", daemon)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%s refuses the credentials", daemon)
	case code == http.StatusBadRequest && request.URL.Scheme == "http":
		return fmt.Errorf("%s answers %s; if it has TLS, begin the URL with https://", daemon, response.Status)
	case code == http.StatusNotFound && route == verdictRoute:
		return fmt.Errorf("%s answers %s for %s; give the URL of its status page, or upgrade it", daemon, response.Status, request.URL.Path)
	case code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout:
		return outage{fmt.Errorf("the proxy before %s answers %s", daemon, response.Status)}
	case code != http.StatusOK:
		return fmt.Errorf("%s answers %s for %s; give the URL of its status page", daemon, response.Status, request.URL.Path)
	}
	if err := json.NewDecoder(response.Body).Decode(document); err != nil {
		return asOutage(fmt.Errorf("what answers at %s is no planctl daemon, or was cut off: %w", request.URL.Host, err))
	}
	if !isDaemons() {
		return fmt.Errorf("what answers at %s is no planctl daemon", request.URL.Host)
	}
	return nil
}

// asOutage marks a connection that has failed or broken, but not one that TLS has refused.
func asOutage(err error) error {
	failed, network := errors.AsType[*net.OpError](err)
	if network && failed.Op != "remote error" || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) {
		return outage{err}
	}
	return err
}

func (c Client) request(ctx context.Context, route string, query url.Values) (*http.Request, error) {
	address := strings.TrimSpace(c.URL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server takes a URL such as http://127.0.0.1:9464")
	}
	base.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath(route).String(), nil)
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
