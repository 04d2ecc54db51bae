package objectstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/planctl/planctl/internal/secrets"
)

// S3Options say where a folder of a bucket is, and how to get in. What they leave out comes from AWS's variables.
type S3Options struct {
	// Prefix has no slash at either end.
	Bucket, Prefix   string
	Endpoint, Region string
	// PathStyle puts the bucket into the path, and not into the host's name. If it is nil, only the large clouds get the latter.
	PathStyle *bool
	// CA is PEM, and replaces the system's.
	CA, Credentials *File
	// Getenv is as os.Getenv.
	Getenv func(string) string

	// patience and attempts are for tests.
	patience time.Duration
	attempts int
}

// A File is a content, with a name for messages.
type File struct {
	Name    string
	Content []byte
}

func (f File) String() string { return f.Name }

const (
	// defaultPatience is how long a server may neither take nor send a byte.
	defaultPatience = time.Minute
	defaultAttempts = 4
	amazon          = "https://s3.amazonaws.com"
)

// OpenS3 returns the store in a bucket, which has to exist.
func OpenS3(opts S3Options) (Store, error) {
	opts.patience = cmp.Or(opts.patience, defaultPatience)
	login, err := opts.login()
	if err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(cmp.Or(opts.Endpoint, login.endpoint, amazon))
	if err != nil {
		return nil, err
	}
	transport, err := opts.transport(opts.CA)
	if err != nil {
		return nil, err
	}
	lookup := minio.BucketLookupAuto
	if opts.PathStyle != nil {
		lookup = map[bool]minio.BucketLookupType{true: minio.BucketLookupPath, false: minio.BucketLookupDNS}[*opts.PathStyle]
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: login.credentials, Secure: endpoint.Scheme == "https", Transport: transport,
		Region: cmp.Or(opts.Region, login.region), BucketLookup: lookup, MaxRetries: cmp.Or(opts.attempts, defaultAttempts),
	})
	if err != nil {
		return nil, errEndpoint
	}
	return &bucket{client: client, name: opts.Bucket, prefix: strings.TrimPrefix(opts.Prefix+"/", "/"), login: login.source}, nil
}

// errEndpoint does not quote the URL, which may hold a password.
var errEndpoint = errors.New("the endpoint, from the plan, the credentials or AWS_ENDPOINT_URL, must be like https://s3.example.com:9000, without a user or a path")

func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errEndpoint
	}
	return u, nil
}

// env returns the first of the variables that is set.
func (opts S3Options) env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(opts.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// transport trusts a CA, or else those of AWS_CA_BUNDLE, or else the system's.
func (opts S3Options) transport(ca *File) (*http.Transport, error) {
	if path := opts.env("AWS_CA_BUNDLE"); ca == nil && path != "" {
		content, err := secrets.ReadCredential(path, "AWS_CA_BUNDLE")
		if err != nil {
			return nil, err
		}
		ca = &File{"AWS_CA_BUNDLE", content}
	}
	config := new(tls.Config)
	if ca != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca.text())) {
			return nil, fmt.Errorf("%s holds no certificate: give the server's CA as PEM", ca.Name)
		}
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: defaultPatience / 4}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatient{conn, opts.patience}, nil
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, TLSClientConfig: config,
		IdleConnTimeout: defaultPatience / 4, MaxIdleConnsPerHost: 8, DisableCompression: true,
	}, nil
}

// An impatient connection fails once nothing moves either way. A limit on a whole request would end a slow download too.
type impatient struct {
	net.Conn
	patience time.Duration
}

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // If it is closed, the read says so.
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}
