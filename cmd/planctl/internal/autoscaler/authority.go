package autoscaler

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"time"

	"github.com/planctl/planctl/internal/secrets"
)

// backdate is how far a peer's clock may be behind.
const backdate = time.Hour

// An Authority is a fleet's CA for its autoscalers. It follows from the age key, so that every replica and
// every checkout has it and nothing is stored. A key file with several identities gives one CA for each.
type Authority struct {
	// cas has the one that signs first.
	cas []ca
}

type ca struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// NewAuthority derives a fleet's.
func NewAuthority(key *secrets.Key, fleet string) (*Authority, error) {
	if key == nil {
		return nil, errors.New("the autoscaler's certificates follow from the age key: give --age-key, or make one with planctl keygen")
	}
	a := new(Authority)
	for _, public := range key.Recipients() {
		secret, err := key.SharedSecret(public, public)
		if err != nil {
			return nil, err
		}
		// Certificates that have been handed out rest on these words.
		seed, err := hkdf.Key(sha256.New, secret, nil, "planctl autoscaler CA of fleet "+fleet, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		c := ca{key: ed25519.NewKeyFromSeed(seed), certificate: &x509.Certificate{
			SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "planctl autoscaler CA", SerialNumber: public[len(public)-8:]},
			NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		}}
		if c.certificate, err = c.sign(c.certificate, c.key); err != nil {
			return nil, err
		}
		a.cas = append(a.cas, c)
	}
	return a, nil
}

func (c ca) sign(template *x509.Certificate, subject ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, c.certificate, subject.Public(), c.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *Authority) issue(template *x509.Certificate, life time.Duration) (tls.Certificate, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore, template.NotAfter, template.KeyUsage = time.Now().Add(-backdate), time.Now().Add(life), x509.KeyUsageDigitalSignature
	leaf, err := a.cas[0].sign(template, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

// Credentials are what one cluster's autoscaler needs, as PEM.
type Credentials struct {
	CA, Certificate, Key []byte
	Expires              time.Time
}

// Issue signs a certificate that can scale one cluster.
func (a *Authority) Issue(cluster string, life time.Duration) (Credentials, error) {
	pair, err := a.issue(&x509.Certificate{Subject: pkix.Name{CommonName: cluster}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, life)
	if err != nil {
		return Credentials{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return Credentials{
		CA: encode("CERTIFICATE", a.cas[0].certificate.Raw), Certificate: encode("CERTIFICATE", pair.Leaf.Raw),
		Key: encode("PRIVATE KEY", key), Expires: pair.Leaf.NotAfter,
	}, err
}

// serverConfig is for one connection. Only planctl has the CA, so it may answer to whatever name a client has dialled.
func (a *Authority) serverConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "planctl"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if local, ok := hello.Conn.LocalAddr().(*net.TCPAddr); hello.ServerName == "" && ok {
		template.IPAddresses = []net.IP{local.IP}
	} else {
		template.DNSNames = []string{hello.ServerName}
	}
	own, err := a.issue(template, backdate)
	if err != nil {
		return nil, err
	}
	clients := x509.NewCertPool()
	for i, c := range a.cas {
		clients.AddCert(c.certificate)
		if i == 0 {
			continue
		}
		// A client that knows only this CA gets from there to the first.
		link, err := c.sign(a.cas[0].certificate, a.cas[0].key)
		if err != nil {
			return nil, err
		}
		own.Certificate = append(own.Certificate, link.Raw)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{own}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
	}, nil
}
