package schema

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Etcd is a plain etcd that runs on a cluster's voters.
type Etcd struct {
	ClientPort, PeerPort int
	// Floating reaches each member at its floating address instead of its fixed one.
	Floating bool
	// Endpoints has a host and port, by node name, that beats the VM's address.
	Endpoints map[string]string
	// PeerDomain, if set, makes the members know each other by name.
	PeerDomain string
	PeerTLS    bool
	// TLS is nil where clients speak plain HTTP.
	TLS *EtcdTLS
}

// EtcdTLS is planctl's side of a connection to etcd. Cert and Key are both nil or both set.
type EtcdTLS struct {
	CA, Cert, Key *File
	ServerName    string
}

// Host returns what the other members call a node that has this fixed address.
func (e *Etcd) Host(node string, address netip.Addr) string {
	if e.PeerDomain != "" {
		return node + "." + e.PeerDomain
	}
	return address.String()
}

// ClientURL returns where clients reach the member on a host.
func (e *Etcd) ClientURL(host string) string { return etcdURL(e.TLS != nil, host, e.ClientPort) }

// Endpoint returns where planctl reaches the member on a node that has this address.
func (e *Etcd) Endpoint(node string, address netip.Addr) string {
	url := e.ClientURL(address.String())
	if stated := e.Endpoints[node]; stated != "" {
		scheme, _, _ := strings.Cut(url, "//")
		return scheme + "//" + stated
	}
	return url
}

// PeerURL returns where the other members reach the one on a host.
func (e *Etcd) PeerURL(host string) string { return etcdURL(e.PeerTLS, host, e.PeerPort) }

func etcdURL(secure bool, host string, port int) string {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(port))
}

// Config returns the files as a client's settings. It fails if one is unavailable.
func (t *EtcdTLS) Config() (*tls.Config, error) {
	ca, err := pemOf(t.CA)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s holds no certificate; name a PEM file with etcd's CA", t.CA)
	}
	if t.Cert == nil {
		return config, nil
	}
	cert, err := pemOf(t.Cert)
	if err != nil {
		return nil, err
	}
	key, err := pemOf(t.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are no PEM certificate with its key (%w); name a pair that has no passphrase", t.Cert, t.Key, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func pemOf(file *File) ([]byte, error) {
	data, err := file.Bytes()
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
