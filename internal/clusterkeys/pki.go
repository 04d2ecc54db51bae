package clusterkeys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"
)

// backdate is how far a ctlplane's clock may be behind.
const backdate = 5 * time.Minute

// A PKI is the four pairs that every ctlplane of a cluster shares.
type PKI struct {
	CA             Pair `json:"ca"`
	FrontProxyCA   Pair `json:"frontProxyCA"`
	EtcdCA         Pair `json:"etcdCA"`
	ServiceAccount Pair `json:"serviceAccount"`
}

// A Pair is a certificate or a public key, and its private key, as PEM.
type Pair struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

func (Pair) String() string { return "a key pair" }

// TLS parses a pair that has a certificate.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Public), []byte(p.Private))
}

// CAHash returns what a joining node pins the cluster's CA by.
func (p *PKI) CAHash() (string, error) {
	ca, err := p.CA.TLS()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(ca.Leaf.RawSubjectPublicKeyInfo)), nil
}

// Issue has a CA sign a client's certificate for a new key. It lasts no longer than the CA does.
func (p Pair) Issue(user string, groups []string, life time.Duration) (Pair, error) {
	ca, err := p.TLS()
	if err != nil {
		return Pair{}, err
	}
	now := time.Now()
	if now.Add(life).After(ca.Leaf.NotAfter) {
		return Pair{}, fmt.Errorf("the cluster's CA lasts only until %s", ca.Leaf.NotAfter.UTC().Format(time.DateOnly))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: user, Organization: groups},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(life),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{asPEM("CERTIFICATE", cert), asPEM("PRIVATE KEY", private)}, err
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
